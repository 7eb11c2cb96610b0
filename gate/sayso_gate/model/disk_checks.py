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
    """What a requester that sent `Sayso-Disk-Checks: 1` checks before it claims. If a check fails, it asks a person.

    With or without these, none of `relied_on_paths` and `relied_on_globs` may lead out of the workspace or to a secret.
    The glob `FOLDER/**` stands for all that a search reads.

    - `written`: none of these paths, and no match of a `*` in one, leads to a file that steers an agent or runs code.
    - `git`: no secret file, and none that `ruled` matches, is among those that these Git commands could print.
    - `ruled`: no path that the checks find matches one of these regular expressions, as an absolute path or from the
      workspace. They come from the deny and ask rules, so a requester can read which paths those name.
    - `filters`: for a relied-on glob that stands for a search, which files that search reads.
    - `git_hooks`: neither the repository nor one inside it has a hook that everyday commands run, hooks or settings
      that the agent can edit, or a setting whose program could run the agent's code.
    """

    written: tuple[str, ...] = ()
    git: tuple[GitRead, ...] = ()
    ruled: tuple[str, ...] = ()
    filters: dict[str, FileFilter] = {}
    git_hooks: bool = False
