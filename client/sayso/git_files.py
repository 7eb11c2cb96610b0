"""Asks Git what no look at the disk can tell: the files that a command could print from its store, or would skip."""

# ruff: noqa: PTH118 (a Path would tidy the text)

import os
import subprocess

from sayso.records import Json

_SECONDS = 2
# Nothing here may start a helper program, fetch, or change the index.
_GIT = ("git", "--no-optional-locks", "-c", "core.fsmonitor=false", "-c", "log.showSignature=false")
_ENVIRONMENT = {"LC_ALL": "C", "GIT_NO_LAZY_FETCH": "1"}
_CHANGED = ("status", "--porcelain", "-z", "--untracked-files=no", "--no-renames")
# Only by `.gitignore`, and with regard to case, since every search tool agrees on that much.
_IGNORED = ("-c", "core.ignoreCase=false", "ls-files", "-zoi", "--directory", "--exclude-per-directory=.gitignore")
_EVER_COMMITTED = (
    *("log", "--format=", "--name-only", "-z", "--no-renames", "--no-relative", "--no-follow", "--root"),
    *("--diff-merges=separate", "--diff-filter=AD", "--full-history", "--all", "--reflog"),
)


class Unknown(Exception):
    """Git could not say. The text is the cause."""


def files_shown(read: Json) -> list[str]:
    """The real paths of those files, for one entry of a learned approval's `disk_checks.git`."""
    folder, revisions, paths = read["folder"], read["revisions"], read["paths"]
    try:
        top = _git(folder, "rev-parse", "--show-toplevel").removesuffix("\n")
    except Unknown as why:
        if "not a git repository" in str(why) or not os.path.isdir(folder):  # noqa: PTH112
            return []
        raise
    if not paths:  # With no `--`, Git takes a word for a path if there is such a file.
        paths = [word for word in revisions if set("*?[") & set(word) or os.path.lexists(os.path.join(folder, word))]
        revisions = [word for word in revisions if word not in paths]
    commits = [word.partition(":")[0] for word in revisions]
    if commits and {"blob", "tree"} & set(_git(folder, "cat-file", "--batch-check", lines=commits).split()):
        raise Unknown("it names a file or a folder by its hash")
    names = [word.partition(":")[2] for word in revisions if ":" in word]
    names = [os.path.join(os.path.realpath(folder), name) if name.startswith("./") else name for name in names]
    if (read["shows"], revisions) in (("files", []), ("differences", []), ("differences", ["HEAD"])):
        names += [line[3:] for line in _git(folder, *_CHANGED, "--", *paths).split("\0")]
    elif read["shows"] != "objects":
        names += _git(folder, *_EVER_COMMITTED, *(word.lstrip("^") for word in commits), "--", *paths).split("\0")
    return [os.path.normpath(os.path.join(top, name)) for name in dict.fromkeys(names) if name]


def git_folder(folder: str) -> str:
    """Where the repository around `folder` keeps its settings."""
    return _git(folder, "rev-parse", "--absolute-git-dir").removesuffix("\n")


def hooks_folder(folder: str) -> str:
    """The real path at which Git, started in `folder`, looks for hooks."""
    return os.path.realpath(os.path.join(folder, _git(folder, "rev-parse", "--git-path", "hooks").removesuffix("\n")))


def files_ignored(folder: str) -> set[str]:
    """The untracked files and folders beneath it that are ignored. None, if Git cannot say."""
    try:
        return {os.path.join(folder, name.rstrip("/")) for name in _git(folder, *_IGNORED).split("\0") if name}
    except (Unknown, FileNotFoundError):
        return set()


def _git(folder: str, *words: str, lines: list[str] | None = None) -> str:
    try:
        done = subprocess.run(
            [*_GIT, "-C", folder, *words],
            input=os.fsencode("".join(f"{line}\n" for line in lines or ())),
            capture_output=True,
            env=os.environ | _ENVIRONMENT,
            timeout=_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise Unknown("the history is too long") from None
    if done.returncode:
        raise Unknown(os.fsdecode(done.stderr).partition("\n")[0])
    return os.fsdecode(done.stdout)
