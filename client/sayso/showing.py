"""Python values as the JSON that a reviewer reads.

Only types whose whole content can be shown are accepted. A `repr` is never a fallback: it may leave out what matters.
"""

import dataclasses
import os
import sys
from collections import deque
from collections.abc import Iterable, Mapping, Set
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network
from pathlib import PurePath
from typing import Any
from uuid import UUID

from sayso.digest import canonical
from sayso.errors import InvalidRequest

_LARGEST_EXACT_NUMBER = 2**53 - 1
_MAX_DEPTH = 32
_MOST_PLAIN_DIGITS = 40
SHOWN_AS_TEXT = (Decimal, Fraction, UUID, timedelta, IPv4Address, IPv4Network, IPv6Address, IPv6Network)


def show(value: Any, place: str, depth: int = 0) -> Any:
    """Return `value` as JSON. `place` names it in errors, which never quote the value."""
    if depth > _MAX_DEPTH:
        raise cannot_show(place, f"it contains itself, or is nested more than {_MAX_DEPTH} deep")
    if isinstance(value, Enum):
        return value.value if isinstance(value.value, str) else value.name or str(value)
    if value is None or isinstance(value, str | bool):
        return value
    if isinstance(value, int | float):
        # JSON would round a larger number, and has no NaN or infinity.
        return value if abs(value) <= _LARGEST_EXACT_NUMBER else str(value)
    if isinstance(value, PurePath):
        return os.fspath(value)
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, bytes | bytearray):
        return repr(bytes(value))
    if isinstance(value, Decimal) and abs(value.adjusted()) <= _MOST_PLAIN_DIGITS:
        return f"{value:f}"  # `str` may write 1E+3, which the gate takes for no amount.
    if isinstance(value, SHOWN_AS_TEXT) or is_pydantic(value, "AnyUrl", "SecretStr", "SecretBytes"):
        return str(value)
    if (fields := fields_of(value)) is not None:
        return _show_fields(fields, place, depth)
    if isinstance(value, list | tuple | deque | Set):
        items = [show(item, place, depth + 1) for item in value]
        return sorted(items, key=canonical) if isinstance(value, Set) else items
    raise cannot_show(place, f"it holds a {type(value).__qualname__}")


def cannot_show(place: str, cause: str) -> InvalidRequest:
    return InvalidRequest(
        f"The argument {place!r} cannot be shown to a reviewer: {cause}. "
        "Pass plain data, or name the parameter in guard(omit=[...]) to keep it off the card."
    )


def fields_of(value: Any) -> Iterable[tuple[Any, Any]] | None:
    """The named parts of a mapping or a record; None for any other value."""
    if isinstance(value, Mapping):
        return value.items()
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return zip(value._fields, value, strict=True)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return ((field.name, getattr(value, field.name)) for field in dataclasses.fields(value))
    if is_pydantic(value, "BaseModel"):
        return list(value)  # Not model_dump, where a serializer or an excluded field could hide what will run.
    return None


def label_of(key: Any, place: str, depth: int = 0) -> str:
    """A mapping's key as the name of a JSON member."""
    label = show(key, place, depth)
    return label if isinstance(label, str) else canonical(label).decode()


def _show_fields(fields: Iterable[tuple[Any, Any]], place: str, depth: int) -> dict[str, Any]:
    shown: dict[str, Any] = {}
    for key, item in fields:
        name = label_of(key, place, depth + 1)
        if name in shown:
            raise cannot_show(place, "two of its keys would look the same")
        shown[name] = show(item, place, depth + 1)
    return shown


def is_pydantic(value: Any, *type_names: str) -> bool:
    pydantic = sys.modules.get("pydantic")  # If nobody has imported it, no value can be one of its types.
    return pydantic is not None and isinstance(value, tuple(getattr(pydantic, name) for name in type_names))
