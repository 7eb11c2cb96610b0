"""The dangers of a shell line, through whatever on it runs something else.

That includes pipes, substitutions, `sudo`, `sh -c`, `xargs`, `find -exec` and `ssh`. A line that is too long or too
deeply nested to read is itself reported as a danger.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import dropwhile, pairwise

from sayso_gate.model.danger import Danger
from sayso_gate.rules.dangers.places import Place
from sayso_gate.rules.dangers.programs import dangers_of_program, is_kind, operand_positions, table
from sayso_gate.rules.dangers.sql import dangers_in_sql
from sayso_gate.rules.learning.shell.dangers import program_name
from sayso_gate.rules.masking.shell import Command, Piece, commands_in

_MOST_WORDS = 20_000
_CHARACTERS_A_WORD = 50  # text that is read again counts by its length too
_DEEPEST = 6
_LONGEST_NAME = 200
_LONGEST_SUBSTITUTION = 4096  # characters, after its first inner quote
_BEFORE_PROGRAM = re.compile(r"\w++\+?=|(?:[!{]|if|then|elif|else|while|until|do)\Z")
_SUBSTITUTION = re.compile(r"(?<!\\)(?:\$\(|`)")
_BALANCED = re.compile(r"(?:[^()]++|\([^()]*+\))*")
_SCRIPT_FLAG = re.compile(r"-[a-z]{0,5}c|--command|-Command|/c")
_FIND_RUNS = ("-exec", "-execdir", "-ok", "-okdir")
_ELSEWHERE = Place(project=None, folder=None)  # on another machine, or in a container


def dangers_in_line(line: str, place: Place) -> set[Danger]:
    reader = _Reader()
    reader.script(line, place, depth=0)
    return reader.found


@dataclass(slots=True)
class _Run:
    """A program that does its own work, seen through its launchers."""

    program: str
    words: Sequence[str]
    place: Place

    @property
    def runs_input(self) -> bool:
        if self.program in ("source", "."):
            return not self.words or self.words[0] in ("<", "/dev/stdin")
        is_interpreter = is_kind(self.program, "shells") or is_kind(self.program, "interpreters")
        return is_interpreter and (not operand_positions(self.program, self.words) or self.words[0] in ("-s", "-"))


@dataclass(slots=True)
class _Reader:
    found: set[Danger] = field(default_factory=set)
    words_left: int = _MOST_WORDS

    def script(self, text: str, place: Place, depth: int) -> None:
        if depth and not self._can_afford(len(text) // _CHARACTERS_A_WORD, depth):
            return
        pipeline: list[_Run] = []  # what feeds the next command
        last, outer = None, []
        for command in commands_in(text):
            if not self._can_afford(1 + len(command.words) + len(command.outputs) + len(command.sources), depth):
                return
            for piece in _pieces(command):
                if piece.quote not in ("'", "\\") and (opening := _SUBSTITUTION.search(piece.source)):
                    self.script(text[piece.start + opening.start() : _substitution_end(text, piece)], place, depth + 1)
            self.found.update(place.dangers(Danger.WRITES_OUTSIDE, [word.text for word in command.outputs]))
            if not command.words:
                bodies = (piece.text for piece in command.texts if text[piece.start - 1] == "\n")  # and no comments
                self._feed(last, "\n".join(bodies), depth)
                continue
            start = command.words[0].start
            if text[start - 1 : start] == "(":
                outer.append(place)
            run = self._command([word.text for word in command.words], place, depth)
            self._feed(run, "\n".join(word.text for word in command.inputs), depth)
            if pipeline and command.words[0].text == "ssh":
                self.found.add(Danger.SENDS_DATA)
            if pipeline:
                self._pipe(pipeline, run, depth)
            elif last and text[start - 2 : start] == "<(":
                self._pipe([run], last, depth)
            last, pipeline = run, [*pipeline[-_DEEPEST:], run] if command.is_piped else []
            if run.program in ("cd", "pushd"):
                place = place.moved_to(run.words[-1] if run.words else "~")
                self.found.update(place.dangers(Danger.LEAVES_PROJECT, ["."]))
            if outer and text.startswith(")", command.words[-1].end):  # a subshell's `cd` ends with it
                place = outer.pop()

    def _command(self, words: Sequence[str], place: Place, depth: int) -> _Run:
        first, *rest = list(dropwhile(_BEFORE_PROGRAM.match, words)) or [""]
        run = _Run(program_name(first[-_LONGEST_NAME:]), rest, place)
        if not self._can_afford(len(words) if depth else 0, depth):
            return run
        self.found.update(dangers_of_program(run.program, rest, place))
        if is_kind(run.program, "databases"):
            self.found.update(*(dangers_in_sql(_without_flag(word)) for word in rest))
        if is_kind(run.program, "shells"):
            for flag, script in pairwise(rest):
                if _SCRIPT_FLAG.fullmatch(flag):
                    self._inner_script(script, place, depth)
        if run.program == "find":
            for at in [at for at, word in enumerate(rest) if word in _FIND_RUNS][:_DEEPEST]:
                folder = rest[0][:_LONGEST_NAME]
                self._command([folder if word == "{}" else word for word in rest[at + 1 :]], place, depth + 1)
        return self._launched(run, depth) or run

    def _launched(self, run: _Run, depth: int) -> _Run | None:
        launcher, words = table().launchers.get(run.program), run.words
        if launcher is None or (run.program == "command" and "-v" in words[:1]):
            return None
        operands = operand_positions(run.program, words)
        if launcher.subcommand:
            named = [re.fullmatch(launcher.subcommand, words[at]) is not None for at in operands[:2]]
            operands = operands[named.index(True) + 1 :] if any(named) else []
        if len(operands) <= launcher.skips:
            return None
        inner, place = words[operands[launcher.skips] :], _ELSEWHERE if launcher.is_remote else run.place
        if launcher.joins and " " in inner[0]:
            self._inner_script(" ".join(inner), place, depth)
            return None
        return self._command(inner, place, depth + 1)

    def _inner_script(self, script: str, place: Place, depth: int) -> None:
        substituted = script[2:].split(maxsplit=1) if script.startswith("$(") else []
        if substituted and is_kind(substituted[0], "downloaders"):
            self.found.add(Danger.RUNS_DOWNLOAD)
        self.script(script, place, depth + 1)

    def _pipe(self, sources: Sequence[_Run], run: _Run, depth: int) -> None:
        if run.runs_input and any(is_kind(source.program, "downloaders") for source in sources):
            self.found.add(Danger.RUNS_DOWNLOAD)
        if sources[-1].program in ("echo", "printf"):
            self._feed(run, " ".join(sources[-1].words), depth)
        if sources[0].program == "find" and run.program == "rm":
            self.found.update(run.place.dangers(Danger.DELETES_FILES, sources[0].words[:1]))

    def _feed(self, run: _Run | None, text: str, depth: int) -> None:
        """Text on a program's input is data, unless the program runs it."""
        if not (run and text):
            return
        if is_kind(run.program, "databases"):
            self.found.update(dangers_in_sql(text))
        elif run.program == "ssh" or (is_kind(run.program, "shells") and run.runs_input):
            self.script(text, _ELSEWHERE if run.program == "ssh" else run.place, depth + 1)

    def _can_afford(self, words: int, depth: int) -> bool:
        self.words_left -= words
        if self.words_left < 0 or depth > _DEEPEST:
            self.found.add(Danger.UNCHECKED)
            return False
        return True


def _pieces(command: Command) -> list[Piece]:
    words = (*command.words, *command.inputs, *command.outputs, *command.sources)
    return [*command.texts, *(piece for word in words for piece in word.pieces)]


def _substitution_end(text: str, piece: Piece) -> int:
    """In `"$(rm "a b")"` the piece ends at the second quote, but the substitution goes on."""
    is_open = piece.source.count("(") > piece.source.count(")") or "case " in piece.source  # its `)` closes nothing
    if piece.quote != '"' or not is_open:
        return piece.end
    limit = piece.end + _LONGEST_SUBSTITUTION
    earliest = balanced.end() if (balanced := _BALANCED.match(text, piece.end, limit)) else piece.end
    closing = text.find(')"', earliest, limit)
    if closing >= 0:
        return closing + 2
    return earliest if text.startswith(")", earliest) else piece.end


def _without_flag(word: str) -> str:
    return word.partition("=")[2] if word.startswith("--") else word
