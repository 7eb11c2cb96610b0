"""A reviewer's changes to arguments: reading them as typed, and holding them to the operator's bounds."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from sayso_gate.model.errors import Invalid, Malformed
from sayso_gate.model.json import Json, parse_json
from sayso_gate.rules.masking.masker import MASK

if TYPE_CHECKING:  # the review commands import this module, and pydantic would double their start
    from sayso_gate.rules.config.policy import Tool

_KINDS = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text",
    list: "a JSON list",
    dict: "a JSON object",
    type(None): "null",
}


def as_typed(value: Any) -> str:
    """A value as a reviewer would type it."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def read_typed(typed: Mapping[str, str], args: Json) -> Json:
    """Give each typed value the type of the argument that it replaces. Those left as they were shown are dropped."""
    names = {name.lower(): name for name in args} | {name: name for name in args}
    changes = {}
    for written, text in typed.items():
        name = names.get(written.strip()) or names.get(written.strip().lower(), written)
        if name not in args or text.strip() != as_typed(args[name]).strip():
            changes[name] = _read(name, text.strip(), args.get(name, ""))
    return changes


def apply_edit(tool: Tool, args: Json, as_asked: Json, changes: Json) -> Json:
    """The edited arguments. A bound's `old` is the requester's value, so that several edits cannot creep past it."""
    changes = {name: value for name, value in changes.items() if name not in args or not _same(value, args[name])}
    if not changes:
        raise Invalid("nothing_edited", "The edit changes nothing.")
    editable = [name for name in tool.editable if name in args]
    edited = dict(args)
    for name, value in changes.items():
        if name not in editable:
            allowed = f"Only these can: {', '.join(editable)}." if editable else "Nothing in this request can."
            raise Invalid("not_editable", f"{name[:80]} cannot be edited. {allowed}")
        edited[name] = _keeping_type(name, value, args[name])
    for name in changes:
        bound = tool.editable[name]
        if not bound.holds({"new": edited[name], "old": as_asked.get(name, args[name]), "args": edited}):
            allowed = f"{bound.source}, where old is what the requester asked for"
            raise Invalid("out_of_bounds", f"The new {name} is outside what policy allows: {allowed}.")
    return edited


def _read(name: str, text: str, current: Any) -> Any:
    if isinstance(current, str):
        text = json.dumps(text)
    elif isinstance(current, bool):
        text = text.lower()
    try:
        return parse_json(text.encode())
    except Malformed:
        raise _wrong_type(name, current) from None


def _keeping_type(name: str, value: Any, current: Any) -> Any:
    if type(current) is float and type(value) is int:
        return float(value)
    if type(value) is not type(current):
        raise _wrong_type(name, current)
    if MASK in as_typed(value):
        raise Invalid("masked_value", f"The new {name} holds a mask in place of a secret. Type the whole value.")
    return value


def _same(value: Any, current: Any) -> bool:
    return type(value) is type(current) and bool(value == current)


def _wrong_type(name: str, current: Any) -> Invalid:
    return Invalid("wrong_type", f"{name[:80]} must be {_KINDS[type(current)]}.")
