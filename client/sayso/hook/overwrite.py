"""Binds the approval of a write to what its file holds. An edit needs none: it names the text that it replaces."""

from pathlib import Path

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
        file = Path(self._path)
        try:
            return (
                file.is_file()
                and file.stat().st_size == len(self._content or b"")
                and file.read_bytes() == self._content
            )
        except (OSError, ValueError):
            return False
