"""The action digest, which the client and the gate each compute to agree on what was approved."""

import json
import math
from collections.abc import Mapping
from hashlib import sha256
from typing import Any

_LARGEST_EXACT_INTEGER = 2**53 - 1
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), sort_keys=True, check_circular=False).encode


def canonical(value: Any) -> bytes:
    """The RFC 8785 bytes of a JSON value. Raises ValueError for what that form cannot hold."""
    return (_encode(value) if _is_plain(value) else _written(value)).encode()


def digest_of(canonical_bytes: bytes) -> str:
    return "sha256:" + sha256(canonical_bytes).hexdigest()


def action_digest(action: Mapping[str, Any]) -> str:
    return digest_of(canonical(action))


def salted_digest(digest: str, salt: str) -> str:
    """What the audit trail holds in place of an action's digest, where it conceals a part of the action."""
    return "salted-" + digest_of(f"{salt}{digest}".encode())


def _is_plain(value: Any) -> bool:
    """Whether json's fast encoder writes it as RFC 8785 does. They differ on some numbers and on the order of keys."""
    kind = type(value)
    if kind is dict:
        for key, item in value.items():
            if not (type(key) is str and key.isascii() and (type(item) is str or _is_plain(item))):
                return False
        return True
    if kind is list:
        return all(map(_is_plain, value))
    if kind is int:
        return bool(abs(value) <= _LARGEST_EXACT_INTEGER)
    if kind is float:
        return bool(1e-4 <= abs(value) < 1e16 and not value.is_integer())
    return kind is str or kind is bool or value is None


def _written(value: Any) -> str:
    if value is None or isinstance(value, str | bool):
        return _encode(value)
    if isinstance(value, int):
        if abs(value) > _LARGEST_EXACT_INTEGER:
            raise ValueError("an integer is too large for JSON to hold exactly; send it as text")
        return str(int(value))
    if isinstance(value, float):
        return _number(float(value))
    if isinstance(value, list | tuple):
        return f"[{','.join(map(_written, value))}]"
    if not isinstance(value, dict):
        raise ValueError(f"unsupported type: {type(value)}")
    if not all(isinstance(key, str) for key in value):
        raise ValueError("object keys must be strings")
    members = []
    for key in sorted(value, key=lambda key: key.encode("utf-16-be")):
        members.append(f"{_encode(key)}:{_written(value[key])}")
    return f"{{{','.join(members)}}}"


def _number(value: float) -> str:
    """As ECMAScript writes it: the same digits as Python's, with an exponent only below 1e-6 and from 1e21."""
    if not math.isfinite(value):
        raise ValueError(f"{value} is not a JSON number")
    if value <= 0:
        return f"-{_number(-value)}" if value else "0"
    mantissa, _, power = repr(value).partition("e")
    if not power:
        return mantissa.removesuffix(".0")
    digits, exponent = mantissa.replace(".", ""), int(power)
    if 0 < exponent < 21:
        return digits.ljust(exponent + 1, "0")
    if -7 < exponent < 0:
        return f"0.{'0' * (-exponent - 1)}{digits}"
    return f"{mantissa}e{exponent:+}"
