"""Asks Git what no look at the disk can tell: the files that a command could print or skip, and a repository's parts.

This runs outside the agent's sandbox, on repositories that the agent may have made. So nothing here may start a helper
program, fetch, or change the index.
"""

# ruff: noqa: PTH118 (a Path would tidy the text)

import os
import re
import subprocess

from sayso.git_settings import Setting, Untrusted, parse_settings, require_protected
from sayso.records import Json
from sayso.secret_paths import is_within

_SECONDS = 2
_GIT = ("git", "--no-optional-locks", "-c", "core.fsmonitor=false", "-c", "log.showSignature=false")
_ENVIRONMENT = {"LC_ALL": "C", "GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none", "SAYSO_EMPTY": ""}
_CHANGED = ("status", "--porcelain", "-z", "--untracked-files=no", "--no-renames", "--ignore-submodules=dirty")
_STAGED = ("diff", "--cached", "--name-only", "-z", "--no-renames", "--no-relative")
# Only by `.gitignore`, and with regard to case, since every search tool agrees on that much.
_IGNORED = ("-c", "core.ignoreCase=false", "ls-files", "-zoi", "--directory", "--exclude-per-directory=.gitignore")
_EVER_COMMITTED = (
    *("log", "--format=", "--name-only", "-z", "--no-renames", "--no-relative", "--no-follow", "--root"),
    *("--diff-merges=separate", "--diff-filter=AD", "--full-history", "--all", "--reflog"),
)
_SUBMODULE = re.compile(r"\x00160000 [^\t]*\t([^\x00]*)")  # an entry of the index, by its mode


class Unknown(Exception):
    """Git could not say. The text is the cause."""


def files_shown(read: Json, workspace: str) -> list[str]:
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
    if _git(folder, "config", "--default=", "diff.submodule") == "diff\n" and submodules(folder):
        raise Unknown("diff.submodule makes it print the files of submodules")
    names = [word.partition(":")[2] for word in revisions if ":" in word]
    names = [os.path.join(os.path.realpath(folder), name) if name.startswith("./") else name for name in names]
    if (read["shows"], revisions) in (("files", []), ("differences", []), ("differences", ["HEAD"])):
        names += _uncommitted(folder, top, paths, workspace)
    elif read["shows"] != "objects":
        names += _git(folder, *_EVER_COMMITTED, *(word.lstrip("^") for word in commits), "--", *paths).split("\0")
    return [os.path.normpath(os.path.join(top, name)) for name in dict.fromkeys(names) if name]


def protected_settings(folder: str, workspace: str) -> tuple[str, list[Setting]]:
    """The Git folder of the repository around `folder`, and its settings. `Untrusted` if the agent can edit them."""
    own = _git_folder(workspace)
    found = own if folder == workspace else _git_folder(folder)
    if not is_within(found, own):
        raise Untrusted(f"{os.path.relpath(folder, workspace)} is another repository, whose settings can run code")
    listing = _git(folder, f"--git-dir={found}", "config", "--list", "-z", "--show-scope", "--show-origin")
    settings = parse_settings(listing)
    require_protected(found, settings, workspace)
    return found, settings


def submodules(folder: str) -> list[str]:
    """The real paths of those that are checked out, in the whole repository around `folder`."""
    return _checkouts(folder, _SUBMODULE.findall("\0" + _git(folder, "ls-files", "-z", "--stage", "--", ":/")))


def untracked_repositories(folder: str) -> list[str]:
    """The real paths of those that `git add` would make submodules."""
    names = _git(folder, "ls-files", "-zo", "--exclude-standard", "--", ":/").split("\0")
    return _checkouts(folder, [name for name in names if name.endswith("/")])


def hooks_folder(folder: str) -> str:
    """The real path at which Git, started in `folder`, looks for hooks."""
    return os.path.realpath(os.path.join(folder, _git(folder, "rev-parse", "--git-path", "hooks").removesuffix("\n")))


def files_ignored(folder: str) -> set[str]:
    """The untracked files and folders beneath it that are ignored. None, if Git cannot say."""
    try:
        return {os.path.join(folder, name.rstrip("/")) for name in _git(folder, *_IGNORED).split("\0") if name}
    except (Unknown, FileNotFoundError):
        return set()


def _uncommitted(folder: str, top: str, paths: list[str], workspace: str) -> list[str]:
    """To compare a file, Git runs its filter, so all filters are switched off.

    An agent that can edit the settings could add one meanwhile. Then nothing is compared: any tracked file may differ.
    """
    try:
        git_folder, settings = protected_settings(folder, workspace)
    except (Unknown, Untrusted):
        tracked = _git(folder, "ls-files", "-z", "--full-name", "--", *(paths or [":/"]))
        return (tracked + _git(folder, *_STAGED, "--", *paths)).split("\0")
    unfiltered = (
        f"--config-env={setting.key}=SAYSO_EMPTY" for setting in settings if setting.key.startswith("filter.")
    )
    status = _git(folder, f"--git-dir={git_folder}", f"--work-tree={top}", *unfiltered, *_CHANGED, "--", *paths)
    return [line[3:] for line in status.split("\0")]


def _checkouts(folder: str, names: list[str]) -> list[str]:
    paths = (os.path.realpath(os.path.join(folder, name)) for name in names)
    return [path for path in paths if os.path.lexists(os.path.join(path, ".git"))]


def _git_folder(folder: str) -> str:
    return _git(folder, "rev-parse", "--absolute-git-dir").removesuffix("\n")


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
