"""The lines in which two texts differ.

`difflib` takes quadratic time on texts that a requester could send. This takes one pass, and though its result is not
always the shortest, applying it always turns the old text into the new.
"""

from collections.abc import Iterator
from math import inf


class _Unread:
    """The lines of a text that have not been passed yet."""

    def __init__(self, text: str) -> None:
        self.passed = 0
        self._lines = text.split("\n")
        self._following: list[float] = [inf] * len(self._lines)  # for each line, where its next copy stands
        self._nearest: dict[str, float] = {}
        for at in reversed(range(len(self._lines))):
            self._following[at] = self._nearest.get(self._lines[at], inf)
            self._nearest[self._lines[at]] = at

    @property
    def first(self) -> str | None:
        return self._lines[self.passed] if self.passed < len(self._lines) else None

    def distance_to(self, line: str) -> float:
        return self._nearest.get(line, inf) - self.passed

    def take(self) -> str:
        line = self._lines[self.passed]
        self._nearest[line] = self._following[self.passed]
        self.passed += 1
        return line


def changed_lines(old_text: str, new_text: str) -> Iterator[str]:
    """Each run of changes: `@ line N` of the new text, then its `-removed` and `+added` lines."""
    old, new = _Unread(old_text), _Unread(new_text)
    in_run = False
    while (was := old.first, now := new.first) != (None, None):
        if was == now:
            old.take()
            new.take()
        else:
            if not in_run:
                yield f"@ line {new.passed + 1}"
            # Skip on the side that brings the texts back into step sooner.
            removed = now is None or (was is not None and old.distance_to(now) <= new.distance_to(was))
            yield f"-{old.take()}" if removed else f"+{new.take()}"
        in_run = was != now
