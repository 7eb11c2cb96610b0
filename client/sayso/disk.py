"""Checks, on the real disk, the paths that a learned approval relied on. The gate has seen only their text.

A person is asked after all in these cases:

    - A path, or a wildcard's match, leads out of the workspace, or to a secret, a hidden path or the gate's files.
    - A wildcard matches a name that starts with `-`. `?` and `[...]` are taken to match anything.
    - A recursive search would open a secret, or a hidden file of no well-known kind. Links, `.git` and folders of
      installed packages are not looked into, and the search's own filter counts (see `search`).
    - A file has a hard link that is outside the workspace or has a secret's name.
    - A write leads to a file that steers an agent or runs code.
    - A Git command could print a secret file, or Git takes over 2 s to say. In a repository whose settings the agent
      can edit, every tracked file counts as changed.
    - A Git command that leaves the agent's sandbox could run a hook or the agent's code (see `git_settings`), in the
      repository or in one inside it.
    - A rule on paths may cover a path that the gate has not seen.
    - A path cannot be resolved, or checking takes more than 50,000 folder entries.
"""

import os
import re
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase

from sayso.home import home_folder
from sayso.records import Json
from sayso.secret_paths import is_secret, is_secret_file, is_secret_to_read, is_steering, is_within, within_worktree

MOST_ENTRIES = 50_000  # folder entries that one check reads; past that, a person is asked

_BENEATH = "/**"
# Shells and locales differ on what `?` and `[…]` match, so both are taken to match anything.
_WILDCARD = r"(?s)\[.*\]|[*?]"
_ESCAPED = r"\[([*?[])\]"  # as `glob.escape` writes a literal one
# Git's own store, and installed packages, which are full of public certificates and of modules named `token`.
_NOT_SEARCHED = frozenset({".git", "node_modules", "site-packages", "dist-packages"})
_LOGIN = rb"(?i)https?://[^/\s]*@|extraheader"
_LONGEST_SHOWN = 200
# What staging, stashing, fetching or a new branch can start.
_EVERYDAY_HOOKS = ("post-index-change", "post-checkout", "reference-transaction", "pre-auto-gc")


def find_path_problem(
    workspace: str, paths: Iterable[str], globs: Iterable[str], checks: Json | None = None
) -> str | None:
    """Why a person should look after all, or None. `FOLDER/**` stands for the contents of all that is beneath it.

    `checks` are the approval's `disk_checks`.
    """
    checks = checks or {}
    try:
        disk = _Disk(workspace, checks.get("ruled", ()))
        for path in paths:
            real = disk.check_path(path, is_named=True)
            if checks.get("git_hooks") and os.path.isdir(real):  # noqa: PTH112
                disk.check_git_hooks(real)
        for path in checks.get("written", ()):
            disk.check_written(path)
        for read in checks.get("git", ()):
            disk.check_git(read)
        for glob in globs:
            disk.check_glob(glob, checks.get("filters", {}).get(glob, {}))
    except _PathProblem as problem:
        return os.fsencode(str(problem)).decode(errors="replace")  # A file's name need not be text.
    except (OSError, ValueError, re.error) as error:
        return f"its paths could not be checked ({type(error).__name__})"
    return None


def all_beneath(workspace: str, path: str) -> str:
    """The glob for a file, or for a folder with all that it holds."""
    return re.sub(r"[*?[]", r"[\g<0>]", os.path.join(workspace, path)) + _BENEATH  # noqa: PTH118


class _PathProblem(Exception):
    """The text names the path and the cause."""


class _Disk:
    def __init__(self, workspace: str, ruled: Iterable[str]) -> None:
        self._workspace = workspace.rstrip("/")
        self._root = _real(workspace)
        self._gate_files = os.path.realpath(home_folder())
        self._entries_left = MOST_ENTRIES
        self._ruled = [re.compile(pattern, re.ASCII) for pattern in ruled]
        self._names_by_inode: dict[int, list[str]] | None = None
        self._repositories_entered: set[str] = set()
        holds_home = is_within(os.path.realpath(os.path.expanduser("~")), self._root)  # noqa: PTH111
        if self._root != os.path.normpath(workspace) and (holds_home or is_secret(self._root, dot_names=False)):
            raise _PathProblem(f"the workspace is a link to {self._shown(self._root)}")

    def check_path(self, path: str, *, is_named: bool = False) -> str:
        """Return where it really leads. The gate has held the text of a named path against its rules."""
        real = _real(path)
        if not is_within(real, self._root):
            raise _PathProblem(f"{self._shown(path)} leads out of the workspace, to {self._shown(real)}")
        if is_within(real, self._gate_files):
            raise _PathProblem(f"{self._shown(path)} leads to the gate's own files")
        # The gate lets a hidden name pass only for a read. Behind a link, it has not seen the name.
        is_as_named = self._as_named(real) == os.path.normpath(path)
        if (is_secret_to_read if is_as_named else is_secret)(self._inside(real)):
            through = "" if self._shown(path) == self._shown(real) else f" leads to {self._shown(real)}, which"
            raise _PathProblem(f"{self._shown(path)}{through} is hidden or may hold secrets")
        if not is_named:
            self._check_rules(os.path.normpath(path))
        if not (is_named and is_as_named):
            self._check_rules(real)
        self._check_hard_links(real)
        return real

    def check_written(self, path: str) -> None:
        """With a `*`, it also stands for all that it matches."""
        # A project often keeps one set of instructions under several names.
        links = [entry.path for entry in self._entries(self._root) if entry.is_symlink() and is_steering(entry.name)]
        for real in map(_real, [path, *(self._matches(path) if "*" in path else ())]):
            for name in (real, *self._other_names(real), *(link for link in links if os.path.realpath(link) == real)):
                if is_steering(name[len(self._root) :]):
                    raise _PathProblem(f"it would change {self._shown(name)}, which steers an agent or runs code")

    def check_git(self, read: Json) -> None:
        from sayso.git_files import Unknown, files_shown  # Few calls need it, and `subprocess` is slow to import.

        try:
            files = files_shown(read, self._root)
        except Unknown as why:
            raise _PathProblem(f"what Git would print could not be checked: {str(why)[:_LONGEST_SHOWN]}") from None
        for file in files:
            if not is_within(file, self._root):
                raise _PathProblem(f"Git could print {self._shown(file)}, which is outside the workspace")
            if is_secret_file(file[len(self._root) :]):
                raise _PathProblem(f"Git could print {self._shown(file)}, which may hold secrets")
            self._check_rules(file)

    def check_git_hooks(self, folder: str) -> None:
        from sayso.git_files import Unknown, hooks_folder, protected_settings, submodules, untracked_repositories
        from sayso.git_settings import Untrusted, agent_can_edit, require_no_program

        try:
            git_folder, settings = protected_settings(folder, self._root)
            require_no_program(settings)
            if agent_can_edit(hooks := hooks_folder(folder), self._root):
                raise _PathProblem(f"Git runs the hooks in {self._shown(hooks)}, which the agent can edit")
            for entry in self._entries(hooks):
                if entry.name in _EVERYDAY_HOOKS:
                    raise _PathProblem(f"Git may run the hook {self._shown(entry.path)}")
            if git_folder not in self._repositories_entered:
                self._repositories_entered.add(git_folder)
                for inner in (*submodules(folder), *untracked_repositories(folder)):  # Even `git status` enters them.
                    self.check_git_hooks(inner)
        except Unknown as why:
            raise _PathProblem(f"Git's hooks could not be checked: {str(why)[:_LONGEST_SHOWN]}") from None
        except Untrusted as why:
            raise _PathProblem(str(why)[:_LONGEST_SHOWN]) from None

    def check_glob(self, glob: str, file_filter: Json) -> None:
        for match in self._matches(glob.removesuffix(_BENEATH)):
            real = self.check_path(match)
            if glob.endswith(_BENEATH):
                self._check_beneath(real, file_filter)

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
        if not set("*?[") & set(re.sub(_ESCAPED, "", step)):
            yield re.sub(_ESCAPED, r"\1", step)
            return
        pattern = re.sub(_WILDCARD, "*", step)
        for entry in self._entries(folder):
            if fnmatchcase(entry.name, pattern) and (step.startswith(".") or not entry.name.startswith(".")):
                if entry.name.startswith("-"):
                    raise _PathProblem(
                        f"a wildcard matches {self._shown(entry.path)}, which could be read as an option"
                    )
                yield entry.name

    def _check_beneath(self, top: str, file_filter: Json) -> None:
        """A recursive search follows no link, but `diff` follows those that lie directly in a folder."""
        from sayso.search import Search  # Few calls need it, and `pathlib` is slow to import.

        search, folders = Search(top, file_filter), [top]
        while folders:
            folder = folders.pop()
            entries = self._entries(folder)
            search.enter(folder, {entry.name for entry in entries})
            for entry in filter(search.reaches, entries):
                if entry.name == ".git" and search.takes("config") and _holds_a_login(f"{entry.path}/config"):
                    raise _PathProblem(f"it could also read {self._shown(entry.path)}/config, which holds a login")
                if entry.name in _NOT_SEARCHED or entry.is_symlink():
                    continue
                is_folder = entry.is_dir()
                if entry.path == self._gate_files or (not is_folder and is_secret_file(self._inside(entry.path))):
                    raise _PathProblem(f"it could also read {self._shown(entry.path)}, which may hold secrets")
                if is_folder:
                    folders.append(entry.path)
                else:
                    self._check_rules(entry.path)
                    self._check_hard_links(entry.path)
        for entry in filter(search.reaches, self._entries(top)):
            if entry.is_symlink() and not entry.is_dir():
                self.check_path(entry.path)

    def _inside(self, real: str) -> str:
        return within_worktree(real[len(self._root) :])

    def _check_rules(self, path: str) -> None:
        named = self._as_named(path)
        forms = {path, named, named.removeprefix(f"{self._workspace}/")}
        if any(rule.search(form) for rule in self._ruled for form in forms):
            raise _PathProblem(f"it reaches {self._shown(path)}, which a rule may cover")

    def _as_named(self, real: str) -> str:
        """Rules know the workspace by the name that it was given, which may be a link."""
        return os.path.normpath(self._workspace) + real[len(self._root) :] if is_within(real, self._root) else real

    def _check_hard_links(self, real: str) -> None:
        for name in self._other_names(real):
            if is_secret_file(name[len(self._root) :]) or is_within(name, self._gate_files):
                raise _PathProblem(f"{self._shown(real)} is also {self._shown(name)}, which may hold secrets")
            self._check_rules(name)

    def _other_names(self, real: str) -> list[str]:
        """A file's hard links. Package managers link what they install to a store of their own, which is no problem."""
        try:
            status = os.lstat(real)
        except (FileNotFoundError, NotADirectoryError):
            return []
        if status.st_nlink < 2 or not stat.S_ISREG(status.st_mode):
            return []
        others = [name for name in self._files_by_inode().get(status.st_ino, ()) if name != real]
        if len(others) + 1 < status.st_nlink and _NOT_SEARCHED.isdisjoint(real[len(self._root) :].split("/")):
            raise _PathProblem(f"{self._shown(real)} has a hard link outside the workspace's own files")
        return others

    def _files_by_inode(self) -> dict[int, list[str]]:
        if self._names_by_inode is None:
            self._names_by_inode, folders = {}, [self._root]
            while folders:
                for entry in self._entries(folders.pop()):
                    if not entry.is_dir(follow_symlinks=False):
                        self._names_by_inode.setdefault(entry.inode(), []).append(entry.path)
                    elif entry.name not in _NOT_SEARCHED:
                        folders.append(entry.path)
        return self._names_by_inode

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
        return re.search(_LOGIN, file.read()) is not None
    return False


def _real(path: str) -> str:
    """A path may be yet to be made. Any other failure must rise: it would leave a link unresolved."""
    try:
        return os.path.realpath(path, strict=True)
    except (FileNotFoundError, NotADirectoryError):
        return os.path.realpath(path)
