"""The part of a configuration that gives rights, as a flat list of settings: to name it, and to say what changed."""

import json
import re
from collections.abc import Iterator, Mapping
from datetime import timedelta
from decimal import Decimal

from msgspec import Struct
from pydantic import BaseModel, SecretStr

from sayso_gate.model.amounts import plain_digits
from sayso_gate.model.json import to_json
from sayso_gate.model.keys import Keys
from sayso_gate.rules.config.callers import stored_hash
from sayso_gate.rules.config.conditions import Expression
from sayso_gate.rules.config.model import Config
from sayso_gate.rules.masking.masker import Masker
from sayso_gate.rules.masking.settings import masked_setting

_TABLES = (
    "requesters",
    "reviewers",
    "auditors",
    "groups",
    "routes",
    "tools",
    "credentials",
    "mcp",
    "learning",
    "sign_on",
)
_TABLE = "a table"


class Setting(Struct, frozen=True, array_like=True):
    digest: bytes  # keyed
    shown: str | None  # none for a secret
    is_default: bool


Settings = dict[str, Setting]  # by dotted key, such as `routes.default.quorum`


def settings_of(config: Config, keys: Keys) -> Settings:
    masker = Masker(config.secret_values(), config.secret_args)
    tables = {name: getattr(config, name) for name in _TABLES}
    # Rules go by name, so that putting one in front does not read as a change to all that follow.
    tables["rules"] = {rule.name: rule for rule in config.rules}
    tables["rule_order"] = [rule.name for rule in config.rules]
    tables["limits"] = {limit.name: limit for limit in config.limits}
    return {
        ".".join(map(_as_key, place)): Setting(
            keys.lookup_hash("setting", place, text), None if secret else _shown(text, masker), usual
        )
        for name, table in tables.items()
        if table is not None
        for place, text, secret, usual in _leaves((name,), table, is_default=not table)
    }


def _shown(text: str, masker: Masker) -> str:
    """A string is masked without the quotes and escapes of its JSON."""
    return to_json(masked_setting(json.loads(text), masker)) if text.startswith('"') else masker.text(text)


def fingerprint_of(settings: Settings, keys: Keys) -> bytes:
    """Defaults are left out, so that a release which adds a setting does not take old rights for new ones."""
    return keys.lookup_hash("rights", sorted(setting.digest for setting in settings.values() if not setting.is_default))


def changes_between(old: Settings, new: Settings) -> list[str]:
    """A line for each difference. A secret is only said to have changed."""
    changes: list[str] = []
    gone: tuple[str, ...] = ()
    for key in sorted(old.keys() | new.keys()):
        before, after = old.get(key), new.get(key)
        if before and after:
            if before.digest != after.digest:
                told = after.shown and before.shown and after.shown != before.shown
                changes.append(f"{key}: {before.shown} → {after.shown}" if told else f"{key}: changed")
        elif after and not after.is_default:
            changes.append(f"{key}: added" if after.shown in (None, _TABLE) else f"{key}: set to {after.shown}")
        elif before and not before.is_default and not key.startswith(gone):
            changes.append(f"{key}: removed")
            gone += (f"{key}.",)
    return changes


def _as_key(name: str) -> str:
    """Quoted as in TOML, so that the tool `git.release` is not taken for the `release` of the tool `git`."""
    return name if re.fullmatch(r"[\w-]+", name) else to_json(name)


def _leaves(
    place: tuple[str, ...], value: object, is_default: bool
) -> Iterator[tuple[tuple[str, ...], str, bool, bool]]:
    """Each value's place and text, whether it is a secret, and whether it is the default."""
    if isinstance(value, BaseModel):
        yield place, _TABLE, False, False
        for name, field in type(value).model_fields.items():
            inner = place if name == "chat_ids" else (*place, name)  # the file has `slack = …` in the table itself
            yield from _leaves(inner, getattr(value, name), getattr(value, name) == field.default)
    elif isinstance(value, Mapping) and (value or place[-1] != "params"):  # `params = {}` forbids all arguments
        for name, item in value.items():
            yield from _leaves((*place, name), item, False)
    elif isinstance(value, tuple) and value and isinstance(value[0], BaseModel):
        for number, item in enumerate(value):
            yield from _leaves((*place, str(number)), item, False)
    elif isinstance(value, SecretStr):
        yield place, stored_hash(value) if place[-1] == "key" else value.get_secret_value(), True, False
    elif isinstance(value, Decimal):
        yield place, plain_digits(value), False, is_default
    elif isinstance(value, timedelta):
        yield place, f"{value.total_seconds():.15g} s", False, is_default
    else:
        written = value.source if isinstance(value, Expression) else value
        may_hold_token = place[-1] == "callback_urls" or (place[0], place[-1]) == ("mcp", "url")
        yield place, to_json(written), may_hold_token, is_default
