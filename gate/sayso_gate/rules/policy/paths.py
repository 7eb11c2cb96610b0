"""Paths, judged by their text alone: the gate cannot see the requester's disk."""

import posixpath
import re
from functools import lru_cache
from urllib.parse import unquote

from sayso.secret_paths import (
    WORKTREES,
    is_secret,
    is_secret_to_read,
    is_steering,
    is_within,
    names_gate_files,
    within_worktree,
)
from sayso_gate.model.action import Action

_NEVER_A_WORKSPACE = re.compile(
    r"""/(?:
        (?:bin|boot|dev|etc|lib\w*|proc|root/\.[^/]*|run|sbin|sys|System|Library|private/etc)(?:/.*)?
      | usr(?!/src/.)(?:/.*)? | var/(?:lib|log|run|spool|mail|backups|cache)(?:/.*)?
      | (?:var/|mnt/\w/)?(?:home|Users)(?:/[^/]+(?:/\.[^/]*)?)?
      | root | var | opt | srv | mnt(?:/\w)? | media | tmp | var/tmp | private(?:/var|/tmp)? | Volumes | Applications
    )?""",
    re.X | re.I,
)
_NOT_LITERAL = re.compile(r"\A(?:~|[A-Za-z][A-Za-z0-9+.-]*:[/\\]|file:)|\A\s|\s\Z|[\\$\x00-\x1f]|%2[EeFf]")
_IN_WORKTREE = re.compile(WORKTREES + "/[^/]+")
# Routers that go by file names write a parameter as `posts.$slug.tsx` or `$id/route.tsx`. A variable is in capitals.
_ROUTE_FILE = re.compile(r"(?!\$\w+/|.*\.\.)(?:[^$:]|\$(?=[a-z.]))*\.(?:[jt]sx?|mdx)")
_USUAL_LENGTH = 512


def resolve(path: str, folder: str | None) -> str:
    """Without its `.` and `..` steps, and absolute if `folder` is."""
    joined = path if path.startswith("~") else posixpath.join(folder or "", path)
    return posixpath.normpath("/" + joined.lstrip("/") if joined.startswith("//") else joined)


def spellings(path: str) -> set[str]:
    """The path, and what a host may make of it: Gemini CLI drops a leading `@` and decodes `%` escapes."""
    return {path, re.sub(r"(?<![^/])@", "", unquote(path))} if "@" in path or "%" in path else {path}


def usable_workspace(workspace: str | None) -> str | None:
    """The workspace in its normal form, unless it is so wide that being inside it says nothing."""
    if not workspace:
        return None
    folder = (_usual_workspace if len(workspace) <= _USUAL_LENGTH else _by_its_text)(workspace)
    return None if folder is None or names_gate_files(folder) else folder


def _by_its_text(workspace: str) -> str | None:
    if not workspace.startswith("/") or _NOT_LITERAL.search(workspace):
        return None
    folder = resolve(workspace, None)
    return None if _NEVER_A_WORKSPACE.fullmatch(folder) or is_secret(folder, dot_names=False) else folder


_usual_workspace = lru_cache(maxsize=256)(_by_its_text)  # every path of every call asks about one of a few


def project_of(action: Action) -> str | None:
    """The folder under which records and grants are kept: one for a repository and all its worktrees."""
    workspace = usable_workspace(action.workspace)
    if workspace is None:
        return action.workspace
    outer = _IN_WORKTREE.sub("", workspace)
    main_checkout = outer != workspace and usable_workspace(outer)
    return usable_workspace(action.repository) or main_checkout or workspace


def braces_may_leave(text: str) -> bool:
    """Whether a glob's braces could expand to a path that climbs or starts afresh, as `{../..,x}/*` does."""
    return "{" in text and (".." in text or re.search(r"[{,][/~]", text) is not None)


def path_risk(path: str, workspace: str | None, cwd: str | None = None, *, only_read: bool = False) -> str | None:
    """Why a path needs a person. None if it is an ordinary one inside the workspace."""
    root = usable_workspace(workspace)
    if root is None:
        return "Its path is in no workspace"
    literal = path.replace("$", "_") if "$" in path and _ROUTE_FILE.fullmatch(path) else path
    if _NOT_LITERAL.search(literal) or braces_may_leave(path):
        return "Its path may lead outside the workspace"
    resolved = resolve(path, cwd or root)
    if not is_within(resolved, root):
        return "Its path is outside the workspace"
    inside = spellings(within_worktree(resolved[len(root) :]))
    if any(map(is_secret_to_read if only_read else is_secret, inside)) or names_gate_files(resolved):
        return "Its path is hidden or may hold secrets"
    return None


def write_risk(path: str, workspace: str | None) -> str | None:
    """Why writing an ordinary path needs a person."""
    inside = resolve(path, workspace).removeprefix(resolve(workspace or "/", None))
    return "It writes a file that steers an agent or runs code" if any(map(is_steering, spellings(inside))) else None
