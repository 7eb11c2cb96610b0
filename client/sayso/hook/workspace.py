"""Finds the folder that bounds an agent's paths, and the repository whose record its worktrees share."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from sayso.hook.transcript import folder_of
from sayso.records import Json

_PROJECT_VARIABLES = {"claude-code": "CLAUDE_PROJECT_DIR", "gemini": "GEMINI_PROJECT_DIR"}
_LONGEST_LINK = 4096


class Workspace(NamedTuple):
    folder: str | None
    repository: str | None = None  # if the folder is in a linked worktree: the same folder of the main checkout


def workspace_of(host: str, event: Json, args: Json) -> Workspace:
    """Where the agent was started or, if the call acts in another worktree of that repository, that worktree."""
    started = _started_in(host, event)
    place = args.get("path") or args.get("cwd")
    visited = checkout_around(os.path.normpath(place if isinstance(place, str) else event["cwd"]))
    ours, theirs = started.repository or started.folder, visited and (visited.repository or visited.folder)
    if visited and ours and theirs and os.path.realpath(ours) == os.path.realpath(theirs):
        return Workspace(visited.folder, None if visited.folder == ours else ours)
    return started


def checkout_around(path: str) -> Workspace | None:
    """The nearest real checkout. A home folder under Git holds settings, and is no project."""
    for folder in (Path(path), *Path(path).parents):
        with suppress(OSError, ValueError):
            store = _store_of(folder)
            if (store / "HEAD").is_file() and folder != Path.home():
                return Workspace(str(folder), _main_checkout(folder, store))
    return None


def _started_in(host: str, event: Json) -> Workspace:
    if host in _PROJECT_VARIABLES and (project := os.environ.get(_PROJECT_VARIABLES[host])):
        root, main = checkout_around(project) or Workspace(None)
        return Workspace(project, str(main / Path(project).relative_to(root)) if root and main else None)
    # Codex's `cwd` is wherever the model chose to run the command, so by itself it makes no folder a workspace.
    start = folder_of(event) if host == "codex" else event["cwd"]
    return checkout_around(start or event["cwd"]) or Workspace(start)


def _store_of(folder: Path) -> Path:
    """`.git` is the store itself or, in a worktree or a submodule, a file that names it."""
    git = folder / ".git"
    return _path_in(git, folder) if git.is_file() else git


def _main_checkout(folder: Path, store: Path) -> str | None:
    """Anyone can write a `.git` file, so it counts only if the repository names this folder as its worktree too."""
    back_link, shared = store / "gitdir", store.parent.parent
    if store.parent.name != "worktrees" or not back_link.is_file() or not (shared / "HEAD").is_file():
        return None
    if _path_in(back_link, store).parent != folder.resolve():
        return None
    return str(shared.parent if shared.name == ".git" else shared)  # A bare repository has no checkout of its own.


def _path_in(file: Path, start: Path) -> Path:
    with file.open("rb") as link:
        text = os.fsdecode(link.readline(_LONGEST_LINK)).removeprefix("gitdir:").strip()
    return Path(os.path.realpath(start / text))
