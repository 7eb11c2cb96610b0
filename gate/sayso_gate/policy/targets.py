"""What an action is aimed at, and whether that is plain enough to pass without a person."""

import re

from sayso_gate.config.policy import Tool
from sayso_gate.policy.paths import braces_may_leave, doubt_about_path, is_secret, resolve
from sayso_storage.records import Json

_WILDCARD = re.compile(r"[*?\[\]{}]|(?<![\w%])%(?![0-9A-Fa-f]{2})|%\Z|\A\s*(?:all|any|everything)\s*\Z", re.I)
_PATH_LIKE = re.compile(r"\A(?:[/~\\]|[A-Za-z]:[/\\]|file:)|(?:\A|[/\\])\.\.(?:[/\\]|\Z)", re.I)


def target_of(tool: Tool, action: Json) -> str | None:
    """The path that a tool with a `path_arg` really touches (None if it is not text), else the requester's `target`."""
    if tool.path_arg is None:
        return action.get("target") or ""
    path = action["args"].get(tool.path_arg)
    return resolve(path, action.get("workspace")) if isinstance(path, str) and path else None


def looks_like_path(text: str) -> bool:
    return _PATH_LIKE.search(text) is not None or braces_may_leave(text)


def doubt_about_target(tool: Tool, action: Json) -> str | None:
    target = action["args"].get(tool.path_arg) if tool.path_arg else action.get("target")
    if not isinstance(target, str) or not target.strip():
        return "Its target is missing"
    if any(_WILDCARD.search(named) for named in (target, action.get("target") or "")):
        return "Its target is a wildcard"
    if tool.path_arg or looks_like_path(target):
        return doubt_about_path(target, action.get("workspace"))
    return "Its target may hold secrets" if is_secret(target) else None
