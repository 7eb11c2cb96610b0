"""A reviewer's changes to arguments: reading them as typed, and holding them to the operator's bounds."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from sayso_gate.model.errors import Invalid, Malformed
from sayso_gate.model.json import Json, parse_json
from sayso_gate.rules.bounds import in_words
from sayso_gate.rules.masking.masker import MASK

if TYPE_CHECKING:  # the review commands import this module, and pydantic would double their start
    from sayso_gate.rules.config.policy import Tool

_LINE_END = re.compile(r"\r\n?|\n")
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


def read_typed(typed: Mapping[str, str], args: Json, *, trimmed: bool = False) -> Json:
    """Give each typed value the type of the argument that it replaces. Those left as they were shown are dropped.

    `trimmed` says that space around a text may have been lost on the way, as in a chat or a shell's `$(…)`.
    """
    names = {name.lower(): name for name in args} | {name: name for name in args}
    changes = {}
    for written, text in typed.items():
        name = names.get(written.strip()) or names.get(written.strip().lower(), written)
        current = args.get(name, "")
        meant = _in_layout_of(current, text, trimmed) if isinstance(current, str) else text.strip()
        if name not in args or meant != as_typed(current):
            changes[name] = _read(name, meant, current)
    return changes


def apply_edit(tool: Tool, args: Json, as_asked: Json, changes: Json, shown: Json) -> Json:
    """The edited arguments. A bound's `old` is the requester's value, so that several edits cannot creep past it.

    `shown` are the arguments as masked, which is all that a refusal may tell of.
    """
    changes = {name: value for name, value in changes.items() if name not in args or not _same(value, args[name])}
    if not changes:
        raise Invalid("nothing_edited", "The edit changes nothing.")
    editable = [name for name in tool.editable if name in args]
    edited = dict(args)
    for name, value in changes.items():
        if name not in editable:
            allowed = f"Only these can: {', '.join(editable)}." if editable else "Nothing in this request can."
            raise Invalid("not_editable", f"{name[:80]} cannot be edited. {allowed}", field=name)
        edited[name] = _keeping_type(name, value, args[name])
    for name in changes:
        bound = tool.editable[name]
        facts = {"new": edited[name], "old": as_asked.get(name, args[name]), "args": edited}
        if not bound.holds(facts):
            now_shown = shown | {other: edited[other] for other in changes if shown.get(other) == args[other]}
            allowed = in_words(bound, name, args | as_asked, now_shown, broken_by=facts)
            raise Invalid("out_of_bounds", f"The new {name} is outside what policy allows. {allowed}", field=name)
    return edited


def _in_layout_of(current: str, typed: str, trimmed: bool) -> str:
    """Undo what a form does to a text, so that an edit changes only what the reviewer changed."""
    old = _LINE_END.sub("\n", current)
    new = _LINE_END.sub("\n", typed if current.startswith("\ufeff") else typed.removeprefix("\ufeff"))
    if not new.strip() or (old == old.strip() and "\n" not in old):
        return current if new == old else new.strip()
    if trimmed:
        # If the first line was deleted, the one that is first now never had its indent.
        first, (old_first, *old_rest) = new.partition("\n")[0], old.lstrip().split("\n")
        if new == new.lstrip() and (first == old_first or first not in old_rest):
            new = old.removesuffix(old.lstrip()) + new
        if new == new.rstrip():
            new += old.removeprefix(old.rstrip())
    return _with_line_ends_of(current, new)


def _with_line_ends_of(current: str, text: str) -> str:
    ends, (*lines, last) = _LINE_END.findall(current), text.split("\n")
    if len(ends) != len(lines):
        known = dict(zip(_LINE_END.split(current), ends, strict=False))
        ends = [known.get(line, ends[0] if ends else "\n") for line in lines]
    return "".join(line + end for line, end in zip(lines, ends, strict=True)) + last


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
        cause = f"The new {name} holds a mask in place of a secret. Type the whole value."
        raise Invalid("masked_value", cause, field=name)
    return value


def _same(value: Any, current: Any) -> bool:
    return type(value) is type(current) and bool(value == current)


def _wrong_type(name: str, current: Any) -> Invalid:
    return Invalid("wrong_type", f"{name[:80]} must be {_KINDS[type(current)]}.", field=name)
