"""Binds the approval of a write to what its file holds. An edit needs none: it names the text that it replaces."""

import os

from sayso.file_state import file_states


class Overwrite:
    def __init__(self, path: str, content: object) -> None:
        self._path = path
        self._content = content.encode(errors="replace") if isinstance(content, str) else None
        self.asked_with: dict[str, str] | None = None

    def preconditions(self, /, **_: object) -> dict[str, str] | None:
        """A file that has come to hold the new content has nothing to lose, and so counts as unchanged."""
        if not self.changes_nothing():
            self.asked_with = file_states({"path": self._path})
        return self.asked_with

    def changes_nothing(self) -> bool:
        try:
            if not os.path.isfile(self._path) or os.path.getsize(self._path) != len(self._content or b""):
                return False
            with open(self._path, "rb") as file:
                return file.read() == self._content
        except (OSError, ValueError):
            return False
