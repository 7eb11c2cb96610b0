"""Reduces a command to what "Always allow" would name: its words, and the flags and variables beyond the harmless.

A word is left out of the grant only if it is a path, which is then checked, or if the table says what it means.
"""

import posixpath
import re
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

from sayso_gate.rules.learning.patterns import Unlearnable
from sayso_gate.rules.learning.shell import dangers
from sayso_gate.rules.learning.shell.prefixes import possible_paths
from sayso_gate.rules.learning.shell.programs import Word, take_value
from sayso_gate.rules.learning.shell.programs_table import ALIASES, REASONS, SHAPES
from sayso_gate.rules.learning.shell.scripts import PATH_FINDERS, SCRIPT_CHECKS
from sayso_gate.rules.learning.shell.tools_table import (
    HARMLESS_VARIABLE,
    KNOWN_PROGRAMS,
    REHEARSALS,
    RUNNERS,
    TOOLS,
    Tool,
)

_LONGEST_GRANT = 160  # a person must be able to read all of it
_LONGEST_HEADING = 4
_PLAINLY_A_PATH = re.compile(r"(?!.*[=:,@])(?:.*/.*|\.\.?|.*\.[A-Za-z][A-Za-z0-9]{0,6})")
_INSTALLED_IN_PROJECT = re.compile(r"(?:\./)?(?:\.?venv/bin|node_modules/\.bin|vendor/bin)/(?=[\w.-]+\Z)")
_PROGRAM = re.compile(r"[\w./][\w./+-]*", re.ASCII)
_PROJECT_SCRIPT = re.compile(r"\.?[\w/-]*/(?:test|fmt)")  # usual names, which system programs happen to have too
_EVERY_FILE_OF_A_KIND = re.compile(r"[^*?\[]*|\*+(?:[._]\w+)*")
# Routers that go by file names have steps such as `(shop)` and `[id].tsx`. Elsewhere a tool may read these as a glob.
_ROUTE_STEP = re.compile(r"\([\w-]+\)|\[\[?(?:\.\.\.)?[\w-]+\]\]?(?:\.\w+)*")
_HOST = re.compile(r"[a-z0-9][a-z0-9.-]*\.(?:[a-z]{2,}/.*|com|org|net|io)")
_LOCAL_PACKAGE = re.compile(r"\.|\.\.?/[^@]*|/[^@]*|[\w/-]+\.go")
_NO_FILE = frozenset({("output", "/dev/null"), ("message_file", "-")})
_FORBIDDEN_FLAG = "a flag that can run another program, or discard work"
_NOT_OFFERED = "it is not a kind of command that can be granted"


@dataclass(frozen=True, slots=True)
class Grantable:
    words: tuple[str, ...]  # the program and its plain words, none with a space
    flags: frozenset[str] = frozenset()  # `--flag`, `--flag=value`, `--flag value` or `NAME=value`
    runs_code: bool = True  # which the agent can edit

    @property
    def name(self) -> str:
        return " ".join(self.words)


def read_grantable(
    words: Sequence[Word], settings: Sequence[str], refusal: str | None
) -> tuple[Grantable, tuple[Word, ...], tuple[Word, ...]]:
    """The command's grant, the paths that it reads and those that it may write. Raises `Unlearnable` if it has none.

    `refusal` is why it is no reader, which is also the best reason to give for a program that only that table knows.
    """
    reading = _Reading(words, refusal or _NOT_OFFERED)
    return reading.finish(settings), tuple(reading.reads), tuple(reading.writes)


class _Reading:
    """One pass over a command's words."""

    def __init__(self, words: Sequence[Word], refusal: str) -> None:
        self.rest = deque(words)
        self.refusal = refusal
        self.words: list[str] = []
        self.flags: set[str] = set()
        self.reads: list[Word] = []
        self.writes: list[Word] = []
        self.tool = Tool()
        self.is_known = True
        self.is_projects_own = False  # the project chooses which copy of the program runs
        self.awaited = ""  # the kind of the operand that is still to name what runs
        self.hands_on = False  # after `--`, flags go to another program

    def finish(self, settings: Sequence[str]) -> Grantable:
        self._program()
        while self.rest:
            self._argument(self.rest.popleft())
        if self.awaited:
            raise Unlearnable("it names nothing to run, and may open a live shell")
        for setting in settings:
            self._variable(setting)
        if len(" ".join([*self.words, *self.flags])) > _LONGEST_GRANT:
            raise Unlearnable("it is too long to name on a button")
        return Grantable(tuple(self.words), frozenset(self.flags), self.tool.runs_code or self.is_projects_own)

    def _program(self) -> None:
        runner = None
        while True:
            name, length = self._heading()
            if name not in RUNNERS:
                break
            if runner not in (None, "any"):
                raise Unlearnable("it may fetch and run a package")
            runner = RUNNERS[name]
            self._take(length)
        if name:
            self.tool = TOOLS[name]
            self.awaited = self.tool.first
            self._take(length)
        if (runner == "npm" and not self.tool.from_npm) or (runner and not name and runner != "any"):
            raise Unlearnable("it may fetch and run a package")
        if not name:
            self._unknown_program()
        self.is_projects_own = bool(runner) or "/" in self.words[0]

    def _heading(self) -> tuple[str, int]:
        """The longest entry of the tables that the remaining words begin with, and how many words it has."""
        if not self.rest:
            raise Unlearnable("it names no program")
        texts = [word.text for word in list(self.rest)[:_LONGEST_HEADING]]
        program = _INSTALLED_IN_PROJECT.sub("", texts[0]) if _INSTALLED_IN_PROJECT.match(texts[0]) else texts[0]
        for length in range(len(texts), 0, -1):
            name = " ".join([ALIASES.get(program, program), *texts[1:length]])
            if (name in TOOLS or name in RUNNERS) and name.count(" ") == length - 1:
                return name, length
        return "", 0

    def _take(self, length: int) -> None:
        self.words += [self.rest.popleft().text for _ in range(length)]

    def _unknown_program(self) -> None:
        word = self.rest.popleft()
        name = dangers.program_name(word.text)
        if self.rest and (why := REASONS.get(f"{name} {self.rest[0].text}")):
            raise Unlearnable(why)
        dangers.refuse_program(word.text)
        if not _PROGRAM.fullmatch(word.text):
            raise Unlearnable("it names no program")
        if {name, posixpath.basename(word.text)} & KNOWN_PROGRAMS and not _PROJECT_SCRIPT.fullmatch(word.text):
            raise Unlearnable(_NOT_OFFERED if self.words or self.refusal == "unknown program" else self.refusal)
        self.is_known = False
        if "/" in word.text:
            self._name("script", word)
        else:
            self._name("word", word)
            self.awaited = "word"  # alone it may be a prompt, and its first file may be a script

    def _argument(self, word: Word) -> None:
        text = word.text
        if word.is_glob and text[0] in "*?[-+":
            raise Unlearnable("a glob that could expand to a flag")
        if text == "-":
            raise Unlearnable("it reads a script from its input")
        if text == "--":
            if self.awaited or self.tool.only_listed:
                raise Unlearnable(_NOT_OFFERED)
            self.hands_on = True
        elif text.startswith("-"):
            self._flag(text)
        elif self.awaited:
            self._name(self.awaited, word)
            self.hands_on = self.awaited in ("script", "package")
            self.awaited = ""
        else:
            self._operand(word)

    def _operand(self, word: Word) -> None:
        kind = self.tool.operands
        if kind == "unknown" and _PLAINLY_A_PATH.fullmatch(word.text):
            self._unexplained_path(word)
        elif kind in ("unknown", "word"):
            self._name("word", word)
        else:
            self._value(kind, word)

    def _unexplained_path(self, word: Word) -> None:
        """It only looks like a path: the program may as well run it."""
        if re.search(r"\s", word.text):
            raise Unlearnable("an argument may be inline code")
        if not self.is_known and word.text.endswith(".sh"):
            dangers.refuse_word(posixpath.basename(word.text))
        self._value("write", word)

    def _name(self, kind: str, word: Word) -> None:
        """A word that says what runs, and so belongs to the grant."""
        if word.is_glob:
            raise Unlearnable("a glob where no list of paths may stand")
        if kind == "package" and not _LOCAL_PACKAGE.fullmatch(word.text):
            raise Unlearnable("it may fetch and run a package")
        if kind == "script" and not _PLAINLY_A_PATH.fullmatch(word.text):
            raise Unlearnable(
                REASONS.get(f"{self.words[-1]} {word.text}", _NOT_OFFERED) if self.words else _NOT_OFFERED
            )
        if kind != "word":
            dangers.refuse_program(word.text)
        if "=" in word.text:
            dangers.refuse_variable(word.text)
        self._check_unexplained(word, is_written=kind == "word")
        self.words.append(word.text)

    def _check_unexplained(self, word: Word, *, is_written: bool = True) -> None:
        dangers.refuse_word(word.text)
        if not self.is_known and self.words:  # it may be a wrapper that no table lists
            dangers.refuse_wrapped(word.text)
        paths = possible_paths(Word(word.text.removesuffix("...")))
        (self.writes if is_written else self.reads).extend(paths)

    def _flag(self, text: str) -> None:
        tool = self.tool
        option, equals, value = text.partition("=")
        if tool.whole_words and option[1:] in (*tool.flags, *tool.takes, *tool.never):
            option = option[1:]  # to Go, two dashes mean the same as one
        if _is_forbidden(option, tool):
            raise Unlearnable(_FORBIDDEN_FLAG)
        if self.hands_on and tool.first:  # what the table says of this program's flags does not hold for the next one
            self._unlisted_flag(text)
        elif option in tool.takes:
            self._value(tool.takes[option], Word(value) if equals else take_value(self.rest))
        elif option in tool.flags and (not equals or value in ("true", "false")):
            return
        elif text in tool.shown:
            self.flags.add(text)
        elif not self._cluster(text):
            self._unlisted_flag(text)

    def _cluster(self, text: str) -> bool:
        """Reads `-xvs`, `-j4` or `-am TEXT`, if the table lists every letter."""
        if self.tool.whole_words or text.startswith("--"):
            return False
        for end, letter in enumerate(text[1:], start=2):
            if kind := self.tool.takes.get(f"-{letter}"):
                self._value(kind, Word(text[end:]) if text[end:] else take_value(self.rest))
                return True
            if f"-{letter}" in self.tool.never:
                raise Unlearnable(_FORBIDDEN_FLAG)
            if f"-{letter}" not in self.tool.flags:
                return False
        return True

    def _unlisted_flag(self, text: str) -> None:
        dangers.refuse_flag(text)
        # Before a script's name, a flag is the interpreter's, and may load other code.
        if self.tool.only_listed or self.awaited in ("script", "package"):
            raise Unlearnable("unknown flag")
        self._check_unexplained(Word(text))
        following = self.rest[0] if self.rest and "=" not in text else Word("-")
        if text.partition("=")[0] in REHEARSALS:  # without it, the command would do more than was shown
            self.words.append(text)
        elif following.text.startswith("-"):
            self.flags.add(text)
        elif self.awaited or self.tool.operands == "word":  # whether a value or a task follows, both are named
            self.words.append(text)
            self._name("word", self.rest.popleft())
            self.awaited = self.awaited if self.is_known else ""
        elif _PLAINLY_A_PATH.fullmatch(following.text):
            self.flags.add(text)
            self._unexplained_path(self.rest.popleft())
        else:
            self._check_unexplained(take_value(self.rest))
            self.flags.add(f"{text} {following.text}")

    def _value(self, kind: str, word: Word) -> None:
        if (kind, word.text) in _NO_FILE:
            return
        kind = {"output": "write", "message_file": "read"}.get(kind, kind)
        if kind in ("read", "write"):
            (self.writes if kind == "write" else self.reads).extend(_paths_in(word, is_written=kind == "write"))
        elif word.is_glob:
            raise Unlearnable("a glob where no list of paths may stand")
        elif not (SCRIPT_CHECKS[kind](word.text) if kind in SCRIPT_CHECKS else SHAPES[kind].fullmatch(word.text)):
            raise Unlearnable("a value that is not allowed")

    def _variable(self, setting: str) -> None:
        if not self.tool.runs_code:
            raise Unlearnable("it sets a variable")
        if not HARMLESS_VARIABLE.fullmatch(setting):
            dangers.refuse_variable(setting)
            self._check_unexplained(Word(setting.partition("=")[2] or "."), is_written=False)
            if "DRY" in setting.upper():
                self.words.insert(0, setting)
            else:
                self.flags.add(setting)


def _paths_in(word: Word, *, is_written: bool) -> list[Word]:
    """The path, and what a tool that takes parentheses for a group would make of it."""
    path = PATH_FINDERS["test"](word.text)
    if _HOST.fullmatch(path):
        raise Unlearnable("an argument may be an address on the network")
    odd_steps = (step for step in path.split("/") if re.search(r"[(!]" if word.is_glob else r"[(!\[]", step))
    if not all(map(_ROUTE_STEP.fullmatch, odd_steps)):
        raise Unlearnable("a glob that could pick out a secret, or a file that steers an agent")
    if re.search(r"\A[-+]|[=;|&<>`{]|:/|\w@", path):
        raise Unlearnable("a value that is not allowed")
    is_glob = word.is_glob or bool(re.search(r"[*?]", path))  # many tools expand a quoted one themselves
    if is_glob and is_written and not all(map(_EVERY_FILE_OF_A_KIND.fullmatch, path.split("/"))):
        raise Unlearnable("a glob that could pick out a file that steers an agent")
    return [Word(text, is_glob) for text in dict.fromkeys([path, re.sub(r"[()]", "", path)])]


def _is_forbidden(option: str, tool: Tool) -> bool:
    """Also if it is cut short, as many programs allow."""
    if option in tool.flags or option in tool.takes or option in tool.shown:
        return False
    return option in tool.never or (option.startswith("--") and any(flag.startswith(option) for flag in tool.never))
