"""Says which patterns an action falls under, or why it can never be learned."""

import posixpath
import re
from collections.abc import Iterator

from sayso.checking import FOUND_ON_DISK
from sayso.digest import canonical
from sayso.secret_paths import is_secret
from sayso_gate.model.action import Action
from sayso_gate.rules.config import Config
from sayso_gate.rules.config.policy import Tool
from sayso_gate.rules.learning.patterns import Coverage, Family, Pattern, Unlearnable
from sayso_gate.rules.policy.assess import Assessment, amount_of
from sayso_gate.rules.policy.paths import braces_may_leave, path_risk, resolve, usable_workspace
from sayso_gate.rules.policy.targets import looks_like_path, target_risk

_FILE_WRITERS = frozenset({"write_file", "edit_file", "Write", "Edit", "MultiEdit", "NotebookEdit", "replace"})
_HARMLESS_SHELL_ARGS = frozenset({"cwd", "description", "timeout"})
_HIGH_RISK = {
    "external": "it is an external call",
    "delete": "it is a deletion",
    "purchase": "it is a purchase",
    "security": "it is a security change",
}
_PATH_ARG = re.compile(r"(?:path|(?<!pro)file|file_?name|dir|directory|folder|glob|cwd|root)s?\Z", re.I)
_DOT_STEP = re.compile(r"(?:\A|/)\.[A-Za-z_]")
_LONGEST_NAME = 255


def cover(config: Config, assessment: Assessment, action: Action) -> Coverage:
    """Raises `Unlearnable` for an action that must always ask."""
    tool, name = assessment.tool, action.tool
    if not (config.learning.enabled and tool.learn):
        raise Unlearnable("learning is switched off")
    if risk := high_risk(config, assessment):
        raise Unlearnable(risk)
    if FOUND_ON_DISK in action.preconditions:
        raise Unlearnable("its paths lead somewhere else on the requester's disk")
    if tool.command_arg:
        return _cover_command(config, tool, tool.command_arg, action)
    paths = _checked_paths(tool, action)
    if tool.effect == "read":
        return Coverage((Pattern(Family.READ, name),), (*paths, *_other_paths_read(tool, action)))
    if tool.effect == "write" and name in _FILE_WRITERS and tool.path_arg:
        return Coverage((Pattern(Family.FILE_WRITE, name),), paths)
    if tool.effect == "execute":
        raise Unlearnable("it runs code")
    for arg, text in _other_texts(tool, action):
        if _is_path(tool, arg, text) and is_secret(resolve(text, None).removeprefix(action.workspace or "")):
            raise Unlearnable("an argument names a hidden or secret path")
    return Coverage((_by_arguments(tool, action),), paths)


def high_risk(config: Config, assessment: Assessment) -> str | None:
    """Why no number of approvals may let this action through."""
    tool = assessment.tool
    risks = (
        _HIGH_RISK.get(tool.effect or ""),
        (tool.reversible is False or (tool.effect == "write" and not tool.is_reversible)) and "it is irreversible",
        tool.sensitivity == "high" and "it is highly sensitive",
        tool.release and "it releases a credential",
        assessment.verdict == "deny" and "policy denies it",
        assessment.rule and "a rule asks for it",
        config.route(assessment.route).quorum > 1 and "it needs a quorum",
    )
    return next((risk for risk in risks if isinstance(risk, str)), None)


def _cover_command(config: Config, tool: Tool, command_arg: str, action: Action) -> Coverage:
    from sayso_gate.rules.learning.shell import cover_line  # its parser and tables are loaded only once a command comes

    args = action.args
    workspace = usable_workspace(action.workspace)
    line, cwd = args.get(command_arg), args.get("cwd", workspace)
    if workspace is None:
        raise Unlearnable("it has no workspace")
    if not isinstance(line, str) or not isinstance(cwd, str):
        raise Unlearnable("its command or folder is missing or is not text")
    if args.keys() - _HARMLESS_SHELL_ARGS - {command_arg}:
        raise Unlearnable("it has arguments besides its command")
    if risk := path_risk(cwd, workspace):
        raise Unlearnable(risk.lower())
    covered = cover_line(line, workspace=workspace, cwd=resolve(cwd, workspace), prefixes=config.learning.prefixes)
    return Coverage(covered.patterns, (posixpath.join(workspace, cwd), *covered.paths), covered.globs)


def _checked_paths(tool: Tool, action: Action) -> tuple[str, ...]:
    if not (tool.path_arg or action.target):
        return ()
    if risk := target_risk(tool, action):
        raise Unlearnable(risk.lower())
    path = action.args[tool.path_arg] if tool.path_arg else action.target or ""
    # Joined but not normalised: after a link, `..` leads somewhere else than its text suggests.
    return (posixpath.join(action.workspace or "", path),) if tool.path_arg or looks_like_path(path) else ()


def _other_paths_read(tool: Tool, action: Action) -> Iterator[str]:
    """A read is learned whatever its arguments, so none of them may point at a secret or out of the workspace."""
    for arg, text in _other_texts(tool, action):
        if arg.lower().startswith("exclude"):  # a search that leaves out `.git` does not read it
            continue
        if _is_path(tool, arg, text):
            if risk := path_risk(text, action.workspace):
                raise Unlearnable(risk.lower())
            yield posixpath.join(action.workspace or "", text)
        elif not (len(text) > _LONGEST_NAME and " " in text) and is_secret(text, dot_names=False):
            raise Unlearnable("an argument may name a secret")


def _other_texts(tool: Tool, action: Action) -> Iterator[tuple[str, str]]:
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


def _is_path(tool: Tool, arg: str, text: str) -> bool:
    """Beside a declared path only the name can tell, since a search pattern often looks like one."""
    by_its_looks = not tool.path_arg and (looks_like_path(text) or (" " not in text and _DOT_STEP.search(text)))
    return bool(by_its_looks or _PATH_ARG.search(arg) or braces_may_leave(text))


def _by_arguments(tool: Tool, action: Action) -> Pattern:
    args, name = action.args, action.tool
    amount = amount_of(tool, args)
    if tool.amount_arg and amount is None:
        raise Unlearnable("its amount is missing or not a number")
    if tool.effect == "write" and tool.learn_by:
        if not args.keys() >= set(tool.learn_by):
            raise Unlearnable("an argument that it is learned by is missing")
        args, name = {field: args[field] for field in tool.learn_by}, f"{name} with this {', '.join(tool.learn_by)}"
    else:
        name = f"{name} with exactly these arguments"
    family = Family.REVERSIBLE_WRITE if tool.effect == "write" else Family.UNDECLARED
    # Amounts are compared by their size, so the sign is part of the pattern: a refund says nothing about a charge.
    return Pattern(family, name, canonical([args, action.target, (amount or 0) < 0]).decode())
