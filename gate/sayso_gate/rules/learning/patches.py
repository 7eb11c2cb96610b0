"""A patch of several files, which "Trust this project" covers if it would cover an edit of each."""

import posixpath
import re

from sayso.hook.changes import patched_files
from sayso_gate.model.action import Action
from sayso_gate.rules.config import Config
from sayso_gate.rules.policy.assess import assess
from sayso_gate.rules.policy.paths import resolve, write_risk
from sayso_gate.rules.policy.targets import target_risk

PATCH_TOOL = "apply_patch"
FILE_TOOLS = ("write_file", "edit_file")

_MOST_FILES = 100
_HARMLESS_MARKER = re.compile(r"\*\*\* (?:Begin Patch|End Patch|End of File|(?:Add|Update) File: .+)")


def ordinary_files_patched(config: Config, requester: str, action: Action) -> tuple[str, ...]:
    """Their absolute paths. None at all if the patch does anything but add or update ordinary files."""
    patch, paths = action.args.get("patch"), action.args.get("paths")
    if not (isinstance(patch, str) and isinstance(paths, list)) or len(action.args) > 2:
        return ()
    markers = (line for line in map(str.strip, patch.split("\n")) if line.startswith("***"))
    named = [name for _, name in patched_files(patch)]
    if not (len(paths) == len(named) <= _MOST_FILES and all(map(_HARMLESS_MARKER.fullmatch, markers))):
        return ()
    for name, path in zip(named, paths, strict=True):
        if not (isinstance(path, str) and _is_same_file(name, path, action.workspace)):
            return ()
        edits = (Action(tool, {"path": path, "patch": patch}, sent_workspace=action.workspace) for tool in FILE_TOOLS)
        if not all(_is_ordinary(config, requester, edit) for edit in edits):
            return ()
    return tuple(posixpath.join(action.workspace or "", path) for path in paths)


def _is_same_file(name: str, path: str, workspace: str | None) -> bool:
    """Policy and the disk check see `path`, which is the patch's own `name` seen from the agent's folder."""
    name, path = resolve(name, None), resolve(path, workspace)
    return path == name or (not name.startswith(("/", "~")) and path.endswith(f"/{name}"))


def _is_ordinary(config: Config, requester: str, edit: Action) -> bool:
    tool, assessment = config.tool(edit.tool), assess(config, requester, edit)
    is_ruled = assessment.rule and assessment.verdict != "allow"
    is_learnable = tool.learn and tool.is_reversible and tool.sensitivity != "high"
    return is_learnable and not (is_ruled or target_risk(tool, edit) or write_risk(edit.args["path"], edit.workspace))
