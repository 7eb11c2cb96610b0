"""Whether an allow rule that holds for an action covers all of it, or only the part that it looked at."""

import re
from collections.abc import Sequence
from contextlib import suppress

from sayso_gate.model.action import Action
from sayso_gate.model.json import Json
from sayso_gate.rules.config.policy import Rule, Tool
from sayso_gate.rules.learning.patterns import Unlearnable
from sayso_gate.rules.policy.source import strings_in
from sayso_gate.rules.policy.targets import aims_at_many

_ANCHORED_LITERAL = re.compile(r"\^((?:[^\\.*+?()\[\]{}|^$]|\\\W)*)\$")


def shortfall(rule: Rule, readings: Sequence[Json], tool: Tool, action: Action) -> str | None:
    """Why the rule does not let the action through after all."""
    if aims_at_many(tool, action) and _holds_without(rule, readings, "target", tool.path_arg):
        return f"Its target is a wildcard, which the rule {rule.name} does not test"
    arg = command_arg_of(tool, action)
    if arg is None:
        return None
    # A rule such as `args.command != "reboot"` takes any line that it does not name, even one that cannot be read.
    takes_any = _holds_without(rule, readings, None, arg)
    if (arg not in rule.when.source) if takes_any else _spells_out(rule, action.args[arg]):
        return None
    commands = commands_in(action.args[arg]) if is_posix(action) else []
    each = (with_arg(facts, arg, text) for facts in readings for text in commands)
    if (commands or takes_any) and all(map(rule.when.holds, each)):
        return None
    return f"The rule {rule.name} covers only a part of its command line"


def command_arg_of(tool: Tool, action: Action) -> str | None:
    """The argument that holds a shell line. A tool that may run one is taken to do so, declared or not."""
    arg = tool.command_arg or ("command" if tool.effect in (None, "execute") else None)
    return arg if arg and isinstance(action.args.get(arg), str) else None


def is_posix(action: Action) -> bool:
    """Another shell, such as PowerShell, quotes and splits a line otherwise, so the reader cannot vouch for it."""
    shell = action.args.get("shell")
    return not isinstance(shell, str) or shell in ("sh", "bash", "zsh")


def commands_in(line: str) -> list[str]:
    """None of them if the line substitutes, writes to a file or cannot be read."""
    from sayso_gate.rules.learning.shell.syntax import parse  # the shell's tables load with the first command

    try:
        commands = parse(line)
    except Unlearnable:
        return []
    if not all(command.is_literal for command in commands):
        return []
    return list(dict.fromkeys(line[command.start : command.end] for command in commands))


def with_arg(facts: Json, arg: str, value: object) -> Json:
    return facts | {"args": facts["args"] | {arg: value}}


def _holds_without(rule: Rule, readings: Sequence[Json], fact: str | None, arg: str | None) -> bool:
    """If so, the rule did not need to read them. The argument stays, for `has`, as a value that no text test takes."""
    blanked = (with_arg(facts, arg, 0) if arg else facts for facts in readings)
    return all(rule.when.holds({name: value for name, value in facts.items() if name != fact}) for facts in blanked)


def _spells_out(rule: Rule, line: str) -> bool:
    """Whether the operator wrote this very line, as a string or as a regular expression that matches nothing else."""
    with suppress(ValueError):
        for text in strings_in(rule.when.source):
            anchored = _ANCHORED_LITERAL.fullmatch(text)
            if line == text or (anchored and line == re.sub(r"\\(.)", r"\1", anchored[1])):
                return True
    return False
