"""Which entries of a folder a recursive search opens, given its filter from a learned approval's `disk_checks`.

A search that skips ignored files leaves out what `.gitignore` names, unless an `.ignore` file or RIPGREP_CONFIG_PATH
could bring it back. A plain glob, as in `--include='*.js'`, selects files whether they are ignored or not.
"""

import os
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from sayso.records import Json

_OVERRIDING_FILES = (".ignore", ".rgignore", ".geminiignore")  # A `!` in one brings back what Git ignores.


class Search:
    def __init__(self, top: str, file_filter: Json) -> None:
        self._top = top
        self._names: list[str] = file_filter.get("names") or []
        self._ignored: set[str] = set()
        self._skips_ignored = (
            file_filter.get("skips_ignored")
            and not os.environ.get("RIPGREP_CONFIG_PATH")  # which may hold `--no-ignore`
            and not any(map(_brings_files_back, Path(top).parents))
        )

    def enter(self, folder: str, names: set[str]) -> None:
        """Call it before `reaches` for that folder's entries, whose names these are."""
        if not self._skips_ignored:
            return
        if not names.isdisjoint(_OVERRIDING_FILES) and _brings_files_back(Path(folder)):
            self._skips_ignored, self._ignored = False, set()
        elif names and (folder == self._top or ".git" in names):  # Git does not look into another checkout.
            from sayso.git_files import files_ignored  # Few calls need it, and `subprocess` is slow to import.

            self._ignored = {path for path in self._ignored if not path.startswith(f"{folder}/")}
            if not _is_under_an_empty_git(Path(folder)):
                self._ignored |= files_ignored(folder)

    def reaches(self, entry: os.DirEntry[str]) -> bool:
        if self._names and self.takes(entry.name):
            # The glob overrides what is ignored. What lies in such a folder still has to match it.
            return True
        return entry.path not in self._ignored and (not self._names or entry.is_dir())

    def takes(self, name: str) -> bool:
        return not self._names or any(fnmatchcase(name.lower(), glob) for glob in self._names)


def _is_under_an_empty_git(folder: Path) -> bool:
    """Git looks past one for what to ignore, and `rg` does not."""
    nearest = next((git for above in (folder, *folder.parents) if (git := above / ".git").exists()), None)
    return nearest is not None and nearest.is_dir() and not (nearest / "HEAD").exists()


def _brings_files_back(folder: Path) -> bool:
    for file in (folder / name for name in _OVERRIDING_FILES):
        with suppress(PermissionError):  # Then the search cannot read it either.
            if file.is_file() and b"!" in file.read_bytes():
                return True
    return False
