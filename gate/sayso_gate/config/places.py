"""Finds the line on which a key stands, since `tomllib` keeps no positions."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

_HEADER = re.compile(r"\s*(\[\[?)([\w\s.@\"'-]+)\]\]?\s*(?:#.*)?")
_KEY = re.compile(r"([\w\s.@\"'-]+)=")
_LAST_STEP = re.compile(r"[.\[]?[^.\[]*\Z")


def with_places(path: Path, text: str, remarks: Iterable[tuple[str, str]]) -> Iterator[str]:
    """Each remark as `FILE:LINE: KEY: REMARK`. A key with no line of its own takes its table's or list's."""
    lines: dict[str, int] = {}
    for key, number in _keys(text):
        lines.setdefault(key, number)
    for key, remark in remarks:
        nearest = key
        while nearest and nearest not in lines:
            nearest = _LAST_STEP.sub("", nearest, count=1)
        yield f"{path}:{lines[nearest]}: {key}: {remark}" if nearest else f"{path}: {key}: {remark}"


def _keys(text: str) -> Iterator[tuple[str, int]]:
    table, in_long_string = "", False
    items: Counter[str] = Counter()
    for number, line in enumerate(text.split("\n"), 1):
        if not in_long_string and (header := _HEADER.fullmatch(line)):
            table = name = _dotted(header[2])
            if header[1] == "[[":
                table = f"{name}[{items[name]}]"
                items[name] += 1
            yield from ((name, number), (table, number))
        elif not in_long_string and (key := _KEY.match(line)):
            yield f"{table}.{_dotted(key[1])}".lstrip("."), number
        in_long_string ^= (line.count("'''") + line.count('"""')) % 2 == 1


def _dotted(written: str) -> str:
    return ".".join(step.strip().strip("\"'") for step in written.split("."))
