"""What a learned approval leaves for the requester to check on its disk, besides where its paths lead."""

from typing import Literal

from msgspec import Struct

# Of Git's store: what commits changed, what differs between two states, all files of one, or only the objects named.
Shows = Literal["commits", "differences", "files", "objects"]


class GitRead(Struct, frozen=True):
    folder: str
    shows: Shows
    revisions: tuple[str, ...]  # and, where there are no `paths`, words that may be either
    paths: tuple[str, ...]


class FileFilter(Struct, frozen=True):
    """Which of the files beneath a folder a search reads. By default, all."""

    names: tuple[str, ...] = ()  # globs in lower case; if there are any, it reads what they match, ignored or not
    skips_ignored: bool = False


class DiskChecks(Struct, frozen=True):
    written: tuple[str, ...] = ()  # must not lead to a file that steers an agent or runs code
    git: tuple[GitRead, ...] = ()  # must print no secret file
    ruled: tuple[str, ...] = ()  # regular expressions, which no path that the gate has not seen may match
    filters: dict[str, FileFilter] = {}  # for those of the relied-on globs that stand for a search with a filter
    git_hooks: bool = False  # Git must have no hook to run, in any relied-on folder
