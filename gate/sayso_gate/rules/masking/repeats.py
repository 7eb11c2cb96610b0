"""Finds known secrets wherever a request repeats them."""

import re
from collections.abc import Iterable, Iterator

from sayso_gate.rules.masking.values import Span

_MOST_SEARCHED = 32  # any others are looked up as whole lines and words, which keeps the time linear
_STANDS_OUT = 8  # characters: a shorter secret counts only as a word of its own
_UNITS = (re.compile(r"(?m)^[+-]?[ \t]*+([^\n]++)"), re.compile(r"""([^\s"']++)"""), re.compile(r"([\w+/-]++=*+)"))


class Repeats:
    def __init__(self, secrets: Iterable[str]) -> None:
        distinct = list(dict.fromkeys(secrets))
        self._searched, self._looked_up = distinct[:_MOST_SEARCHED], frozenset(distinct[_MOST_SEARCHED:])

    def __bool__(self) -> bool:
        return bool(self._searched)

    def spans(self, text: str) -> Iterator[Span]:
        for secret in self._searched:
            if secret in text:
                for start, end in occurrences(secret, text):
                    if len(secret) >= _STANDS_OUT or not (
                        text[start - 1 : start].isalnum() or text[end : end + 1].isalnum()
                    ):
                        yield start, end
        for unit in _UNITS if self._looked_up else ():
            for match in unit.finditer(text):
                if (found := match[1].rstrip()) in self._looked_up:
                    yield match.start(1), match.start(1) + len(found)


def occurrences(secret: str, text: str) -> Iterator[Span]:
    end = 0
    while (start := text.find(secret, end)) >= 0:
        end = start + len(secret)
        yield start, end
