import os

import pytest
from typer.testing import CliRunner

from oxywatch.cli.main import app
from oxywatch.errors import InputError
from oxywatch.settings import Settings, load_settings
from oxywatch.streams.kafka.connection import client_options
from oxywatch.streams.kafka.topics import Topic, open_topics, topic_names
from tests.places import ROOT


def load(tmp_path, toml="", **variables):
    (tmp_path / "site.toml").write_text(toml)
    environ = {f"OXYWATCH_{name.upper()}": text for name, text in variables.items()}
    return load_settings(environ | {"OXYWATCH_CONFIG": str(tmp_path / "site.toml")})


def test_a_variable_wins_over_the_file_unless_it_is_empty(tmp_path):
    settings = load(tmp_path, 'partitions = 8\ngroup = "icu"', partitions="12", group="")
    assert (settings.partitions, settings.group) == (12, "icu")


def test_paths_in_the_file_start_from_its_folder_and_secrets_stay_hidden(tmp_path):
    (tmp_path / "token").write_text("s3cret\n")
    settings = load(tmp_path, 'profiles = "mine"\ninflux_token_file = "token"')
    assert settings.profiles == tmp_path / "mine"
    assert settings.influx_token.reveal() == "s3cret"
    assert "s3cret" not in repr(settings)


@pytest.mark.parametrize(
    ("toml", "cause"),
    [
        ("partitoins = 3", "partitoins"),
        ("partitions = 0", "partitions"),
        ('kafka = "kafka://broker:9092"', "kafka"),
        ("kafka = ", "site.toml"),
        ('influx_token_file = "absent"', "influx_token_file"),
        ('influx_token = "a"\ninflux_token_file = "b"', "not both"),
        ('kafka_protocol = "SASL_SSL"', "needs kafka_user"),
        ('kafka_user = "me"', "must be SASL"),
        ('kafka_ca = "ca.pem"', "must be SSL"),
        ('kafka_protocol = "SSL"\nkafka_ca = "absent.pem"', "cannot load kafka_ca"),
        ('topics.gases = "lab"', "no 'gases'"),
        ('topics.results = "oxywatch.journal"', "only device topics"),
    ],
)
def test_a_bad_setting_is_refused_by_name(tmp_path, toml, cause):
    with pytest.raises(InputError, match=cause):
        settings = load(tmp_path, toml)
        client_options(settings)
        topic_names(settings)


def test_every_setting_is_documented():
    page = (ROOT / "docs/settings.md").read_text()
    assert [name for name in Settings.__struct_fields__ if f"`{name}`" not in page] == []


def test_existing_topics_are_used_as_they_are(kafka, tmp_path):
    made = open_topics(kafka.settings, ("gas",))["gas"]
    assigned = f"{kafka.prefix}.gas"
    settings = load(tmp_path, f'topics.vitals = "{assigned}"', kafka=kafka.address, partitions="9")
    assert open_topics(settings, ("vitals",)) == {"vitals": Topic(assigned, 2, made.id)}


@pytest.mark.parametrize(
    ("option", "value"), [("--run", "live"), *(("--speed", s) for s in ("0", "nan", "fast"))]
)
def test_replay_refuses_bad_options_before_it_reads_anything(option, value):
    result = CliRunner().invoke(
        app, ["replay", "absent.jsonl", option, value], env={"OXYWATCH_CONFIG": os.devnull}
    )
    assert isinstance(result.exception, InputError)
    assert value in str(result.exception)
