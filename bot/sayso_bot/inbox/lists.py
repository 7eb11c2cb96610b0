"""Where a visit stands in a list. Filters and the cursor travel in the address, and `ui.pages` links onward."""

from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import urlencode


@dataclass(frozen=True)
class Paging:
    path: str
    filters: Mapping[str, str]  # empty text for one that is not set
    after: str | None  # none on the first page

    @classmethod
    def read(cls, path: str, given: Mapping[str, str], *filters: str) -> "Paging":
        """From a query string, or from a form that carries one on."""
        return cls(
            path, {name: given.get(name, "").strip() for name in filters}, given.get("after", "").strip() or None
        )

    @property
    def is_filtered(self) -> bool:
        return any(self.filters.values())

    def address(self, after: str | None = None) -> str:
        """Of the page that follows this cursor, or else of the first."""
        query = urlencode({name: value for name, value in {**self.filters, "after": after}.items() if value})
        return f"{self.path}?{query}" if query else self.path
