"""Reads a configuration file and reports all its mistakes at once."""

import re
import tomllib
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from sayso_gate.rules.config.checks import KnownChannels, Mistake, find_mistakes
from sayso_gate.rules.config.model import Config

_Model = TypeVar("_Model", bound=BaseModel)

_UNKNOWN_KEY = "unknown key; check its spelling and the table that it stands under"
_TOML_HINT = 'Text and durations go in straight quotes, like "30 min", and each key or table is written once.'
_MESSAGES = {
    "extra_forbidden": _UNKNOWN_KEY,
    "missing": "required; add it",
    "int_type": "write a whole number, without quotes",
    "bool_type": "write true or false, without quotes",
    "string_type": "write text in quotes",
    "tuple_type": "write a list in square brackets",
    "model_type": "write a table",
    "dict_type": "write a table",
}


_HEADER = re.compile(r"\s*(\[\[?)([\w\s.@\"'-]+)\]\]?\s*(?:#.*)?")

_KEY = re.compile(r"([\w\s.@\"'-]+)=")

_LAST_STEP = re.compile(r"[.\[]?[^.\[]*\Z")


class ConfigError(Exception):
    """The configuration cannot be used. The text names each key and its fix."""


def load_config(path: Path, channels: KnownChannels, unread: list[str] | None = None) -> Config:
    """Given `unread`, a secret that cannot be read is listed there and gets a stand-in. No gate may run on those."""
    try:
        text = path.read_text("utf-8-sig")
        tables = tomllib.loads(text)
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{path} is not valid TOML: {error}. {_TOML_HINT}") from None
    except RecursionError:
        raise ConfigError(f"{path} nests its lists or tables too deeply.") from None
    except ValueError:  # tomllib lets int()'s own limit through
        raise ConfigError(f"{path} holds a number with thousands of digits. Put it in quotes.") from None

    mistakes: list[Mistake] = []

    def read(model: type[_Model], table: object, *place: str) -> _Model | None:
        try:
            return model.model_validate(table, context={"folder": path.parent, "unread": unread})
        except ValidationError as error:
            mistakes.extend(_explain(error, place))
            return None

    mistakes.extend(
        (key, _UNKNOWN_KEY) for key in ("channels", "roster", "listings") if tables.pop(key, None) is not None
    )
    settings = {name: read(model, tables.pop(name), name) for name, model in channels.items() if name in tables}
    tables["channels"] = {name: table for name, table in settings.items() if table}
    for table in ("reviewers", "groups"):
        mistakes.extend(_gather_chat_ids(table, tables.get(table), channels))
    config = read(Config, tables)
    if config and not mistakes:
        mistakes.extend(find_mistakes(config, channels))
    if config is None or mistakes:
        raise ConfigError("\n".join(with_places(path, text, mistakes)))
    return config


def _gather_chat_ids(table: str, entries: Any, channels: KnownChannels) -> Iterable[Mistake]:
    """Move each entry's `slack = …` and the like under `chat_ids`, as text."""
    for name, entry in entries.items() if isinstance(entries, dict) else ():
        if isinstance(entry, dict):
            if "chat_ids" in entry:
                yield f"{table}.{name}.chat_ids", _UNKNOWN_KEY
            entry["chat_ids"] = {key: str(entry.pop(key)) for key in channels if key in entry}


def _explain(error: ValidationError, prefix: tuple[str, ...]) -> Iterable[Mistake]:
    # Pydantic's own text echoes the input, which may be a secret.
    problems = error.errors(include_input=False)
    for problem in problems:
        if problem["type"] == "too_short" and any(other["loc"][:-2] == problem["loc"] for other in problems):
            continue  # the list is short only because its faulty items were dropped
        place = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in (*prefix, *problem["loc"]))
        yield place.lstrip("."), _MESSAGES.get(problem["type"], problem["msg"].removeprefix("Value error, "))


def with_places(path: Path, text: str, remarks: Iterable[tuple[str, str]]) -> Iterator[str]:
    """Each remark as `FILE:LINE: KEY: REMARK`. A key with no line of its own takes its table's or list's."""
    lines: dict[str, int] = {}
    for key, number in _keys(text):
        lines.setdefault(key, number)
    for key, remark in remarks:
        nearest = key
        while nearest and nearest not in lines:
            nearest = _LAST_STEP.sub("", nearest, count=1)
        yield f"{path}:{lines[nearest]}: {key}: {remark}" if nearest else f"{path}: {key}: {remark}"


def _keys(text: str) -> Iterator[tuple[str, int]]:
    table, in_long_string = "", False
    items: Counter[str] = Counter()
    for number, line in enumerate(text.split("\n"), 1):
        if not in_long_string and (header := _HEADER.fullmatch(line)):
            table = name = _dotted(header[2])
            if header[1] == "[[":
                table = f"{name}[{items[name]}]"
                items[name] += 1
            yield from ((name, number), (table, number))
        elif not in_long_string and (key := _KEY.match(line)):
            yield f"{table}.{_dotted(key[1])}".lstrip("."), number
        in_long_string ^= (line.count("'''") + line.count('"""')) % 2 == 1


def _dotted(written: str) -> str:
    return ".".join(step.strip().strip("\"'") for step in written.split("."))
