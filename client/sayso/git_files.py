"""Asks Git what no look at the disk can tell: the files that a command could print or skip, and what it could run.

This runs outside the agent's sandbox, on repositories that the agent may have made. So nothing here may start a program
that a repository names, fetch, or change the index. A sandbox is trusted to protect only the workspace's own `.git`.
"""

# ruff: noqa: PTH118 (a Path would tidy the text)

import os
import re
import subprocess

from sayso.records import Json
from sayso.secret_paths import is_within

_SECONDS = 2
_GIT = ("git", "--no-optional-locks", "-c", "core.fsmonitor=false", "-c", "log.showSignature=false")
_ENVIRONMENT = {"LC_ALL": "C", "GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none"}
_CHANGED = ("status", "--porcelain", "-z", "--untracked-files=no", "--no-renames", "--ignore-submodules=dirty")
_STAGED = ("diff", "--cached", "--name-only", "-z", "--no-renames", "--no-relative")
# Only by `.gitignore`, and with regard to case, since every search tool agrees on that much.
_IGNORED = ("-c", "core.ignoreCase=false", "ls-files", "-zoi", "--directory", "--exclude-per-directory=.gitignore")
_EVER_COMMITTED = (
    *("log", "--format=", "--name-only", "-z", "--no-renames", "--no-relative", "--no-follow", "--root"),
    *("--diff-merges=separate", "--diff-filter=AD", "--full-history", "--all", "--reflog"),
)
_NAMES_A_PROGRAM = re.compile(
    r"""core\.(alternaterefscommand|askpass|fsmonitor|gitproxy|pager|sshcommand) | credential(\..*)?\.helper
    | diff\.external | (diff|hook|trailer)\..*\.(cmd|command|textconv) | filter\..*\.(clean|process|smudge)
    | gc\.recentobjectshook | gpg(\..*)?\.program | merge\..*\.driver | pager\..* | protocol(\.ext)?\.allow
    | remote\..*\.(uploadpack|vcs)""",
    re.X,
)
_NO_PROGRAM = ("", "true", "false")
_SUBMODULE = re.compile(r"\x00160000 [^\t]*\t([^\x00]*)")  # an entry of the index, by its mode


class Unknown(Exception):
    """Git could not say. The text is the cause."""


class Untrusted(Exception):
    """A repository's settings could make Git run the agent's code. The text says why."""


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
    names = [word.partition(":")[2] for word in revisions if ":" in word]
    names = [os.path.join(os.path.realpath(folder), name) if name.startswith("./") else name for name in names]
    if (read["shows"], revisions) in (("files", []), ("differences", []), ("differences", ["HEAD"])):
        names += _uncommitted(folder, top, paths, workspace)
    elif read["shows"] != "objects":
        names += _git(folder, *_EVER_COMMITTED, *(word.lstrip("^") for word in commits), "--", *paths).split("\0")
    return [os.path.normpath(os.path.join(top, name)) for name in dict.fromkeys(names) if name]


def trusted_git_folder(folder: str, workspace: str) -> str:
    """Where the repository around `folder` keeps its settings. Raises `Untrusted` unless they are harmless."""
    own = _git_folder(workspace)
    found = own if folder == workspace else _git_folder(folder)
    if not is_within(found, own):
        raise Untrusted(f"{os.path.relpath(folder, workspace)} is another repository, whose settings can run code")
    fields = _git(folder, f"--git-dir={found}", "config", "--list", "-z", "--show-scope", "--show-origin").split("\0")
    origins = {origin.removeprefix("file:") for origin in fields[1::3] if origin.startswith("file:")}
    for path in (os.path.join(found, "config"), *sorted(origins)):
        if agent_can_edit(real := os.path.realpath(path), workspace):
            raise Untrusted(f"Git takes settings from {os.path.relpath(real, workspace)}, which the agent can edit")
    for scope, setting in zip(fields[:-1:3], fields[2::3], strict=True):
        key, _, value = setting.partition("\n")
        if scope in ("local", "worktree") and _NAMES_A_PROGRAM.fullmatch(key) and value not in _NO_PROGRAM:
            shown = re.sub(r"\..*\.", ".*.", key)  # its middle may be a URL with a login
            raise Untrusted(f"the repository sets {shown}, so Git may run a program that the agent can edit")
    return found


def agent_can_edit(real: str, workspace: str) -> bool:
    """A sandbox keeps the agent out of the workspace's own `.git`, but not out of `.husky`."""
    return is_within(real, workspace) and not is_within(real, f"{workspace}/.git")


def submodules(folder: str) -> list[str]:
    """The real paths of those that are checked out, in the whole repository around `folder`."""
    names = _SUBMODULE.findall("\0" + _git(folder, "ls-files", "-z", "--stage", "--", ":/"))
    paths = (os.path.realpath(os.path.join(folder, name)) for name in names)
    return [path for path in paths if os.path.lexists(os.path.join(path, ".git"))]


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
    """To compare a file, Git runs its filter. Where that could be the agent's code, any tracked file may differ."""
    try:
        repository = f"--git-dir={trusted_git_folder(folder, workspace)}", f"--work-tree={top}"
    except (Unknown, Untrusted):
        tracked = _git(folder, "ls-files", "-z", "--full-name", "--", *(paths or [":/"]))
        return (tracked + _git(folder, *_STAGED, "--", *paths)).split("\0")
    return [line[3:] for line in _git(folder, *repository, *_CHANGED, "--", *paths).split("\0")]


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
