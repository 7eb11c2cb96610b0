"""The commands that the operator lets be learned by how they begin."""

import re
from collections.abc import Sequence

from sayso_gate.rules.learning.patterns import Family, Unlearnable
from sayso_gate.rules.learning.shell.programs import Use, Word

_BARE_FLAG = re.compile(r"-[\w-]*")
_SEPARATOR = re.compile(r"[\s=:,;@]+")


def read_prefix(words: Sequence[Word], prefixes: Sequence[str]) -> Use | None:
    """By the longest prefix that fits, in whole words."""
    for prefix in sorted(map(str.split, prefixes), key=len, reverse=True):
        if prefix and list(words[: len(prefix)]) == [Word(text, False) for text in prefix]:
            paths = tuple(path for word in words[len(prefix) :] for path in possible_paths(word))
            return Use(Family.SHELL_WRITE, " ".join(prefix), reads=paths, writes=(), searches=())
    return None


def possible_paths(word: Word) -> list[Word]:
    """The program's flags are unknown, so any operand, any flag's value and any part of either may be a path."""
    text = word.text
    if word.is_glob and text[0] in "*?[-+":
        raise Unlearnable("a glob that could expand to a flag")
    if text.startswith("-"):
        flag, _, text = text.partition("=")
        if not _BARE_FLAG.fullmatch(flag):
            raise Unlearnable("a flag may hide a path")
    return [Word(part, False) if part != word.text else word for part in (text, *_SEPARATOR.split(text)) if part]
