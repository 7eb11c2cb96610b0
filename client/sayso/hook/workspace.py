"""Finds the folder that bounds an agent's paths, and the repository whose record its worktrees share."""

import os
from collections.abc import Iterator
from contextlib import suppress
from os.path import basename, dirname, expanduser, isfile, join, normpath, realpath, relpath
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
    visited = checkout_around(normpath(place if isinstance(place, str) else event["cwd"]))
    ours, theirs = started.repository or started.folder, visited and (visited.repository or visited.folder)
    if visited and ours and theirs and realpath(ours) == realpath(theirs):
        return Workspace(visited.folder, None if visited.folder == ours else ours)
    return started


def checkout_around(path: str) -> Workspace | None:
    """The nearest real checkout. A home folder under Git holds settings, and is no project."""
    for folder in _upwards(path):
        with suppress(OSError, ValueError):
            store = _store_of(folder)
            if isfile(join(store, "HEAD")) and folder != normpath(expanduser("~")):
                return Workspace(folder, _main_checkout(folder, store))
    return None


def _upwards(path: str) -> Iterator[str]:
    """The path and each folder above it. A `..` stays, since it may follow a link."""
    root = "/" if path.startswith("/") else ""
    steps = [step for step in path.split("/") if step not in ("", ".")]
    return (root + "/".join(steps[:depth]) or "." for depth in range(len(steps), -1, -1))


def _started_in(host: str, event: Json) -> Workspace:
    if host in _PROJECT_VARIABLES and (project := os.environ.get(_PROJECT_VARIABLES[host])):
        root, main = checkout_around(project) or Workspace(None)
        return Workspace(project, normpath(join(main, relpath(project, root))) if root and main else None)
    # Codex's `cwd` is wherever the model chose to run the command, so by itself it makes no folder a workspace.
    start = folder_of(event) if host == "codex" else event["cwd"]
    return checkout_around(start or event["cwd"]) or Workspace(start)


def _store_of(folder: str) -> str:
    """`.git` is the store itself or, in a worktree or a submodule, a file that names it."""
    git = join(folder, ".git")
    return _path_in(git, folder) if isfile(git) else git


def _main_checkout(folder: str, store: str) -> str | None:
    """Anyone can write a `.git` file, so it counts only if the repository names this folder as its worktree too."""
    back_link, shared = join(store, "gitdir"), dirname(dirname(store))
    if basename(dirname(store)) != "worktrees" or not isfile(back_link) or not isfile(join(shared, "HEAD")):
        return None
    if dirname(_path_in(back_link, store)) != realpath(folder):
        return None
    return dirname(shared) if basename(shared) == ".git" else shared  # A bare repository has no checkout of its own.


def _path_in(file: str, start: str) -> str:
    with open(file, "rb") as link:
        text = os.fsdecode(link.readline(_LONGEST_LINK)).removeprefix("gitdir:").strip()
    return realpath(join(start, text))
