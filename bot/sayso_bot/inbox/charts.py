"""The geometry of a stacked column chart. Lengths are percentages, so a chart fits any width and its text stays put."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from typing import NamedTuple

_FILLED = 0.7  # of a column's share of the width


class Block(NamedTuple):
    series: str
    y: float
    height: float


class Column(NamedTuple):
    label: str
    values: Mapping[str, int]
    x: float
    blocks: list[Block]


class Chart(NamedTuple):
    top: int  # the value at the upper edge
    column_width: float
    columns: list[Column]


def stacked(rows: Sequence[tuple[str, Mapping[str, int]]]) -> Chart:
    """A column for each labelled row, with its first series at the bottom."""
    top, share = _round_top(max(sum(values.values()) for _, values in rows)), 100 / len(rows)
    columns = [
        Column(label, values, round(share * (place + (1 - _FILLED) / 2), 2), _blocks(values, top))
        for place, (label, values) in enumerate(rows)
    ]
    return Chart(top, round(share * _FILLED, 2), columns)


def _blocks(values: Mapping[str, int], top: int) -> list[Block]:
    blocks, reached = [], 0
    for series, value in values.items():
        reached += value
        if value:
            blocks.append(Block(series, round(100 - 100 * reached / top, 2), round(100 * value / top, 2)))
    return blocks


def _round_top(largest: int) -> int:
    """A round number, and even, so that the middle line is a whole number too."""
    tops: Iterator[int] = (step * 10**power for power in count() for step in (4, 6, 8, 10, 12, 16, 20, 24, 30))
    return next(top for top in tops if top >= largest)
