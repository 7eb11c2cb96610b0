"""Finds the dangers of an action from what it does, and never from what its requester says of it.

A finding is a warning for people. Nothing is let through because there is none.
"""

from collections.abc import Iterator

from sayso.hook.changes import patched_files
from sayso_gate.model.action import Action
from sayso_gate.model.danger import Danger
from sayso_gate.rules.config.policy import Tool
from sayso_gate.rules.dangers.places import Place
from sayso_gate.rules.dangers.sql import dangers_in_sql
from sayso_gate.rules.learning.patches import PATCH_TOOL
from sayso_gate.rules.learning.sandbox import leaves_sandbox
from sayso_gate.rules.policy.allowing import command_arg_of

_BY_EFFECT = {
    "delete": Danger.DELETES_DATA,
    "purchase": Danger.MOVES_MONEY,
    "external": Danger.SENDS_DATA,
    "security": Danger.CHANGES_ACCESS,
}
_SQL_ARGS = ("sql", "query", "statement")
_SAYS_MORE_THAN = {
    Danger.DELETES_OUTSIDE: {Danger.DELETES_FILES, Danger.LEAVES_PROJECT},
    Danger.WRITES_OUTSIDE: {Danger.LEAVES_PROJECT},
}


def dangers_of(tool: Tool, action: Action) -> tuple[Danger, ...]:
    """The gravest first."""
    found = set(_findings(tool, action))
    if len(found) < 2:
        return tuple(found)
    found = found.difference(*(_SAYS_MORE_THAN.get(danger, ()) for danger in found))
    return tuple(danger for danger in Danger if danger in found)


def _findings(tool: Tool, action: Action) -> Iterator[Danger]:
    args = action.args
    if tool.path_arg and isinstance(path := args.get(tool.path_arg), str):
        touching = {"read": Danger.LEAVES_PROJECT, "delete": Danger.DELETES_FILES}
        yield from Place.of(action).dangers(touching.get(tool.effect or "", Danger.WRITES_OUTSIDE), [path])
    if tool.effect in _BY_EFFECT and not (tool.effect == "delete" and tool.path_arg):
        yield _BY_EFFECT[tool.effect]
    if action.tool == PATCH_TOOL and isinstance(patch := args.get("patch"), str):
        place = Place.of(action)
        for header, path in patched_files(patch):
            yield from place.dangers(Danger.DELETES_FILES if header == "Delete File" else Danger.WRITES_OUTSIDE, [path])
    for text in map(args.get, _SQL_ARGS):
        if isinstance(text, str):
            yield from dangers_in_sql(text)
    if arg := command_arg_of(tool, action):
        # The shell's tables load with the first command.
        from sayso_gate.rules.dangers.shell import dangers_in_line
        from sayso_gate.rules.learning.shell.live import opens_live_shell

        yield from dangers_in_line(args[arg], Place.of(action))
        if leaves_sandbox(args):
            yield Danger.LEAVES_SANDBOX
        if opens_live_shell(args[arg]):
            yield Danger.OPENS_LIVE_SHELL
