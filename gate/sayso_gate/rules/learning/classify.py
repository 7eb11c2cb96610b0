"""Says which patterns an action falls under, or why it can never be learned.

It goes by the tool's declared effect and the text of the arguments, since the gate cannot see the requester's disk. The
`Coverage` therefore lists the paths that it relied on, for the client to check before it claims. A risky or unreadable
action raises `Unlearnable`.
"""

import glob
import posixpath
from collections.abc import Iterable, Iterator
from typing import cast

from msgspec.structs import replace

from sayso.checking import FOUND_ON_DISK
from sayso.digest import canonical
from sayso.disk import all_beneath
from sayso.secret_paths import is_secret
from sayso_gate.model.action import Action
from sayso_gate.model.disk_checks import DiskChecks, FileFilter
from sayso_gate.rules.config import Config
from sayso_gate.rules.config.policy import Tool
from sayso_gate.rules.learning.patches import FILE_TOOLS, PATCH_TOOL, ordinary_files_patched
from sayso_gate.rules.learning.patterns import (
    TRUST,
    TRUSTED_WRITES,
    Coverage,
    Family,
    Pattern,
    StandingGrant,
    Unlearnable,
)
from sayso_gate.rules.learning.sandbox import SANDBOX_ARGS, leaves_sandbox
from sayso_gate.rules.learning.searches import filter_of_tool
from sayso_gate.rules.policy.assess import Assessment
from sayso_gate.rules.policy.paths import path_risk, resolve, usable_workspace, write_risk
from sayso_gate.rules.policy.targets import looks_like_path, target_risk
from sayso_gate.rules.policy.touched import (
    excludes,
    folder_read,
    is_path,
    is_search,
    named_paths,
    other_texts,
)

_FILE_WRITERS = frozenset({"write_file", "edit_file", "Write", "Edit", "MultiEdit", "NotebookEdit", "replace"})
_HARMLESS_SHELL_ARGS = frozenset({"cwd", "description", "timeout"})
_HIGH_RISK = {
    "external": "it is an external call",
    "delete": "it is a deletion",
    "purchase": "it is a purchase",
    "security": "it is a security change",
}
_LONGEST_NAME = 255


def cover(config: Config, requester: str, assessment: Assessment, action: Action) -> Coverage:
    """Raises `Unlearnable` for an action that must always ask."""
    coverage = _cover(config, requester, assessment, action)
    checks = replace(coverage.checks, ruled=assessment.ruled_paths if coverage.paths else ())
    return replace(coverage, checks=checks, needs_checks=coverage.needs_checks or assessment.may_reach_ruled)


def reach_of_read(assessment: Assessment, action: Action) -> Coverage:
    """Of a read that policy lets through with no rule, and so with no pattern: its paths in the workspace."""
    tool, workspace = assessment.tool, action.workspace
    named = (path for path in named_paths(tool, action) if not path_risk(path, workspace, only_read=True))
    paths = list(dict.fromkeys(named)) if usable_workspace(workspace) else []
    globs = tuple(dict.fromkeys(_globs_read(tool, action, paths)))
    return Coverage(
        patterns=(),
        paths=tuple(posixpath.join(workspace or "", path) for path in paths),
        globs=globs,
        checks=DiskChecks(ruled=assessment.ruled_paths if paths else (), filters=_filters(action, globs)),
    )


def _cover(config: Config, requester: str, assessment: Assessment, action: Action) -> Coverage:
    tool, name = assessment.tool, action.tool
    is_annotated = is_annotated_read(config, name, tool)
    if not (config.learning.enabled and (tool.learn or is_annotated)):
        raise Unlearnable("learning is switched off")
    if risk := high_risk(config, assessment):
        raise Unlearnable(risk)
    if FOUND_ON_DISK in action.preconditions:
        raise Unlearnable("its paths lead somewhere else on the requester's disk")
    if tool.command_arg:
        return _cover_command(config, tool.command_arg, action)
    paths = _checked_paths(tool, action)
    if tool.effect == "read":
        paths = (*paths, *_other_paths_read(tool, action))
        globs = dict.fromkeys(_globs_read(tool, action, named_paths(tool, action)))
        pattern = Pattern(Family.ANNOTATED_READ if is_annotated else Family.READ, name)
        checks = DiskChecks(filters=_filters(action, globs))
        return Coverage((with_usual_grant(pattern, tool),), paths, tuple(globs), checks)
    if tool.effect == "write" and name in _FILE_WRITERS and tool.path_arg:
        return Coverage((Pattern(Family.FILE_WRITE, name, grant=TRUST),), paths, checks=_written(tool, action, paths))
    if tool.effect == "execute":
        raise Unlearnable("it runs code")
    if name == PATCH_TOOL and tool.effect is None and (files := ordinary_files_patched(config, requester, action)):
        pattern = _by_arguments(tool, action).under(TRUST)
        return Coverage((pattern,), (*paths, *files), checks=DiskChecks(written=files), acts_as=FILE_TOOLS)
    for arg, text in other_texts(tool, action):
        if is_path(tool, arg, text) and is_secret(resolve(text, None).removeprefix(action.workspace or "")):
            raise Unlearnable("an argument names a hidden or secret path")
    return Coverage((_by_arguments(tool, action),), paths, checks=_written(tool, action, paths))


def is_annotated_read(config: Config, name: str, tool: Tool) -> bool:
    """Whether only its requester says that it reads."""
    return tool.effect == "read" and name not in config.all_tools


def with_usual_grant(pattern: Pattern, tool: Tool) -> Pattern:
    """The pattern under the standing grant that covers its plainest call, if one does."""
    family = pattern.family
    if family in (Family.COMMAND, Family.TEST_RUNNER, Family.ANNOTATED_READ, Family.PROJECT):
        return pattern.under(StandingGrant(pattern))
    is_everyday = (
        family in (Family.SHELL_READER, Family.FILE_WRITE, Family.NEW_BRANCH)
        or (family is Family.READ and tool.path_arg)
        or (family is Family.SHELL_WRITE and pattern.name in TRUSTED_WRITES)
    )
    return pattern.under(TRUST) if is_everyday else pattern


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
    return cast("str | None", next(filter(None, risks), None))


def _cover_command(config: Config, command_arg: str, action: Action) -> Coverage:
    # The parser and its tables are loaded only once a command comes.
    from sayso_gate.rules.learning.command_lines import cover_parts
    from sayso_gate.rules.learning.shell.grants import read_line

    args = action.args
    workspace = usable_workspace(action.workspace)
    line, cwd = args.get(command_arg), args.get("cwd", workspace)
    if workspace is None:
        raise Unlearnable("it has no workspace")
    if not isinstance(line, str) or not isinstance(cwd, str):
        raise Unlearnable("its command or folder is missing or is not text")
    if args.keys() - _HARMLESS_SHELL_ARGS - SANDBOX_ARGS - {command_arg}:
        raise Unlearnable("it has arguments besides its command")
    if risk := path_risk(cwd, workspace):
        raise Unlearnable(risk.lower())
    parts = read_line(line, workspace=workspace, cwd=resolve(cwd, workspace), prefixes=config.learning.prefixes)
    covered = cover_parts(parts, leaves_sandbox=leaves_sandbox(args))
    return replace(covered, paths=(posixpath.join(workspace, cwd), *covered.paths))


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
    for arg, text in other_texts(tool, action):
        if excludes(arg) or _is_sought(tool, action, arg, text):
            continue
        if is_path(tool, arg, text):
            if risk := path_risk(text, action.workspace, only_read=True):
                raise Unlearnable(risk.lower())
            yield posixpath.join(action.workspace or "", text)
        elif not (len(text) > _LONGEST_NAME and " " in text) and is_secret(text, dot_names=False):
            raise Unlearnable("an argument may name a secret")


def _is_sought(tool: Tool, action: Action, arg: str, text: str) -> bool:
    """Whether it is the text that a search of a folder looks for, such as `password`, which names no file."""
    if not tool.path_arg or arg not in ("pattern", "regex", "query") or not is_search(tool, action):
        return False
    return (action.tool == "read_file" and action.args.get("recursive") is True) or text.isidentifier()


def _filters(action: Action, globs: Iterable[str]) -> dict[str, FileFilter]:
    file_filter = filter_of_tool(action)
    return {} if file_filter == FileFilter() else dict.fromkeys(globs, file_filter)


def _globs_read(tool: Tool, action: Action, paths: Iterable[str]) -> Iterator[str]:
    workspace = action.workspace or ""
    for path in paths:
        if (folder := folder_read(tool, action, path)) is None:
            continue
        if is_search(tool, action) or "{" in path:  # the client expands no braces
            yield all_beneath(workspace, folder)
        else:
            yield posixpath.join(glob.escape(workspace), path)


def _written(tool: Tool, action: Action, paths: tuple[str, ...]) -> DiskChecks:
    """An undeclared tool may only read its paths, and a grant for it covers one exact call."""
    if tool.effect != "write":
        return DiskChecks()
    for path in named_paths(tool, action):
        if risk := write_risk(path, action.workspace):
            raise Unlearnable(risk.lower())
    return DiskChecks(written=paths)


def _by_arguments(tool: Tool, action: Action) -> Pattern:
    args, name = action.args, action.tool
    amount = tool.amount_in(args)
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
