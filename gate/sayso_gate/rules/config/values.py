"""The kinds of value that the configuration holds, read as people write them."""

import hashlib
import os
import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit
from zoneinfo import available_timezones

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, SecretStr, ValidationInfo

MASTER_KEY_PATTERN = "[0-9a-fA-F]{64}"

Place = tuple[str | int, ...]

_UNITS = {
    "seconds": ("s", "sec", "secs", "second", "seconds"),
    "minutes": ("m", "min", "mins", "minute", "minutes"),
    "hours": ("h", "hr", "hrs", "hour", "hours"),
    "days": ("d", "day", "days"),
}
_UNIT_OF = {spelling: unit for unit, spellings in _UNITS.items() for spelling in spellings}
_DURATION_PART = re.compile(r"(\d{1,9}(?:\.\d{1,9})?)\s*([a-z]+)\s*")
_LONGEST = timedelta(days=3650)
_LOOPBACK = ("127.0.0.1", "::1", "localhost")


class Section(BaseModel):
    """A table of the configuration."""

    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True, defer_build=True)


def parse_duration(text: object) -> timedelta:
    spelled = text.strip().lower() if isinstance(text, str) else ""
    parts = _DURATION_PART.findall(spelled)
    if not parts or _DURATION_PART.sub("", spelled) or any(unit not in _UNIT_OF for _, unit in parts):
        raise ValueError('write a duration in quotes and with its unit, like "2s", "30m", "8h" or "7d"')
    seconds = sum(float(count) * timedelta(**{_UNIT_OF[unit]: 1}).total_seconds() for count, unit in parts)
    if not 0 < seconds <= _LONGEST.total_seconds():
        raise ValueError(f"a duration must be more than zero and at most {_LONGEST.days} days")
    return timedelta(seconds=seconds)


def parse_time(text: str) -> datetime:
    """A date or a time, which is in UTC unless it has an offset."""
    try:
        moment = datetime.fromisoformat(text.strip().upper())
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise ValueError("write a date or a time, like 2027-01-31 or 2027-01-31T09:00+01:00") from None


def zone_named(text: str) -> str:
    """A time zone's name in its own spelling, whatever the letter case."""
    if name := _zones().get(text.strip().lower()):
        return name
    raise ValueError('write the name of a time zone, like "Europe/Berlin" or "UTC"')


@cache
def _zones() -> dict[str, str]:
    """By their names in lower case. Finding them opens hundreds of files."""
    return {name.lower(): name for name in available_timezones()}


def _resolve_secret(text: object, info: ValidationInfo) -> str:
    if not isinstance(text, str):
        raise ValueError('write the secret in quotes, or as "env:NAME" or "file:PATH"')
    context = info.context or {}
    try:
        return _read_secret(text, context.get("folder", Path()))
    except ValueError:
        if context.get("unread") is None or not text.strip():
            raise
    context["unread"].append(text.strip())
    # 64 hexadecimal digits pass for every kind of secret, and a reference that is used twice still shows as a repeat.
    return hashlib.sha256(text.strip().encode()).hexdigest()


def _read_secret(text: str, folder: Path) -> str:
    source, _, name = (part.strip() for part in text.partition(":"))
    if source.lower() == "env":
        value, problem = os.environ.get(name, ""), f"the environment variable {name} is empty or not set; set it"
    elif source.lower() == "file":
        # Path.expanduser would raise for an unknown user, where this leaves a path that cannot be read.
        path = folder / os.path.expanduser(name)  # noqa: PTH111
        try:
            value, problem = path.read_text("utf-8-sig"), f"the file {path} is empty; put the secret in it"
        except OSError as error:
            raise ValueError(f"cannot read {path}: {error.strerror}") from None
        except UnicodeDecodeError:
            raise ValueError(f"the file {path} is not UTF-8 text; save it as UTF-8") from None
    else:
        value, problem = text, "the secret is empty; fill it in or remove the key"
    if not value.strip():
        raise ValueError(problem)
    return value.strip()


def secrets_in(value: object, place: Place = ()) -> Iterator[tuple[Place, str]]:
    """Each secret of a configuration, with its place in the file."""
    if isinstance(value, SecretStr):
        yield place[1:] if place[0] == "channels" else place, value.get_secret_value()
    elif isinstance(value, BaseModel):  # iterating over it would give its cached properties too
        yield from secrets_in({name: getattr(value, name) for name in type(value).model_fields}, place)
    elif isinstance(value, dict | tuple | list):
        for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from secrets_in(inner, (*place, step))


def check_service_url(text: str) -> str:
    url = urlsplit(text)
    if not url.hostname or url.scheme not in ("http", "https"):
        raise ValueError("write a whole URL that starts with https://")
    if url.scheme == "http" and url.hostname not in _LOOPBACK:
        raise ValueError("plain http is accepted only on loopback; use https")
    return text


def hash_key(key: str) -> str:
    """A bearer key in the form that the configuration may hold in its place."""
    return "sha256:" + hashlib.sha256(key.encode(errors="surrogateescape")).hexdigest()


def _check_bearer_key(key: SecretStr) -> SecretStr:
    text = key.get_secret_value()
    if text.lower().startswith("sha256:") and not re.fullmatch(r"sha256:[0-9a-f]{64}", text.lower()):
        raise ValueError('"sha256:" must be followed by 64 hexadecimal digits')
    return key


def _check_master_key(key: SecretStr) -> SecretStr:
    if not re.fullmatch(MASTER_KEY_PATTERN, key.get_secret_value()):
        raise ValueError("a secret key is 32 random bytes in hexadecimal; make one with `openssl rand -hex 32`")
    return key


ANY_CASE = BeforeValidator(lambda word: word.strip().lower() if isinstance(word, str) else word)
Duration = Annotated[timedelta, BeforeValidator(parse_duration)]
Secret = Annotated[SecretStr, BeforeValidator(_resolve_secret)]
BearerKey = Annotated[Secret, AfterValidator(_check_bearer_key)]
MasterKey = Annotated[Secret, AfterValidator(_check_master_key)]
ZoneName = Annotated[str, AfterValidator(zone_named)]
ServiceUrl = Annotated[str, AfterValidator(check_service_url)]
