"""A reviewer's changes to arguments: reading them as typed, and holding them to the operator's bounds."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from sayso_gate.model.amounts import amount_of
from sayso_gate.model.errors import Invalid, Malformed
from sayso_gate.model.json import EXACT_NUMBERS_BELOW, Json, parse_json
from sayso_gate.model.mask import MASK
from sayso_gate.rules.bounds import in_words
from sayso_gate.rules.numbers import args_readings, is_number, numbers_for

if TYPE_CHECKING:  # the review commands import this module, and pydantic would double their start
    from sayso_gate.rules.config.policy import Tool

_LINE_END = re.compile(r"\r\n?|\n")
_ORDERS_NEW = re.compile(r"(?<![\w.])new\s*[<>]|[<>]=?\s*new\b(?!\s*[.[])")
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
    editable = [name for name in tool.editable if name in args]
    edited, asked = dict(args), args | as_asked
    amounts = amounts_in_bounds(tool, asked)
    for name, value in changes.items():
        if name not in editable:
            allowed = f"Only these can: {', '.join(editable)}." if editable else "Nothing in this request can."
            raise Invalid("not_editable", f"{name[:80]} cannot be edited. {allowed}", field=name)
        if tool.type_of(name) == "integer":
            edited[name] = _keeping_type(name, value, 0)
        elif name in amounts and (isinstance(asked[name], str) or is_number(asked[name])):
            edited[name] = _keeping_form(name, value, asked[name])
        else:
            edited[name] = _keeping_type(name, value, args[name])
    if all(_same(edited[name], args[name]) for name in changes):
        raise Invalid("nothing_edited", "The edit changes nothing.")
    for name in changes:
        bound = tool.editable[name]
        if facts := next((each for each in _readings(name, asked, edited, amounts) if not bound.holds(each)), None):
            now_shown = shown | {other: edited[other] for other in changes if shown.get(other) == args[other]}
            allowed = in_words(bound, name, asked, now_shown, amounts, broken_by=facts)
            raise Invalid("out_of_bounds", f"The new {name} is outside what policy allows. {allowed}", field=name)
    return edited


def amounts_in_bounds(tool: Tool, asked: Json) -> tuple[str, ...]:
    """The declared amounts, and any decimal text that its bound puts in order: as text, "100" is less than "40"."""
    ordered = (
        name
        for name, bound in tool.editable.items()
        if isinstance(text := asked.get(name), str)
        and amount_of(text) is not None
        and tool.type_of(name) is None
        and _ORDERS_NEW.search(bound.source)
    )
    return (*tool.amount_args, *ordered)


def _readings(name: str, asked: Json, edited: Json, amounts: tuple[str, ...]) -> Iterator[Json]:
    """The facts on all of which a bound must hold. They lack an `old` that should be an amount, and is none."""
    olds = [{"old": asked[name]}]
    if name in amounts and isinstance(asked[name], str):
        amount = amount_of(asked[name])
        olds = [{}] if amount is None else [{"old": number} for number in numbers_for(amount)]
    for reading in args_readings(edited, amounts):
        yield from (reading | old | {"new": reading["args"][name]} for old in olds)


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
    if is_number(current):
        with suppress(Malformed):
            if is_number(number := parse_json(text.encode())) and amount_of(number) == amount_of(text):
                return number
        return text  # whether this will do depends on the tool, which `apply_edit` knows
    if isinstance(current, str):
        text = json.dumps(text)
    elif isinstance(current, bool):
        text = text.lower()
    try:
        return parse_json(text.encode())
    except Malformed:
        raise _wrong_type(name, current) from None


def _keeping_form(name: str, value: Any, asked: str | float) -> str | float:
    """An amount as text or as a number, whichever the requester sent."""
    amount = amount_of(value)
    if amount is None:
        raise Invalid("wrong_type", f"{name} must be a number, such as 49.99, with no unit and no commas.", field=name)
    if isinstance(asked, str):
        return f"{amount:f}"
    number = float(amount)
    if amount_of(number) != amount or abs(number) >= EXACT_NUMBERS_BELOW:
        raise Invalid("wrong_type", f"The new {name} has more digits than a number can hold.", field=name)
    return int(number) if isinstance(asked, int) and number.is_integer() else number


def _keeping_type(name: str, value: Any, current: Any) -> Any:
    if type(current) is float and isinstance(value, str):  # typed with an exponent, or with very many digits
        with suppress(Malformed):
            value = parse_json(value.encode())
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
