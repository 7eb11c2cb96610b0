"""An edit's bound in words: `new > 0 && new <= old` reads "More than 0. At most 300."

Only the shape of each clause is read here, and CEL works out its figures. A clause of another shape is quoted.
"""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING

from sayso_gate.model.json import Json
from sayso_gate.rules.numbers import args_readings, is_number

if TYPE_CHECKING:  # the review commands import this module, and pydantic would double their start
    from sayso_gate.rules.config.conditions import Condition

_STRING = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""")
_OPERATOR = re.compile(r"<=|>=|==|!=|<|>|\bin\b")
_LOOSER_THAN_AND = re.compile(r"\|\||\?|//")
_METHOD = re.compile(r"(!?)\s*new\.(startsWith|endsWith|contains)\((.*)\)", re.DOTALL)
_COMPARISONS = {"<=": "At most", "<": "Less than", ">=": "At least", ">": "More than", "==": "Exactly", "!=": "Not"}
_MIRRORED = {"<=": ">=", "<": ">", ">=": "<=", ">": "<", "==": "==", "!=": "!="}
_METHODS = {"startsWith": "start with", "endsWith": "end with", "contains": "contain"}
_SIZES = ("size(new)", "new.size()")


def in_words(
    bound: Condition,
    name: str,
    asked: Json,
    shown: Json,
    amounts: Collection[str] = (),
    *,
    broken_by: Json | None = None,
) -> str:
    """All of the bound, or only the clauses that some facts break. It is empty if any value will do.

    `asked` are the requester's values, and `shown` the masked arguments. No figure comes from a masked one.
    """
    asked, shown = (args_readings(args, amounts)[0]["args"] for args in (asked, shown))
    figures: Json = {"args": {key: value for key, value in shown.items() if is_number(value)}}
    if name in figures["args"]:
        figures["old"] = asked.get(name, shown[name])
    unit = " characters" if isinstance(shown.get(name), str) else " items"
    clauses = [
        clause
        for clause in _clauses(bound.source)
        if clause != "true" and (broken_by is None or bound.value_of(clause, broken_by) is not True)
    ]
    return " ".join(f"{_worded(bound, clause, figures, unit) or _quoted(clause)}." for clause in clauses)


def _clauses(source: str) -> Iterator[str]:
    source = source.strip()
    outline = _outline(source)
    if re.fullmatch(r"\(_*\)", outline):
        yield from _clauses(source[1:-1])
    elif _LOOSER_THAN_AND.search(outline) or "&&" not in outline:
        yield source
    else:
        at = outline.index("&&")
        yield from _clauses(source[:at])
        yield from _clauses(source[at + 2 :])


def _outline(source: str) -> str:
    """The source with its strings, and all that is inside brackets, blanked out."""
    depth, outline = 0, []
    for sign in _STRING.sub(lambda string: "_" * len(string[0]), source):
        depth -= sign in ")]}"
        outline.append("_" if depth else sign)
        depth += sign in "([{"
    return "".join(outline)


def _worded(bound: Condition, clause: str, figures: Json, unit: str) -> str | None:
    outline = _outline(clause)
    operators = list(_OPERATOR.finditer(outline))
    if _LOOSER_THAN_AND.search(outline) or len(operators) > 1:
        return None
    if not operators:
        method = _METHOD.fullmatch(clause)
        if method and (part := _figure(bound, method[3], figures)):
            return f"Must {'not ' if method[1] else ''}{_METHODS[method[2]]} {part}"
        return None
    operator = operators[0][0]
    left, right = clause[: operators[0].start()].strip(), clause[operators[0].end() :].strip()
    if right in ("new", *_SIZES) and operator in _MIRRORED:
        left, operator, right = right, _MIRRORED[operator], left
    figure = _figure(bound, right, figures)
    if figure and operator == "in":
        return f"One of {figure}" if left == "new" else None
    if figure and left in ("new", *_SIZES):
        return f"{_COMPARISONS[operator]} {figure}{unit if left in _SIZES else ''}"
    return None


def _figure(bound: Condition, expression: str, figures: Json) -> str | None:
    value = bound.value_of(expression, figures)
    if value is None:
        return "what was asked for" if expression == "old" else None
    parts = value if isinstance(value, list) else [value]
    if not all(isinstance(part, str | int | float) for part in parts):
        return None
    return ", ".join(f"{part:.15g}" if type(part) is float else json.dumps(part, ensure_ascii=False) for part in parts)


def _quoted(clause: str) -> str:
    legend = ", where old is what the requester asked for" if re.search(r"\bold\b", clause) else ""
    return f"Must meet {clause}{legend}"
