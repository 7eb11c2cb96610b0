"""Loads the table of known programs from the TOML files in `table/`, which list only what is allowed.

An entry's heading is the name under which approvals are counted. It may hold a subcommand, or several names with commas
between them. docs/internals/shell-readers.md says what to check before you add one. Its keys:

    flags             Options without a value. Short ones may be clustered. `-NUM` allows a count such as `-20`.
    takes.KIND        Options that require a value: `-n 5`, `-n5`, `--lines 5` or `--lines=5`.
    attached.KIND     Options whose value is optional, and so never the next word: `--color`, `--color=never`.
    operands          Kinds in order. `?` marks an optional one, and `*` any number. The default is none.
    operands_with."OPTIONS"  The operands once one of these is given, as with `grep -e`. The first match applies.
    needs_one_of      Options of which one must be given, as `-o` for `ps`.
    recursive         Flags that turn `read` operands into `search`.
    options_of        An earlier entry whose lists of options apply too.
    options_anywhere  Options may follow operands. BSD programs take those for files, so that must be harmless.
    whole_words       There are no clusters and no `--`, as in `find` and `go test`.
    no_options        Every word is an operand, as in `echo`.
    bare_globs        Allows `*.py`, which could expand to a file named like a flag. No flag may write or run code.
    needs_subcommand  The options stand before a subcommand, as in `git -C`.
    shows             What a Git reader can print from the repository: `commits`, `differences`, `files` or `objects`.
    patch_flags       It prints that with one of these flags.
    patch_by_default  It prints that unless it has one of the `summary_flags`.
    takes_objects     An operand may be a file in the repository, by its hash or as `REV:PATH`.

`table/vocabulary.toml` explains the kinds.
"""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Any

from sayso_gate.model.disk_checks import Shows
from sayso_gate.rules.learning.patterns import Family

_FILES = {
    "files": Family.SHELL_READER,
    "git": Family.SHELL_READER,
    "system": Family.SHELL_READER,
    "writes": Family.SHELL_WRITE,
    "test_runners": Family.TEST_RUNNER,
}
_WORD_LISTS = ("flags", "needs_one_of", "recursive", "patch_flags", "summary_flags")
_OPTIONS_BY_KIND = ("takes", "attached")


@dataclass(frozen=True, slots=True)
class Entry:
    """All that one program or subcommand may be given."""

    family: Family | None = None  # none where a subcommand must follow
    flags: frozenset[str] = frozenset()
    takes: Mapping[str, str] = field(default_factory=dict)  # option -> the kind of its value
    attached: Mapping[str, str] = field(default_factory=dict)
    operands: str = ""
    operands_with: Mapping[str, str] = field(default_factory=dict)  # option -> the operands once it is given
    needs_one_of: frozenset[str] = frozenset()
    recursive: frozenset[str] = frozenset()
    options_anywhere: bool = False
    whole_words: bool = False
    no_options: bool = False
    bare_globs: bool = False
    needs_subcommand: bool = False
    shows: Shows | None = None
    patch_flags: frozenset[str] = frozenset()
    summary_flags: frozenset[str] = frozenset()
    patch_by_default: bool = False
    takes_objects: bool = False


def read_table(name: str) -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath("table", f"{name}.toml").read_text("utf-8-sig"))


def names_in(heading: str) -> list[str]:
    return [name.strip() for name in heading.split(",")]


def kinds_by_option(options_by_kind: Mapping[str, str]) -> dict[str, str]:
    return {option: kind for kind, options in options_by_kind.items() for option in options.split()}


def _entry(family: Family, keys: dict[str, Any], earlier: Mapping[str, Entry]) -> Entry:
    base = earlier[keys.pop("options_of")] if "options_of" in keys else Entry()
    for key in _WORD_LISTS:
        keys[key] = getattr(base, key) | frozenset(keys.get(key, "").split())
    for key in _OPTIONS_BY_KIND:
        keys[key] = getattr(base, key) | kinds_by_option(keys.get(key, {}))
    keys["operands_with"] = {
        option: operands for options, operands in keys.get("operands_with", {}).items() for option in options.split()
    }
    return Entry(None if keys.get("needs_subcommand") else family, **keys)


def _load_entries() -> dict[str, Entry]:
    entries: dict[str, Entry] = {}
    for file, family in _FILES.items():
        for heading, keys in read_table(file).items():
            entries |= dict.fromkeys(names_in(heading), _entry(family, keys, entries))
    for name in [*entries, *ALIASES]:
        while name := name.rpartition(" ")[0]:  # "pip list" makes "pip" a way to it, and no more
            entries.setdefault(name, Entry())
    return entries


_VOCABULARY = read_table("vocabulary")
ALIASES: dict[str, str] = {alias: name for name, text in _VOCABULARY["aliases"].items() for alias in names_in(text)}
SHAPES = {kind: re.compile(shape, re.ASCII | re.DOTALL) for kind, shape in _VOCABULARY["shapes"].items()}
REASONS: dict[str, str] = {name: why for why, text in _VOCABULARY["reasons"].items() for name in names_in(text)}
ENTRIES = _load_entries()
