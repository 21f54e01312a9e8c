from contextlib import closing

import pytest

from oxywatch.settings import Secret, Settings
from oxywatch.streams.influx.client import InfluxClient, InfluxError, PointFilter, RefusedQueryError

NAME = "o'neil;$patient0"


def client_of(proxy, bucket, **settings):
    settings = Settings(influx_url=proxy.url, influx_bucket=bucket, **settings)
    return closing(InfluxClient(settings, timeout_s=30))


def of(patient):
    return PointFilter("minutes", [("patient", patient)])


@pytest.mark.parametrize("version", [None, "2.7"])
def test_each_filter_finds_and_deletes_only_its_own_points(influx, faulty, version):
    faulty.answers_as = version
    with client_of(faulty, influx.bucket) as client:
        client.write([f"minutes,patient={NAME} oer=0.1 1", "minutes,patient=b oer=0.2 2"])
        kept = [{"time": 2, "patient": "b", "oer": 0.2}]
        assert client.select([of("nobody"), of("b")]) == [[], kept]

        client.delete([of(NAME), of("nobody")])
        assert client.select([of(NAME), of("b")]) == [[], kept]
        delete = "DELETE FROM minutes WHERE patient = 'nobody'"
        assert client.query([delete, delete, "SELECT * FROM minutes"], {}) == [[], [], kept]
    assert faulty.asked
    assert not any("neil" in text for text in faulty.asked)


@pytest.mark.parametrize("version", [None, "2.7"])
def test_a_query_that_fails_is_not_taken_for_an_empty_one_and_names_nobody(faulty, version):
    faulty.answers_as = version
    with client_of(faulty, "absent_bucket") as client:
        for request in (client.select, client.delete):
            with pytest.raises(RefusedQueryError, match="check influx_bucket") as refusal:
                request([of(NAME)])
            assert NAME not in str(refusal.value)


def test_a_malformed_token_is_not_repeated(influx, faulty):
    with (
        client_of(faulty, influx.bucket, influx_token=Secret("pasted\nt0ken")) as client,
        pytest.raises(InfluxError) as failure,
    ):
        client.write([])
    assert "t0ken" not in str(failure.value)


def test_a_proxy_that_the_environment_names_is_not_used(influx, faulty, receiver, monkeypatch):
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.setenv(name, "")
    for name in ("http_proxy", "HTTP_PROXY"):
        monkeypatch.setenv(name, receiver.url)
    with client_of(faulty, influx.bucket) as client:
        client.write(["minutes,patient=a oer=0.1 1"])
        assert client.select([of("a")]) != [[]]
