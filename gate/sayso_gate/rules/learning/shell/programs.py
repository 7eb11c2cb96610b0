"""What one simple command does, according to the table of known programs.

Every word must be accounted for by the program's entry, as a subcommand, an option, a value or an operand.
"""

import glob
import posixpath
import re
from collections import deque
from collections.abc import Sequence

from msgspec import Struct

from sayso_gate.model.disk_checks import FileFilter
from sayso_gate.rules.learning.patterns import Family, Unlearnable
from sayso_gate.rules.learning.searches import Option, filter_of_command
from sayso_gate.rules.learning.shell.git_contents import GitContents, contents_shown
from sayso_gate.rules.learning.shell.programs_table import ALIASES, ENTRIES, REASONS, SHAPES, Entry
from sayso_gate.rules.learning.shell.scripts import PATH_FINDERS, SCRIPT_CHECKS

_COUNT_FLAG = re.compile(r"-[0-9]+")
_WILDCARD = re.compile(r"[*?\[]")
_PATH_KINDS = frozenset({"read", "write", "search", "folder", *PATH_FINDERS})
_WHOLE_FOLDER_KINDS = frozenset({"search", "git_search", "git_write"})  # with no operand, they mean "."
_GIT_EFFECTS = {"git_compared": "search", "git_search": "search", "git_write": "write"}
_EXCLUSION = re.compile(r":(?:[!^]|\(exclude\))(?!.*\.\.)[\w./*-]+")
_TAKE_EXCLUSIONS = frozenset(f"git {name}" for name in ("add", "diff", "grep", "log", "ls-files", "show", "status"))
_NO_ENTRY = Entry()
KINDS = frozenset({"pair", *_PATH_KINDS, *SCRIPT_CHECKS, *SHAPES})


class Word(Struct, frozen=True):
    text: str  # with its quotes removed
    is_glob: bool = False


class Use(Struct, frozen=True):
    family: Family
    name: str  # program and subcommand, never an argument's value
    reads: tuple[Word, ...] = ()
    writes: tuple[Word, ...] = ()
    searches: tuple[Word, ...] = ()  # those of `reads` whose files are read recursively, hidden ones included
    git: GitContents | None = None
    file_filter: FileFilter = FileFilter()


def read_program(words: Sequence[Word]) -> Use:
    """Account for all of a simple command's words, or raise `Unlearnable`."""
    return _Reading(words).finish()


class _Reading:
    """One pass over a command's words."""

    def __init__(self, words: Sequence[Word]) -> None:
        self.rest = deque(words)
        self.name = ""
        self.entry = _NO_ENTRY
        self.given: set[str] = set()
        self.options: list[Option] = []
        self.operands: list[Word] = []
        self.options_ended = False
        self.before_dashes: int | None = None  # how many operands stand before `--`
        self.folder = ""  # where an option such as `git -C` has moved to
        self.paths: dict[str, list[Word]] = {"read": [], "write": [], "search": []}

    def finish(self) -> Use:
        while self.rest:
            self._word(self.rest.popleft())
        if self.entry.family is None:
            raise self._unknown("")
        if self.entry.needs_one_of and not self.entry.needs_one_of & self.given:
            raise self._unknown("", "a missing flag")
        self._place_operands()
        reads, writes, searches = (tuple(self.paths[kind]) for kind in ("read", "write", "search"))
        file_filter = filter_of_command(self.name, self.options)
        return Use(self.entry.family, self.name, reads + searches, writes, searches, self._git_contents(), file_filter)

    def _git_contents(self) -> GitContents | None:
        texts, dashes = [word.text for word in self.operands], self.before_dashes
        first = 1 if self._form().startswith("text ") else 0  # the pattern of `git grep`
        paths = None if dashes is None else texts[max(dashes, first) :]
        return contents_shown(self.entry, self.given, self.folder, texts[first:dashes], paths)

    def _word(self, word: Word) -> None:
        entry, text = self.entry, word.text
        if self._enter(word) or self._only_excludes(word):
            return
        if self.options_ended or entry.no_options:
            self.operands.append(word)
        elif text == "--" and entry.family and not entry.whole_words:
            self._check_option_position()
            self.options_ended, self.before_dashes = True, len(self.operands)
        elif text in entry.flags or (text.startswith("-") and text != "-"):
            self._check_option_position()
            self._option(word)
        elif entry.family is None:
            raise self._unknown(text)
        elif word.is_glob and _WILDCARD.match(text) and not entry.bare_globs:
            raise Unlearnable("a glob that could expand to a flag")
        else:
            self.operands.append(word)

    def _enter(self, word: Word) -> bool:
        """Move to the program or subcommand that this word names, if it names one."""
        if self.operands or self.options_ended or word.is_glob or " " in word.text:
            return False
        name = f"{self.name} {word.text}" if self.name else word.text
        name = ALIASES.get(name, name)
        if name not in ENTRIES:
            return False
        self.name, self.entry, self.given = name, ENTRIES[name], set()
        return True

    def _only_excludes(self, word: Word) -> bool:
        """Git's `':!vendor'` narrows what a command reaches, so the command is judged without it."""
        if self.name not in _TAKE_EXCLUSIONS:
            return False
        lacks_pattern = self._form().startswith("text ") and not self.operands
        is_among_paths = (self.options_ended and not lacks_pattern) or Word(".") in self.operands
        return is_among_paths and bool(_EXCLUSION.fullmatch(word.text))

    def _unknown(self, text: str, otherwise: str = "") -> Unlearnable:
        reason = REASONS.get(f"{self.name} {text}".strip()) or REASONS.get(self.name)
        return Unlearnable(reason or otherwise or ("unknown subcommand" if self.name else "unknown program"))

    def _check_option_position(self) -> None:
        # BSD's programs, and GNU's in POSIX mode, take such a word for one more file.
        if self.operands and not self.entry.options_anywhere:
            raise Unlearnable("a flag after an operand")

    def _option(self, word: Word) -> None:
        entry, text = self.entry, word.text
        option, equals, value = text.partition("=")
        # Whatever `--include=*.py` expands to is the same option again.
        if word.is_glob and not (option.startswith("--") and entry.takes.get(option) == "filter"):
            raise Unlearnable("a glob where no list of paths may stand")
        if text.startswith("--") or entry.whole_words:
            self._apply(option, value if equals else None)
        elif not ("-NUM" in entry.flags and _COUNT_FLAG.fullmatch(text)):
            for end, letter in enumerate(text[1:], start=2):
                option = f"-{letter}"
                if option in entry.takes or option in entry.attached:
                    self._apply(option, text[end:] or None)
                    break
                self._apply(option, None)

    def _apply(self, option: str, value: str | None) -> None:
        entry = self.entry
        self.given.add(option)
        follows = value is None and option in entry.takes and self.rest
        self.options.append((option, self.rest[0].text if follows else value))
        if value is not None and (kind := entry.takes.get(option) or entry.attached.get(option)):
            self._value(kind, Word(value))
        elif kind := entry.takes.get(option):
            for _ in range(2 if kind == "pair" else 1):
                self._value("text" if kind == "pair" else kind, take_value(self.rest))
        elif value is not None or not (option in entry.flags or option in entry.attached):
            raise self._unknown(option, "unknown flag")

    def _form(self) -> str:
        forms = (form for option, form in self.entry.operands_with.items() if option in self.given)
        return next(forms, self.entry.operands)

    def _place_operands(self) -> None:
        entry, waiting = self.entry, deque(self.operands)
        for slot in self._form().split():
            kind = slot.rstrip("?*")
            is_list = slot.endswith("*")
            if not waiting and slot == kind:
                raise Unlearnable("a missing operand")
            words = [waiting.popleft() for _ in range(len(waiting) if is_list else min(1, len(waiting)))]
            if any(word.is_glob for word in words) and not (is_list and kind in _PATH_KINDS):
                raise Unlearnable("a glob where no list of paths may stand")
            if kind == "read" and entry.recursive & self.given:
                kind = "search"
            if not words and kind in _WHOLE_FOLDER_KINDS:
                words = [Word(".")]
            for word in words:
                self._value(kind, word)
        if waiting:
            raise self._unknown(waiting[0].text, "an operand that is not allowed")

    def _value(self, kind: str, word: Word) -> None:
        if kind in _PATH_KINDS:
            self._path(kind, word)
        elif kind in SCRIPT_CHECKS:
            if not SCRIPT_CHECKS[kind](word.text):
                raise Unlearnable(f"a script for {kind} that may do more than print")
        elif kind not in SHAPES or not SHAPES[kind].fullmatch(word.text):
            raise Unlearnable("a value that is not allowed")

    def _path(self, kind: str, word: Word) -> None:
        if kind in PATH_FINDERS:
            path = PATH_FINDERS[kind](word.text)
            if word.is_glob and path != word.text:
                raise Unlearnable("a glob where no list of paths may stand")
            # Git expands wildcards itself, quoted or not.
            word = Word(path, word.is_glob or (kind.startswith("git_") and bool(_WILDCARD.search(path))))
            kind = _GIT_EFFECTS.get(kind, "read")
        if word.text.startswith("-") and word.text != "-":
            raise Unlearnable("a path that looks like a flag")
        if self.folder and not word.text.startswith("~"):
            folder = glob.escape(self.folder) if word.is_glob else self.folder
            word = Word(posixpath.join(folder, word.text), word.is_glob)
        if kind == "folder":
            self.folder, kind = word.text, "read"
        self.paths[kind].append(word)


def take_value(rest: deque[Word]) -> Word:
    """The word after a flag that needs one."""
    if not rest:
        raise Unlearnable("a flag without its value")
    if rest[0].is_glob:
        raise Unlearnable("a glob where no list of paths may stand")
    return rest.popleft()
