"""Says, for each part of a shell line, which grant could cover it: trust in the project, its own, or none."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from sayso_gate.rules.learning.patterns import TRUSTED_WRITES, Coverage, Family, Pattern, Unlearnable
from sayso_gate.rules.learning.shell import ONLY_CD, check_paths, cover_command, refuse_input, walk
from sayso_gate.rules.learning.shell.grantable import Grantable, read_grantable
from sayso_gate.rules.learning.shell.programs import Use, Word
from sayso_gate.rules.learning.shell.reach import Reach
from sayso_gate.rules.learning.shell.syntax import Command, commands_run_by
from sayso_gate.rules.learning.shell.tools_table import counted_name
from sayso_gate.rules.learning.shell.wrappers import settings_and_words, unwrap

__all__ = ["Grantable", "Line", "Part", "read_line"]

# From the commit in hand only: another start would change the files on disk.
_NEW_BRANCH = re.compile(r"(git\0(?:checkout\0(?:-q\0)?-b|switch\0(?:-q\0)?(?:-c|--create)|branch))\0\w[\w./-]*")
_FIRST_WORDS = re.compile(r"\s*(?:cd [^\s;&|]+ *(?:&&|;)\s*)?([\w./ -]*)")


@dataclass(frozen=True, slots=True)
class Part:
    """One command of a line. `never` is set exactly if nothing else is."""

    name: str  # for counting: the program and perhaps its subcommand, never an argument's value
    trusted: bool = False  # "Trust this project" covers it
    grantable: Grantable | None = None  # what "Always allow" would have to cover; none for a trusted part
    pattern: Pattern | None = None  # under which it is learned, or granted for a run
    never: str | None = None  # why it always asks, as a short, fixed phrase


@dataclass(frozen=True, slots=True)
class Line:
    parts: tuple[Part, ...]  # at least one
    coverage: Coverage  # the parts' patterns, and all that the requester must check on its disk

    @property
    def never(self) -> str | None:
        """Why no grant may cover the line."""
        return next((part.never for part in self.parts if part.never), None)


def read_line(line: str, *, workspace: str, cwd: str, prefixes: Sequence[str] = ()) -> Line:
    """Never raises. `workspace` and `cwd` are absolute and normal."""
    reach = Reach(workspace)
    try:
        commands = commands_run_by(line)
    except Unlearnable as why:
        start = _FIRST_WORDS.match(line)
        return Line((Part(counted_name(start[1].split() if start else []), never=str(why)),), Coverage(()))
    parts: list[Part] = []
    try:
        for command, folders in walk(commands, cwd, reach):
            parts.append(_read_part(_without_idle_move(command, folders), folders, reach, prefixes))
    except Unlearnable as why:
        parts.append(Part(ONLY_CD.name, never=str(why)))
    parts = parts or [Part(ONLY_CD.name, trusted=True, pattern=ONLY_CD)]
    return Line(tuple(parts), reach.coverage(part.pattern for part in parts if part.pattern))


def _without_idle_move(command: Command, folders: Sequence[str]) -> Command:
    """`git -C FOLDER` is plain `git` if the shell is in that folder already."""
    match command.words:
        case [Word("git") as git, Word("-C"), Word(target, False), *rest] if rest:
            if target == "." or list(folders) == [target.removesuffix("/")]:
                return replace(command, words=[git, *rest])
    return command


def _read_part(command: Command, folders: Sequence[str], reach: Reach, prefixes: Sequence[str]) -> Part:
    pattern, refusal = None, None
    try:
        pattern = cover_command(command, folders, reach, prefixes)
    except Unlearnable as why:
        refusal = str(why)
    if pattern and (pattern.family is Family.SHELL_READER or (pattern.identity and pattern.name in TRUSTED_WRITES)):
        return Part(pattern.name, trusted=True, pattern=pattern)
    if name := _new_branch(command):
        return Part(name, trusted=True, pattern=pattern)
    words: list[Word] = command.words
    try:
        settings, words = settings_and_words(command)
        grantable, reads, writes = read_grantable(words, settings, refusal)
        refuse_input(command)
        check_paths(words, Use(Family.SHELL_WRITE, grantable.name, reads, writes), folders, reach)
    except Unlearnable as why:
        if pattern:
            return Part(pattern.name, pattern=pattern)
        return Part(counted_name([word.text for word in words]), never=str(why))
    return Part(counted_name([word.text for word in words]), grantable=grantable, pattern=pattern)


def _new_branch(command: Command) -> str | None:
    with suppress(Unlearnable):
        if match := _NEW_BRANCH.fullmatch("\0".join(word.text for word in unwrap(command))):
            return " ".join(match[1].split("\0")[:2])
    return None
