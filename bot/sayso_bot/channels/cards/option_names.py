"""Reads a reply that names a question's options, by their words or their numbers. In doubt it names none."""

import re
import unicodedata
from collections.abc import Sequence

_SEPARATOR = re.compile(r"[,;\n]")
_NUMBER = re.compile(r"[0-9]+")
_NUMBERS = re.compile(r"[0-9]+(?:(?: and | & | )[0-9]+)*")
_ADDED_BY_KEYBOARDS = re.compile("[\ufe0f\u200e\u200f\ufeff]")


def named_options(reply: str, options: Sequence[str]) -> list[int] | None:
    """Their positions, or None unless all of the reply is understood."""
    words = [_plain(option) for option in options]
    names = [_plain(reply)]
    if names[0] not in words:
        names = [name for part in _SEPARATOR.split(reply) for name in _names_in(_plain(part), words)]
    positions = {_position(name, words) for name in names}
    return None if None in positions else sorted(at for at in positions if at is not None) or None


def _names_in(part: str, words: Sequence[str]) -> list[str]:
    if part not in words and _NUMBERS.fullmatch(part):
        return _NUMBER.findall(part)
    return [part] if part else []


def _position(name: str, words: Sequence[str]) -> int | None:
    if name in words:
        return words.index(name) if words.count(name) == 1 else None
    numbered = {str(at + 1): at for at in range(len(words))}
    # Among "3 replicas", "5 replicas" and "10 replicas", a "3" may well not mean the third.
    mentions = {at for at, option in enumerate(words) if name in _NUMBER.findall(option)}
    return numbered[name] if name in numbered and mentions <= {numbered[name]} else None


def _plain(text: str) -> str:
    text = unicodedata.normalize("NFC", _ADDED_BY_KEYBOARDS.sub("", text)).replace("’", "'")
    return " ".join(text.casefold().split()).removesuffix(".")
