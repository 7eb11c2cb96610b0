"""Checks, on the real disk, the paths that a learned approval relied on. The gate has seen only their text."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase

from sayso.home import home
from sayso.secret_paths import is_secret, is_within

MOST_ENTRIES = 50_000  # folder entries that one check reads; past that, a person is asked

_BENEATH = "/**"
# Shells and locales differ on what `?` and `[…]` match, so both are taken to match anything.
_WILDCARD = re.compile(r"\[.*\]|[*?]", re.DOTALL)
_ESCAPED = re.compile(r"\[([*?[])\]")  # as `glob.escape` writes a literal one
# Git's own store, and installed packages, which are full of public certificates and of modules named `token`.
_NOT_SEARCHED = frozenset({".git", "node_modules", "site-packages", "dist-packages"})
_LOGIN = re.compile(rb"https?://[^/\s]*@|extraheader", re.IGNORECASE)
_LONGEST_SHOWN = 200


def find_path_problem(workspace: str, paths: Iterable[str], globs: Iterable[str]) -> str | None:
    """Why a person should look after all, or None. `FOLDER/**` stands for the contents of all that is beneath it."""
    try:
        disk = _Disk(workspace)
        for path in paths:
            disk.check_path(path)
        for glob in globs:
            disk.check_glob(glob)
    except _PathProblem as problem:
        return os.fsencode(str(problem)).decode(errors="replace")  # A file's name need not be text.
    except (OSError, ValueError) as error:
        return f"its paths could not be checked ({type(error).__name__})"
    return None


def all_beneath(workspace: str, path: str) -> str:
    """The glob for a file, or for a folder with all that it holds."""
    return re.sub(r"[*?[]", r"[\g<0>]", os.path.join(workspace, path)) + _BENEATH  # noqa: PTH118


class _PathProblem(Exception):
    """The text names the path and the cause."""


class _Disk:
    def __init__(self, workspace: str) -> None:
        self._workspace = workspace.rstrip("/")
        self._root = _real(workspace)
        self._gate_files = os.path.realpath(home())
        self._entries_left = MOST_ENTRIES
        holds_home = is_within(os.path.realpath(os.path.expanduser("~")), self._root)  # noqa: PTH111
        if self._root != os.path.normpath(workspace) and (holds_home or is_secret(self._root, dot_names=False)):
            raise _PathProblem(f"the workspace is a link to {self._shown(self._root)}")

    def check_path(self, path: str) -> str:
        """Return where it really leads."""
        real = _real(path)
        if not is_within(real, self._root):
            raise _PathProblem(f"{self._shown(path)} leads out of the workspace, to {self._shown(real)}")
        if is_within(real, self._gate_files):
            raise _PathProblem(f"{self._shown(path)} leads to the gate's own files")
        if is_secret(real[len(self._root) :]):
            through = "" if self._shown(path) == self._shown(real) else f" leads to {self._shown(real)}, which"
            raise _PathProblem(f"{self._shown(path)}{through} is hidden or may hold secrets")
        return real

    def check_glob(self, glob: str) -> None:
        for match in self._matches(glob.removesuffix(_BENEATH)):
            real = self.check_path(match)
            if glob.endswith(_BENEATH):
                self._check_beneath(real)

    def _matches(self, glob: str) -> list[str]:
        found = [""]
        for step in filter(None, glob.split("/")):
            if step == "**":  # In some shells, any number of folders; in the others, `*`.
                found = self._with_subfolders(found)
                found = list(dict.fromkeys([*found, *self._step(found, "*")]))
            else:
                found = self._step(found, step)
        return found

    def _with_subfolders(self, tops: list[str]) -> list[str]:
        folders = list(tops)
        for folder in folders:  # The list grows as it is read.
            inner = (entry for entry in self._entries(folder or "/") if not entry.name.startswith("."))
            folders += [entry.path for entry in inner if entry.is_dir(follow_symlinks=False)]
        return folders

    def _step(self, folders: list[str], step: str) -> list[str]:
        return [f"{folder}/{name}" for folder in folders for name in self._names(folder or "/", step)]

    def _names(self, folder: str, step: str) -> Iterator[str]:
        if not set("*?[") & set(_ESCAPED.sub("", step)):
            yield _ESCAPED.sub(r"\1", step)
            return
        pattern = _WILDCARD.sub("*", step)
        for entry in self._entries(folder):
            if fnmatchcase(entry.name, pattern) and (step.startswith(".") or not entry.name.startswith(".")):
                if entry.name.startswith("-"):
                    raise _PathProblem(
                        f"a wildcard matches {self._shown(entry.path)}, which could be read as an option"
                    )
                yield entry.name

    def _check_beneath(self, top: str) -> None:
        """A recursive search follows no link, but `diff` follows those that lie directly in a folder."""
        folders = [top]
        while folders:
            for entry in self._entries(folders.pop()):
                if entry.name == ".git" and _holds_a_login(f"{entry.path}/config"):
                    raise _PathProblem(f"it would also read {self._shown(entry.path)}/config, which holds a login")
                if entry.name in _NOT_SEARCHED or entry.is_symlink():
                    continue
                if entry.path == self._gate_files or is_secret(entry.name, dot_names=False):
                    raise _PathProblem(f"it would also read {self._shown(entry.path)}, which may hold secrets")
                if entry.is_dir():
                    folders.append(entry.path)
        for entry in self._entries(top):
            if entry.is_symlink() and not entry.is_dir():
                self.check_path(entry.path)

    def _entries(self, folder: str) -> list[os.DirEntry[str]]:
        entries = []
        try:
            with os.scandir(folder) as listing:
                for entry in listing:
                    self._entries_left -= 1
                    if self._entries_left < 0:
                        raise _PathProblem(f"it reaches more than {MOST_ENTRIES:,} files, too many to check")
                    entries.append(entry)
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            return []  # The action cannot list it either.
        return sorted(entries, key=lambda entry: entry.name)

    def _shown(self, path: str) -> str:
        return path.removeprefix(f"{self._workspace}/").removeprefix(f"{self._root}/")[:_LONGEST_SHOWN]


def _holds_a_login(git_config: str) -> bool:
    with suppress(FileNotFoundError, NotADirectoryError), open(git_config, "rb") as file:  # noqa: PTH123
        return _LOGIN.search(file.read()) is not None
    return False


def _real(path: str) -> str:
    """A path may be yet to be made. Any other failure must rise: it would leave a link unresolved."""
    try:
        return os.path.realpath(path, strict=True)
    except (FileNotFoundError, NotADirectoryError):
        return os.path.realpath(path)
