"""A tool's `title`, such as `Refund {amount} on {order}`, in which each name in braces stands for an argument."""

import json
import re

from sayso_gate.model.json import Json

_PART = re.compile(r"\{\{|\}\}|\{ *([\w-]+) *\}")
_ONE_WORD = re.compile(r"[\w@#/+.:-]+")
_LONGEST_TITLE = 120
_LONGEST_VALUE = 60


def check_title(title: str) -> str:
    if not 0 < len(title) <= _LONGEST_TITLE or not title.isprintable():
        raise ValueError(f"write one line of 1 to {_LONGEST_TITLE} characters")
    if {"{", "}"}.intersection(_PART.sub("", title)):
        raise ValueError('put only an argument\'s name in braces, like "Refund {amount}"; write a brace itself twice')
    return title


def filled_title(title: str | None, masked_args: Json) -> str | None:
    """None if an argument is missing, as half a title could mislead. It holds request text, and is shown as such."""
    if title is None or any(name and name not in masked_args for name in _PART.findall(title)):
        return None
    return _PART.sub(lambda part: _written(masked_args[part[1]]) if part[1] else part[0][0], title)


def _written(value: object) -> str:
    """Text of several words is quoted, so that it cannot pass for the operator's."""
    if isinstance(value, dict | list):
        return f"({len(value):,} item{'' if len(value) == 1 else 's'})"
    if not isinstance(value, str):
        return json.dumps(value)
    if len(value) > _LONGEST_VALUE:
        value = value[:_LONGEST_VALUE] + "…"
    return value if _ONE_WORD.fullmatch(value) else json.dumps(value, ensure_ascii=False)
