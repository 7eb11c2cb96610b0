"""Pages of a list whose order the database cannot know, as its rows are encrypted.

Such a list is read a bounded window at a time, and ranked within the window. So no page grows slower with the tables.
"""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

_Item = TypeVar("_Item")

SKIP = "(-[0-9]{1,6})?"  # what a cursor may hold after the start of its window


class Place(NamedTuple):
    start: str  # of the window; empty for the first
    skip: int  # how many of its items earlier pages have shown

    @classmethod
    def of(cls, cursor: str | None) -> "Place":
        start, _, skip = (cursor or "").partition("-")
        return cls(start, int(skip or 0))

    def page(self, ranked: Sequence[_Item], limit: int, next_window: str | None) -> tuple[list[_Item], str | None]:
        """The items from here on, and the cursor of the following page."""
        end = self.skip + limit
        return list(ranked[self.skip : end]), f"{self.start}-{end}" if len(ranked) > end else next_window
