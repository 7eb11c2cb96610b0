"""Takes a credential out of an upstream's answer, in the encodings in which servers echo what they were sent.

Escapes mix and nest, so their spellings cannot be listed. The text is unescaped layer by layer instead, and each layer
is also searched by its skeleton: its letters and digits alone, in lower case. That sees through wrapped lines,
separators, URL-safe base64 and the NULs of UTF-16.
"""

import html
import json
import re
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from urllib.parse import quote, quote_plus

from sayso_gate.rules.masking.repeats import occurrences
from sayso_gate.rules.masking.values import Span

SCRUBBED = "[credential]"

_MOST_LAYERS = 4
_SHORTEST_SKELETON = 8  # a shorter one would turn up by chance
_ESCAPE = re.compile(
    r"(?:%|\\x|\\u00)([0-9a-fA-F]{2})|\\u[0-9a-fA-F]{4}|\\[\\nrt]|&#[xX]?[0-9a-fA-F]{1,8};|&[a-zA-Z]{2,8};"
)
_UNFINISHED_ESCAPE = re.compile(r"(?:%\w?|\\(?:[xu]\w{0,3})?|&#?\w{0,9})\Z")
_ALPHANUMERIC = re.compile(r"[a-zA-Z0-9]")
_NOT_ALPHANUMERIC = bytes(code for code in range(256) if not bytes([code]).isalnum())


def scrub(text: str, secret: str, *, cut: bool = False) -> str:
    """With `cut`, the text is only a beginning, and loses an end that could be the start of the secret."""
    exact, skeletons = _needles(secret)
    layers = _layers(text, cut)
    spans: list[Span] = []
    end = len(layers[0])
    for depth, layer in enumerate(layers):
        for haystack, needles in ((layer, exact), (_skeleton(layer), skeletons)):
            found = [span for needle in needles for span in occurrences(needle, haystack)]
            begun = min(_starts_at_end(needles, haystack), default=None) if cut else None
            if not found and begun is None:
                continue
            origins = _origins(layers[: depth + 1])
            kept = range(len(layer)) if needles is exact else [it.start() for it in _ALPHANUMERIC.finditer(layer)]
            spans += [(origins[kept[start]], origins[kept[stop - 1] + 1]) for start, stop in found]
            end = end if begun is None else min(end, origins[kept[begun]])
    return _without(text[:end], (span for span in spans if span[0] <= end))


@lru_cache(maxsize=64)
def _needles(secret: str) -> tuple[frozenset[str], frozenset[str]]:
    """What to look for in a text, and what in its skeleton."""
    forms: set[str] = set()
    for plain in (secret, *_inside(secret)):
        in_json = json.dumps(plain)[1:-1]
        escaped = (quote(plain, safe=""), quote_plus(plain), html.escape(plain), in_json, in_json.replace("/", "\\/"))
        for spelling in {plain, *escaped}:
            forms |= {spelling, spelling.encode().hex(), spelling.encode().hex().upper(), *_base64(spelling.encode())}
    # The secret may itself hold what looks like an escape, which unescaping the text would change too.
    skeletons = {_skeleton(layer) for form in (*forms, secret) for layer in _layers(form, cut=False)}
    return frozenset(forms), frozenset(each for each in skeletons if len(each) >= _SHORTEST_SKELETON)


def _inside(secret: str) -> Iterator[str]:
    """A credential for Basic authentication is `user:password` in base64, and either may be the key."""
    with suppress(ValueError):
        pair = b64decode(secret, validate=True).decode()
        if ":" in pair and pair.isprintable():
            yield from (part for part in (pair, *pair.split(":", 1)) if len(part) >= _SHORTEST_SKELETON)


def _base64(data: bytes) -> Iterator[str]:
    """Alone, and at each place in a group of three bytes, without the characters that its neighbours share."""
    yield b64encode(data).decode()
    for before in range(3):
        core = b64encode(bytes(before) + data).decode()[(0, 2, 3)[before] : (before + len(data)) * 4 // 3]
        if len(core) > 3:
            yield from (core, core.replace("+", "-").replace("/", "_"))


def _layers(text: str, cut: bool) -> list[str]:
    """The text, and then what each round of unescaping makes of it."""
    layers: list[str] = []
    while len(layers) <= _MOST_LAYERS and text not in layers:
        if cut and (unfinished := _UNFINISHED_ESCAPE.search(text, max(len(text) - 12, 0))):
            text = text[: unfinished.start()]
        layers.append(text)
        text = _ESCAPE.sub(_unescaped, text)
    return layers


def _unescaped(escape: re.Match[str]) -> str:
    """Always one character. Which one matters only if it is ASCII."""
    if escape[1]:
        return chr(int(escape[1], 16))
    if escape[0].startswith("&"):
        character = html.unescape(escape[0])
        return character if len(character) == 1 else " "
    return "\\" if escape[0] == "\\\\" else " "


def _origins(layers: Sequence[str]) -> Sequence[int]:
    """For each character of the last layer, and for its end, the place in the first."""
    origins: Sequence[int] = range(len(layers[0]) + 1)
    for layer in layers[:-1]:
        inner: list[int] = []
        position = 0
        for escape in _ESCAPE.finditer(layer):
            inner += origins[position : escape.start() + 1]
            position = escape.end()
        origins = [*inner, *origins[position:]]
    return origins


def _skeleton(text: str) -> str:
    return text.encode("ascii", "ignore").translate(None, _NOT_ALPHANUMERIC).lower().decode()


def _starts_at_end(needles: Iterable[str], haystack: str) -> Iterator[int]:
    for needle in needles:
        for start in range(max(len(haystack) - len(needle) + 1, 0), len(haystack)):
            if needle.startswith(haystack[start:]):
                yield start


def _without(text: str, spans: Iterable[Span]) -> str:
    pieces, position = [], 0
    for start, stop in sorted(spans):
        if position <= start:
            pieces += [text[position:start], SCRUBBED]
        position = max(position, stop)
    return "".join(pieces) + text[position:]
