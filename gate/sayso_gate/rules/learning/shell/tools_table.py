"""Loads what may and may not be granted from the TOML files in `table/grants/`.

"Always allow" names a command's words, and those flags and variables on its card that no table lists as harmless. So a
grant of `gofmt -l .` covers `gofmt -d cart.go`, but not `gofmt -w .`. `limits.toml` lists what is never offered.
Of a program that any table knows, only the listed subcommands are offered.

The other files describe tools. `flags` and `takes.KIND` list the harmless options. They, `options_of` and `whole_words`
are written as in programs_table.py. The other keys:

    shown        Flags that are offered, but covered only if the granted card showed them, such as `--fix`.
    never        Flags that are never offered, in full or cut short, such as `go test -exec`.
    only_listed  No other flag is offered. Without it, another flag is treated as `shown`, together with its value.
    first        The first operand says what runs, and belongs to the grant: a `word`, a `script` or a Go `package`.
    operands     The kind of all others. Each `word` belongs to the grant. By default, so does all but a plain path.
    runs_code    `false` if it runs nothing that the agent can edit. Only then can its grant cover leaving a sandbox.
    from_npm     It may follow `npx`.

The kinds `output` and `message_file` are `write` and `read` that also allow `/dev/null` and `-`.
"""

import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sayso_gate.rules.learning.shell.programs_table import (
    ALIASES,
    ENTRIES,
    REASONS,
    kinds_by_option,
    names_in,
    read_table,
)

_FILES = ("go", "node", "python", "other_languages", "tasks", "git")
_PROGRAM = re.compile(r"[A-Za-z][\w.+-]{0,39}", re.ASCII)


@dataclass(frozen=True, slots=True)
class Tool:
    """What is known of a program or subcommand that can be granted. The defaults describe an unknown one."""

    flags: frozenset[str] = frozenset()
    takes: Mapping[str, str] = field(default_factory=dict)  # option -> the kind of its value
    shown: frozenset[str] = frozenset()
    never: frozenset[str] = frozenset()
    first: str = ""  # the kind of an operand that must come first, and belongs to the grant's words
    operands: str = "unknown"
    only_listed: bool = False
    whole_words: bool = False
    runs_code: bool = True
    from_npm: bool = False


def _load_tools() -> dict[str, Tool]:
    tools: dict[str, Tool] = {}
    for file in _FILES:
        for heading, keys in read_table(f"grants/{file}").items():
            tools |= dict.fromkeys(names_in(heading), _tool(keys, tools))
    return tools


def _tool(keys: dict[str, Any], earlier: Mapping[str, Tool]) -> Tool:
    base = earlier[keys.pop("options_of")] if "options_of" in keys else Tool()
    for key in ("flags", "shown", "never"):
        keys[key] = getattr(base, key) | frozenset(keys.get(key, "").split())
    keys["takes"] = {**base.takes, **kinds_by_option(keys.get("takes", {}))}
    return Tool(**keys)


def _by_name(names_by_reason: Mapping[str, str]) -> dict[str, str]:
    return {name: why for why, names in names_by_reason.items() for name in names.split()}


_LIMITS = read_table("grants/limits")
TOOLS = _load_tools()
RUNNERS: dict[str, str] = {name: kind for kind, names in _LIMITS["runners"].items() for name in names_in(names)}
NEVER_PROGRAMS = _by_name(_LIMITS["programs"])
NEVER_WORDS = _by_name(_LIMITS["words"])
NEVER_FLAGS = _by_name(_LIMITS["flags"])
REHEARSALS = frozenset(_LIMITS["rehearsals"].split())
HARMLESS_VARIABLE = re.compile(_LIMITS["variables"]["harmless"], re.ASCII | re.VERBOSE)
NEVER_VARIABLE = re.compile(_LIMITS["variables"]["never"], re.IGNORECASE | re.VERBOSE)
# Of a program that any table knows, only what is listed can be granted.
KNOWN_PROGRAMS = frozenset(name.split()[0] for name in (*TOOLS, *RUNNERS, *ENTRIES, *ALIASES, *REASONS))


def counted_name(words: Sequence[str]) -> str:
    """The program, with its subcommand if a table knows that: any other word might be a secret."""
    program = posixpath.basename(words[0]) if words else ""
    if not _PROGRAM.fullmatch(program):
        return "other commands"
    program = ALIASES.get(program, program)
    for length in (3, 2):
        name = " ".join([program, *words[1:length]])
        if not name.rpartition(" ")[2].startswith("-") and (name in TOOLS or name in ENTRIES or name in REASONS):
            return name
    return program
