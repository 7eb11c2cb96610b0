"""JSON, which is read strictly: what a reviewer is shown must be the only thing that the bytes can mean."""

import json
import re
from typing import Any

import msgspec

from sayso_gate.model.errors import Malformed

Json = dict[str, Any]


MAX_DEPTH = 32
MAX_CONTAINERS = 300_000  # each is built anew whenever its request is read, while all other calls wait
EXACT_NUMBERS_BELOW = 2**53


_FORBIDDEN_CHARACTER = re.compile("[\0\ud800-\udfff]")
_SUSPECT_ESCAPE = re.compile(r"\\u(?:0000|[dD])")


def parse_json(data: bytes) -> Any:
    try:
        text = data.decode("utf-8-sig")
        value = _decode(text)
    except UnicodeDecodeError:
        raise Malformed("bad_json", "The body is not UTF-8.") from None
    except json.JSONDecodeError as error:
        raise Malformed("bad_json", f"The body is not valid JSON: {error}.") from None
    except RecursionError:
        raise _too_deep() from None
    needs_walk = text.count("{") + text.count("[") > MAX_DEPTH or _SUSPECT_ESCAPE.search(text)  # most bodies do not
    if needs_walk and _check(value, depth=1) > MAX_CONTAINERS:
        raise Malformed("too_dense", f"The body has more than {MAX_CONTAINERS:,} lists and objects.")
    return value


def _check(value: object, depth: int) -> int:
    """Return the number of lists and objects in it."""
    if isinstance(value, str):
        if found := _FORBIDDEN_CHARACTER.search(value):
            name = "NUL" if found[0] == "\0" else "a lone surrogate"
            raise Malformed("bad_character", f"A string holds {name} (U+{ord(found[0]):04X}).")
    elif isinstance(value, dict | list):
        if depth > MAX_DEPTH:
            raise _too_deep()
        items = (*value, *value.values()) if isinstance(value, dict) else value
        return 1 + sum(_check(item, depth + 1) for item in items)
    return 0


def _too_deep() -> Malformed:
    return Malformed("too_deep", f"The body is nested more than {MAX_DEPTH} deep.")


def _object(pairs: list[tuple[str, object]]) -> dict[str, object]:
    members = dict(pairs)
    if len(members) < len(pairs):
        raise Malformed("duplicate_key", "An object has a duplicate key.")
    return members


def _float(text: str) -> float:
    number = float(text)
    if not abs(number) < EXACT_NUMBERS_BELOW:
        raise Malformed("bad_number", "A number is NaN, or is 2^53 or more in size. Send it as a string.")
    return number


def _integer(text: str) -> int:
    return int(_float(text))


_decode = json.JSONDecoder(
    object_pairs_hook=_object, parse_float=_float, parse_int=_integer, parse_constant=_float
).decode


def to_json(value: object) -> str:
    return msgspec.json.encode(value).decode()
