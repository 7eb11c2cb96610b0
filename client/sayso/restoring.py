"""A reviewer's edit as a Python value: the reverse of `showing`, guided by the value that it replaces."""

import copy
import dataclasses
import inspect
from collections import deque
from collections.abc import Callable, Mapping, Set
from datetime import date, datetime, time
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from types import SimpleNamespace, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

from sayso.digest import canonical
from sayso.errors import NotApproved
from sayso.showing import SHOWN_AS_TEXT, fields_of, is_pydantic, label_of, show


def restore(original: Any, approved: Any, name: str) -> Any:
    """Return `approved` in the type of `original`, or raise `NotApproved`."""
    try:
        return _like(original, approved)
    except Exception as error:  # A type's own validation may raise anything, and its text may quote the value.
        kind = type(original).__qualname__
        raise NotApproved(f"The argument {name!r} was edited to a value that a {kind} cannot hold as it is.") from error


def restore_fraction(approved: float, parameter: inspect.Parameter, function: Callable[..., Any], name: str) -> Any:
    """For a whole number that was edited to a fraction. Only the annotation can tell if the function takes one."""
    kinds = _annotated_types(parameter, function)
    if any(kind in kinds for kind in (float, Any, object, parameter.empty)):
        return approved
    if Decimal in kinds:
        return Decimal(repr(approved))
    raise NotApproved(
        f"The argument {name!r} was edited to a fraction, and is not annotated as a float or a Decimal. "
        'To keep edits whole, declare it an "integer" in the tool\'s params.'
    )


def _annotated_types(parameter: inspect.Parameter, function: Callable[..., Any]) -> tuple[Any, ...]:
    alone = SimpleNamespace(__annotations__={"it": parameter.annotation})  # Another's annotation may not resolve.
    try:
        hint = get_type_hints(alone, getattr(inspect.unwrap(function), "__globals__", {}))["it"]
    except Exception:  # An annotation in quotes is code, which may raise anything.
        return ()
    return get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)


def _like(original: Any, edited: Any) -> Any:
    if _shown(original) == canonical(edited):
        return original
    if original is None or (edited is None and not isinstance(original, Enum)):
        return edited  # An optional field of a record.
    if isinstance(original, Enum):
        return {_shown(member): member for member in type(original)}[canonical(edited)]
    if (fields := fields_of(original)) is not None:
        return _record(original, dict(fields), _expect(edited, dict))
    if isinstance(original, list | tuple | deque | Set):
        return _collection(original, _expect(edited, list))
    if isinstance(original, bool):
        return _expect(edited, bool)
    if isinstance(original, int | float):
        return _faithful(type(original)(edited), edited)
    return _from_text(original, _expect(edited, str))


def _from_text(original: Any, text: str) -> Any:
    kind: Any = type(original)
    if isinstance(original, date | time):
        moment = kind.fromisoformat(text)
        if isinstance(original, datetime | time) and (moment.tzinfo is None) != (original.tzinfo is None):
            raise ValueError("only one of the two has a time zone")
        return moment
    if isinstance(original, Decimal) and not Decimal(text).is_finite():
        raise ValueError("not a finite number")
    if isinstance(original, SHOWN_AS_TEXT):
        return kind(text)
    if isinstance(original, PurePath):
        return _faithful(kind(text), text.rstrip("/") or text)
    return _faithful(kind(text), text)


def _record(original: Any, fields: dict[Any, Any], edited: dict[str, Any]) -> Any:
    key_of = {label_of(key, ""): key for key in fields}
    kind: Any = type(original)
    if isinstance(original, Mapping):
        parts = {}
        for label, item in edited.items():
            key = key_of[label] if label in key_of else _like(next(iter(fields), ""), label)
            parts[key] = _like(fields[key], item) if key in fields else _like_one_of(list(fields.values()), item)
        if len(parts) != len(edited):
            raise ValueError("two keys are the same")
        if not isinstance(original, dict):
            return _faithful(kind(parts), parts)
        mapping = copy.copy(original)  # Keeps what a subclass holds besides, such as a default factory.
        mapping.clear()
        mapping.update(parts)
        return _faithful(mapping, parts)

    if edited.keys() != key_of.keys():
        raise ValueError("the fields differ")
    parts = {name: _like(fields[name], item) for name, item in edited.items()}
    if is_pydantic(original, "BaseModel"):
        return _faithful(kind.model_validate(parts, by_alias=False, by_name=True), parts)
    if dataclasses.is_dataclass(kind):
        settable = {field.name: parts[field.name] for field in dataclasses.fields(kind) if field.init}
        return _faithful(dataclasses.replace(original, **settable), parts)
    return _faithful(kind(**parts), parts)


def _collection(original: Any, edited: list[Any]) -> Any:
    before = list(original)
    if len(before) == len(edited) and not isinstance(original, Set):
        return type(original)(map(_like, before, edited))
    one_of_each_type = list({type(item): item for item in before}.values())
    return type(original)(_like_one_of(one_of_each_type, item) for item in edited)


def _like_one_of(neighbours: list[Any], edited: Any) -> Any:
    """An item with no place in the original takes the type that its neighbours share, or stays plain among plain."""
    if all(item is None or type(item) in (str, int, float, bool) for item in neighbours):
        return edited
    if len({type(item) for item in neighbours}) > 1:
        raise ValueError("the item's type cannot be told")
    return _like(copy.deepcopy(neighbours[0]), edited)


def _faithful(value: Any, approved: Any) -> Any:
    """A constructor or a validator that alters what it is given would run something that nobody approved."""
    if _shown(value) != _shown(approved):
        raise ValueError("the type changed the value")
    return value


def _expect(value: Any, kind: type) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"not a {kind.__name__}")
    return value


def _shown(value: Any) -> bytes:
    return canonical(show(value, ""))
