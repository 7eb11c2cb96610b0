"""What an action is aimed at, and whether that is plain enough to pass without a person."""

import re

from sayso.secret_paths import is_secret
from sayso_gate.model.action import Action
from sayso_gate.rules.config.policy import Tool
from sayso_gate.rules.policy.paths import braces_may_leave, path_risk, resolve

_WILDCARD = re.compile(r"[*?\[\]{}]|(?<![\w%])%(?![0-9A-Fa-f]{2})|%\Z|\A\s*(?:all|any|everything)\s*\Z", re.I)
_ROUTE_PARAMETER = re.compile(r"(?<![^/._)-])\[\[?(?:\.\.\.)?\w[\w=-]*\]\]?(?![^/._-])")  # `[id]`, `[[...slug]]`
_QUERY_MARK = re.compile(r"\A(https?://[^?]*)\?(?=\w+=)")
_PATH_LIKE = re.compile(r"\A(?:[/~\\]|[A-Za-z]:[/\\]|file:)|(?:\A|[/\\])\.\.(?:[/\\]|\Z)", re.I)


def target_of(tool: Tool, action: Action) -> str | None:
    """The path that a tool with a `path_arg` really touches (None if it is not text), else the requester's `target`."""
    if tool.path_arg is None:
        return action.target or ""
    path = action.args.get(tool.path_arg)
    return resolve(path, action.workspace) if isinstance(path, str) and path else None


def looks_like_path(text: str) -> bool:
    return _PATH_LIKE.search(text) is not None or braces_may_leave(text)


def aims_at_many(tool: Tool, action: Action) -> bool:
    """Brackets in a declared path are taken as they stand, as in `app/[id]/page.tsx`, and so is an address's query."""
    path = action.args.get(tool.path_arg) if tool.path_arg else None
    if isinstance(path, str) and ("*" in path or "?" in path):
        return True
    target = action.target
    return bool(target and target != path and _WILDCARD.search(_QUERY_MARK.sub(r"\1", target)))


def target_risk(tool: Tool, action: Action) -> str | None:
    target = action.args.get(tool.path_arg) if tool.path_arg else action.target
    if not isinstance(target, str) or not target.strip():
        return "Its target is missing"
    names = (_ROUTE_PARAMETER.sub("_", name) if tool.path_arg else name for name in (target, action.target or ""))
    if any(map(_WILDCARD.search, names)):
        return "Its target is a wildcard"
    if tool.path_arg or looks_like_path(target):
        return path_risk(target, action.workspace, only_read=tool.effect == "read")
    return "Its target may hold secrets" if is_secret(target) else None
