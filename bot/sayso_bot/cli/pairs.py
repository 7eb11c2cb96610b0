"""A tool's arguments as they are written at a shell: NAME=VALUE."""

import json
import re
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any

import click

_DECIMAL = re.compile(r"[+-]?[0-9]{1,100}(\.[0-9]{1,100})?")
_EXACT_BELOW = 2**53


def split_pairs(pairs: Iterable[str]) -> dict[str, str]:
    texts = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not equals or not (name := name.strip()):
            raise click.UsageError(f"Write each argument as NAME=VALUE, which {pair!r} is not.")
        if name in texts:
            raise click.UsageError(f"The argument {name!r} is given twice.")
        texts[name] = text
    return texts


def typed(texts: Mapping[str, str], params: Mapping[str, str] | None) -> dict[str, Any]:
    """A value that does not fit its type stays text, for the gate to refuse."""
    return {name: _value(text, (params or {}).get(name, "").removesuffix("?")) for name, text in texts.items()}


def _value(text: str, kind: str) -> Any:
    match kind:
        case "string":
            return text
        case "boolean":
            return {"true": True, "false": False}.get(text.strip().lower(), text)
        case "integer" | "number":
            return _number(text.strip())
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def _number(text: str) -> int | float | str:
    """Text where a JSON number would lose a digit."""
    if not _DECIMAL.fullmatch(text) or abs(exact := Decimal(text)) >= _EXACT_BELOW:
        return text
    if exact == int(exact):
        return int(exact)
    return float(text) if Decimal(repr(float(text))) == exact else text
