"""A card's diff as numbered lines, each with its sign apart from its text, so that a wrapped line never gains one."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from sayso_bot.channels.cards.text import GUTTER

_HUNK = re.compile(r"@@ -([0-9]{1,9})\S* \+([0-9]{1,9})|@ line ([0-9]{1,9})")
_FILE_NAMES = ("--- ", "+++ ")


class DiffLine(NamedTuple):
    kind: Literal["added", "removed", "same", "note"]
    number: int | None  # in the old text if the line is removed, and otherwise in the new
    sign: str
    text: str


def diff_lines(diff: str) -> Iterator[DiffLine]:
    """A hunk that does not say where it starts is counted from 1."""
    old = new = 1
    is_in_hunk = False
    for line in diff.split("\n" + GUTTER):
        sign, text = line[:1], line[1:]
        if sign == "@":
            start, is_in_hunk = _HUNK.match(line), True
            old, new = (int(start[1] or start[3]), int(start[2] or start[3])) if start else (1, 1)
        if sign not in ("+", "-", " ") or (not is_in_hunk and line.startswith(_FILE_NAMES)):
            yield DiffLine("note", None, "", line)
        elif sign == "-":
            yield DiffLine("removed", old, sign, text)
            old += 1
        else:
            yield DiffLine("added" if sign == "+" else "same", new, sign, text)
            old, new = old + (sign == " "), new + 1
