"""Rows as aligned columns for a terminal."""

from collections.abc import Iterable, Sequence

from sayso_bot.channels.cards.text import visible_line


def table(columns: Sequence[str], cells: Iterable[Sequence[object]]) -> str:
    rows = [columns, *([visible_line(str(cell)) for cell in row] for row in cells)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join([*map(str.ljust, row[:-1], widths), row[-1]]) for row in rows)
