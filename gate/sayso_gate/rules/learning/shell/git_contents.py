"""Works out what a Git reader prints from the repository's store, which may hold files that the disk no longer does."""

import posixpath
import re
from collections.abc import Sequence, Set
from dataclasses import dataclass

from sayso_gate.model.disk_checks import Shows
from sayso_gate.rules.learning.shell.programs_table import Entry

WHOLE_REPOSITORY = ":/"

# No revision is spelled like these, unless a branch is named like a file.
_PLAINLY_A_PATH = re.compile(r"(?!.*(?:\.\.|:))(?:.*/|\.|\./.*|.*[*?].*|.*\w\.(?!x\Z)[A-Za-z]+)", re.S)
_HASH = re.compile(r"[0-9a-fA-F]{4,}(?![\w~/.-])")


@dataclass(frozen=True, slots=True)
class GitContents:
    folder: str  # where `-C` has moved to
    shows: Shows
    revisions: tuple[str, ...]  # and, where there are no `paths`, words that may be either
    paths: tuple[str, ...]

    @property
    def named(self) -> tuple[str, ...]:
        """The paths to which its output is limited, from the command's own folder. None if it is not limited."""
        paths = self.paths or tuple(filter(_PLAINLY_A_PATH.fullmatch, self.revisions))
        return () if WHOLE_REPOSITORY in paths else tuple(posixpath.join(self.folder, path) for path in paths)

    @property
    def names_a_hash(self) -> bool:
        """A hash may be a file's, whose name the command then does not show."""
        return any(map(_HASH.match, self.revisions))

    @property
    def is_of_the_past(self) -> bool:
        revisions = {word for word in self.revisions if self.paths or not _PLAINLY_A_PATH.fullmatch(word)}
        return self.shows == "commits" or bool(revisions - {"HEAD"} if self.shows == "differences" else revisions)


def contents_shown(
    entry: Entry, given: Set[str], folder: str, revisions: Sequence[str], paths: Sequence[str] | None
) -> GitContents | None:
    """`paths` are the operands after `--`, if that was given."""
    if entry.shows is None:
        return None
    shows = entry.shows
    prints = given & entry.patch_flags or (entry.patch_by_default and not given & entry.summary_flags)
    only_files = entry.takes_objects and revisions and all(":" in word for word in revisions)
    if only_files or not prints:
        if not (entry.takes_objects and revisions):
            return None
        shows = "objects"
    if given & {"--follow", "-L"}:  # it goes on under the file's earlier names
        revisions, paths = [word for word in revisions if not _PLAINLY_A_PATH.fullmatch(word)], []
    return GitContents(folder, shows, tuple(revisions), () if paths is None else tuple(paths or [WHOLE_REPOSITORY]))
