"""Finds the tools and patterns that a person means by a name."""

from collections.abc import Collection

from sayso.hook.tools import host_tool_names
from sayso_gate.rules.config import Config
from sayso_gate.rules.learning.patterns import ALL_SHELL_READERS, Family, Pattern


def meant_by(typed: str, config: Config, recorded: Collection[str]) -> list[str]:
    """In any letter case. An exact name is not also taken for a host's file tool: `ls` is the command, `LS` is both."""
    from sayso_gate.rules.learning.shell.programs_table import ALIASES  # the tables load only when they are needed

    known = {*config.all_tools, *command_names(config), ALL_SHELL_READERS.name, *recorded}
    meanings = [
        *((name, name) for name in known),
        *ALIASES.items(),
        *((name, tool) for name, tool in host_tool_names().items() if typed not in known or tool == "execute"),
    ]
    # `Bash` is a host's shell, and not the program. `bash` is both, since opencode calls its shell that.
    if host_tool_names().get(typed) == "execute" and typed != "bash":
        meanings = [(name, meaning) for name, meaning in meanings if name == typed or name in config.all_tools]
    return sorted({meaning for name, meaning in meanings if _folded(name) == _folded(typed)})


def command_names(config: Config) -> set[str]:
    """Of the commands that can be learned, whether or not they have been used."""
    from sayso_gate.rules.learning.shell.programs_table import ENTRIES

    opted_in = (Pattern(Family.SHELL_WRITE, prefix) for prefix in config.learning.prefixes)
    return {"cd", *ENTRIES, *(name for pattern in opted_in for name in pattern.switch_names)}


def is_shell_reader(name: str) -> bool:
    return _family_of(name) is Family.SHELL_READER


def is_still_learnable(config: Config, write: str) -> bool:
    """Whether a command that was learned as a small write still is one: its prefix may have been taken out."""
    is_built_in = _family_of(write) is Family.SHELL_WRITE
    return is_built_in or write.split() in map(str.split, config.learning.prefixes)


def _family_of(command: str) -> Family | None:
    from sayso_gate.rules.learning.shell.programs_table import ENTRIES

    return ENTRIES[command].family if command in ENTRIES else None


def _folded(name: str) -> str:
    return " ".join(name.casefold().split())
