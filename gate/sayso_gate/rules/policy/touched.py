"""The paths that an action touches, as far as its text shows, whichever tool it uses."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from sayso_gate.model.action import Action
from sayso_gate.rules.config.policy import Tool
from sayso_gate.rules.policy.allowing import is_posix
from sayso_gate.rules.policy.paths import braces_may_leave, resolve, spellings
from sayso_gate.rules.policy.targets import looks_like_path

WILDCARD = re.compile(r"[*?\[{]")

_PATH_ARG = re.compile(r"(?:path|(?<!pro)file|file_?name|dir|directory|folder|glob|cwd|root)s?\Z", re.I)
_DOT_STEP = re.compile(r"(?:\A|/)\.[A-Za-z_]")
_SEARCH_TOOL = re.compile(r"grep|search|(?<![a-z])rg(?![a-z])", re.I)
_SEARCH_ARGS = ("recursive", "pattern", "regex", "query")
_MOST_PATHS = 1000


@dataclass(slots=True)
class Touched:
    """Each is absolute if the action's folder is."""

    read: list[str] = field(default_factory=list)
    written: list[str] = field(default_factory=list)
    beneath: list[str] = field(default_factory=list)  # folders with files that it may read without naming them
    guessed: list[str] = field(default_factory=list)  # words that may or may not be paths
    is_complete: bool = True  # not if there were too many to list, or the line is for another shell


def touched_by(tool: Tool, action: Action, prefixes: Sequence[str]) -> Touched:
    if tool.command_arg:
        from sayso_gate.rules.learning.shell.touched import touched_by_line  # its tables load with the first command

        line, cwd = action.args.get(tool.command_arg), action.args.get("cwd")
        folder = resolve(cwd if isinstance(cwd, str) else ".", action.workspace)
        if not isinstance(line, str):
            return Touched()
        return replace(touched_by_line(line, folder, action.workspace, prefixes), is_complete=is_posix(action))
    touched = Touched()
    for number, text in enumerate(named_paths(tool, action)):
        if number == _MOST_PATHS:
            return Touched(is_complete=False)
        for spelling in spellings(text):
            path = resolve(spelling, action.workspace)
            (touched.read if tool.effect == "read" else touched.written).append(path)
            if (searched := folder_read(tool, action, spelling)) is not None:
                touched.beneath.append(resolve(searched, action.workspace))
    return touched


def named_paths(tool: Tool, action: Action) -> Iterator[str]:
    declared = action.args.get(tool.path_arg) if tool.path_arg else action.target
    if isinstance(declared, str) and declared and (tool.path_arg or looks_like_path(declared)):
        yield declared
    # A search that leaves out `.git` does not read it.
    yield from (text for arg, text in other_texts(tool, action) if is_path(tool, arg, text) and not excludes(arg))


def other_texts(tool: Tool, action: Action) -> Iterator[tuple[str, str]]:
    """Every string but the declared path, however deep, with the name that it stands under."""
    waiting = [(arg, value) for arg, value in action.args.items() if arg != tool.path_arg]
    while waiting:
        arg, value = waiting.pop()
        if isinstance(value, dict):
            waiting += value.items()
        elif isinstance(value, list):
            waiting += ((arg, item) for item in value)
        elif isinstance(value, str) and value:
            yield arg, value


def is_path(tool: Tool, arg: str, text: str) -> bool:
    """Beside a declared path only the name can tell, since a search pattern often looks like one."""
    by_its_looks = not tool.path_arg and (looks_like_path(text) or (" " not in text and _DOT_STEP.search(text)))
    return bool(by_its_looks or _PATH_ARG.search(arg) or (tool.effect == "read" and braces_may_leave(text)))


def excludes(arg: str) -> bool:
    return arg.lower().startswith("exclude")


def lists_names(action: Action) -> bool:
    return action.tool == "read_file" and action.args.get("names_only") is True and not action.args.get("recursive")


def is_search(tool: Tool, action: Action) -> bool:
    """Whether a read that is given a folder may read the files in it."""
    by_its_looks = _SEARCH_TOOL.search(action.tool) or any(map(action.args.get, _SEARCH_ARGS))
    return tool.effect == "read" and bool(by_its_looks) and not lists_names(action)


def folder_read(tool: Tool, action: Action, path: str) -> str | None:
    """The folder in which this path of a read may reach files that it does not name."""
    searches = is_search(tool, action)
    if not WILDCARD.search(path) or path == action.args.get(tool.path_arg or ""):
        return path if searches else None
    if tool.effect != "read" or lists_names(action):
        return None
    folder = folder_above_wildcards(path)
    return None if searches and tool.path_arg and not folder else folder  # `*.py` only narrows the search


def folder_above_wildcards(path: str) -> str:
    wildcard = WILDCARD.search(path)
    return posixpath.dirname(path[: wildcard.start()]) if wildcard else path
