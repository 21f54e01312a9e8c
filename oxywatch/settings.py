"""Settings, from one TOML file and from `OXYWATCH_*` variables, which win over it."""

import os
import sys
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from oxywatch.errors import InputError

FILE_VARIABLE = "OXYWATCH_CONFIG"
DEFAULT_FILE = Path("oxywatch.toml")

_Count = Annotated[int, Meta(ge=1)]
_TopicName = Annotated[str, Meta(pattern=r"^[A-Za-z0-9._-]{1,200}$")]
_Servers = Annotated[str, Meta(pattern=r"^[^,/\s]+:\d{1,5}(,[^,/\s]+:\d{1,5})*$")]
_Offsets = Annotated[str, Meta(pattern=r"^([^,=]+= *[+-]?\d{1,10} *(,|$))+$")]
_Url = Annotated[str, Meta(pattern=r"^https?://[^/\s]")]


class Secret:
    """Text that stays out of logs and tracebacks."""

    def __init__(self, text: str) -> None:
        self._text = text

    def reveal(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return "Secret(…)"


class Settings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """docs/settings.md describes each one."""

    profiles: Path | None = None
    garix_model: Path | None = None
    glenn_model: Path | None = None
    vq_model: Path | None = None
    balance_model: Path | None = None
    data_dir: Path | None = None
    pseudonym_key: Secret | None = None
    timezone: str | None = None
    clock_offsets: _Offsets | None = None
    feed_map: Path | None = None

    kafka: _Servers | None = None
    kafka_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = "PLAINTEXT"
    kafka_ca: Path | None = None
    kafka_certificate: Path | None = None
    kafka_key: Path | None = None
    kafka_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "SCRAM-SHA-512"
    kafka_user: str | None = None
    kafka_password: Secret | None = None

    topic_prefix: _TopicName = "oxywatch"
    topics: dict[str, _TopicName] = {}
    group: _TopicName = "oxywatch"
    partitions: _Count = 4
    replicas: _Count | None = None
    retention_days: Annotated[int, Meta(ge=2)] = 14
    keep_results_days: Annotated[int, Meta(ge=2)] | None = None
    session_timeout_s: _Count = 6
    checkpoint_s: _Count = 300

    influx_url: _Url = "http://127.0.0.1:8086"
    influx_token: Secret | None = None
    influx_org: str = "oxywatch"
    influx_bucket: Annotated[str, Meta(min_length=1)] = "oxywatch"
    influx_ca: Path | None = None

    mllp_port: Annotated[int, Meta(ge=0, le=65_535)] | None = None
    mllp_bind: str = "127.0.0.1"
    mllp_allow: str | None = None
    mllp_certificate: Path | None = None
    mllp_key: Path | None = None
    mllp_ca: Path | None = None
    mllp_connections: _Count = 256
    cdi_ports: str | None = None
    cdi_baud: _Count = 9600

    webhook_url: Secret | None = None
    webhook_secret: Secret | None = None
    webhook_priorities: str = "high,medium,technical,low"
    webhook_ca: Path | None = None

    users: Path | None = None
    audit: Path | None = None
    session_hours: Annotated[int, Meta(ge=1, le=24 * 31)] = 13
    web_hosts: str | None = None
    web_certificate: Path | None = None
    web_key: Path | None = None
    web_proxy: str | None = None
    web_requests_per_min: _Count = 30_000
    sso_secret: Secret | None = None
    sso_user_header: str = "X-Forwarded-User"
    sso_groups_header: str = "X-Forwarded-Groups"
    sso_viewers: str | None = None
    sso_clinicians: str | None = None
    metrics_port: Annotated[int, Meta(ge=1, le=65_535)] | None = None

    grafana_url: _Url | None = None
    grafana_token: Secret | None = None

    @property
    def clock_offsets_ms(self) -> dict[str, int]:
        """From `SOURCE=SECONDS, SOURCE=SECONDS`."""
        pairs = (each.split("=") for each in (self.clock_offsets or "").split(",") if each)
        return {source.strip(): 1000 * int(seconds) for source, seconds in pairs}

    @property
    def data_folder(self) -> Path:
        """By default outside the working folder, so that starting elsewhere hides no patient."""
        variable = "LOCALAPPDATA" if sys.platform == "win32" else "XDG_DATA_HOME"
        users_data = Path(os.environ.get(variable) or Path.home() / ".local" / "share")
        return self.data_dir or users_data / "oxywatch"


_FIELDS = msgspec.structs.fields(Settings)
_SECRETS = tuple(field.name for field in _FIELDS if field.type == Secret | None)
_PATHS = (
    *(field.name for field in _FIELDS if field.type == Path | None),
    *(f"{secret}_file" for secret in _SECRETS),
)


def load_settings(environ: Mapping[str, str] = os.environ) -> Settings:
    """Reads the file that OXYWATCH_CONFIG names, or else ./oxywatch.toml if there is one."""
    named = environ.get(FILE_VARIABLE)
    values = _from_file(Path(named or DEFAULT_FILE)) if named or DEFAULT_FILE.exists() else {}
    values = _with_secrets(values) | _with_secrets(_from_variables(environ))
    try:
        return msgspec.convert(values, Settings, strict=False, dec_hook=_from_text)
    except msgspec.ValidationError as error:
        raise InputError(f"bad setting: {error}".replace("`$.", "`")) from None


def _from_file(path: Path) -> dict[str, Any]:
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read the settings in {path}: {error}") from None
    for name in _PATHS:
        if isinstance(values.get(name), str):
            values[name] = str(path.parent / values[name])
    return values


def _from_variables(environ: Mapping[str, str]) -> dict[str, Any]:
    """An empty variable counts as unset, since Compose passes on unset ones that way."""
    names = {*Settings.__struct_fields__, *_PATHS} - {"topics"}
    return {name: text for name in names if (text := environ.get(f"OXYWATCH_{name.upper()}"))}


def _with_secrets(values: dict[str, Any]) -> dict[str, Any]:
    for secret in _SECRETS:
        if path := values.pop(f"{secret}_file", None):
            if secret in values:
                raise InputError(f"set {secret} or {secret}_file, not both")
            try:
                values[secret] = Path(str(path)).read_text(encoding="utf-8").rstrip("\r\n")
            except (OSError, UnicodeError):
                raise InputError(f"{secret}_file: cannot read {path} as text") from None
    return values


def _from_text(kind: type, value: object) -> object:
    if not isinstance(value, str):
        raise TypeError("Expected text")
    return kind(value)
