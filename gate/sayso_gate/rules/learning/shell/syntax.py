r"""Splits a shell line into commands, and refuses all syntax but the little that is listed here.

A general parser recovers from what it does not understand, and may miss a command that bash runs. This one takes a
character only as part of a token that it knows, so whatever it has not heard of ends in a question.

A possessive group ends in `|(?!)`, which matches nothing: without it, Python before 3.11.5 can end the match in the
wrong place.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice, product

from sayso_gate.rules.learning.patterns import Unlearnable
from sayso_gate.rules.learning.shell import documents
from sayso_gate.rules.learning.shell.programs import Word

LONGEST_LINE = 4096
_MOST_EXPANSIONS = 32

_UNKNOWN_SYNTAX = "it uses shell syntax that is not understood"
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_WORD_END = r"(?=[ \t\n;&|<>]|\Z)"
_STATUS = r"\$(?:\?(?!\[)|\{PIPESTATUS\[[0-9]\]\})"  # to zsh, a bracket after `$?` would start arithmetic
_PIECE = r"""
    (?P<plain> (?: [\w@%+=:,./^\#-]
                 | [\u0300-\u036f\u064b-\u065f\u0900-\u109f\u1780-\u17d3\u3099\u309a]  # accents and vowel signs
                 | (?<=[\w^}])~             # HEAD~1; anywhere else a tilde may be a home folder
                 | (?<=[@^/])\{\w+\}        # stash@{0}, repos/{owner}; other braces may multiply the word
                 | !(?![^ =])               # elsewhere it may recall history
                 | \$(?=[ \t\n]|\Z)          # as in -run=^$
               |(?!))++ )
  | (?P<wildcard> [*?] | \[[A-Za-z0-9_][A-Za-z0-9_-]*+\] )
  | \{(?P<choices> [\w./*-]+ (?:,[\w./*-]+)+ )\}(?!~)
  | (?P<status> EXIT_STATUS )
  | \\(?P<escaped> [ -~] )
  | '(?P<single> [^']*+ )'
  | "(?P<double> (?: [^"\\$`!] | \\[^\n] | \$(?=["\\|)/ ]) | EXIT_STATUS | !(?=["= \n]) |(?!))*+ )"
""".replace("EXIT_STATUS", _STATUS)
_PIECES = re.compile(_PIECE, re.X)
_WORD = rf"(?![\#]|=\w)(?:{re.sub(r'[?]P<[a-z]+>', '?:', _PIECE)}|(?!))++{_WORD_END}"  # to zsh, =ls is a path
_TOKEN = re.compile(
    rf"""
    (?P<blank> [ \t]++(?:\\\n)? | \#[^\n]*+ )
  | (?P<discard> (?: [12]?>>?[ ]*/dev/null | [12]?>&[12] ){_WORD_END}
               | &>[ ]*/dev/null(?=[ ]*(?:[;\n]|\Z)) )  # to sh, whatever followed this would be a new command
  | (?P<operator> && | \|\| | \|&? | [;\n] )
  | <[ ]*(?P<input> {_WORD} )
  | (?![0-9]+[<>])(?P<word> {_WORD} )
    """,
    re.X,
)
_ASSIGNMENT = re.compile(r"[A-Za-z_][A-Za-z0-9_]*=")
_ESCAPE_IN_DOUBLE_QUOTES = re.compile(r'\\([$`"\\])')
_STATUS_IN_DOUBLE_QUOTES = re.compile(rf"(?<!\\)(?:\\\\)*{_STATUS}")
_SHELL_WITH_SCRIPT = re.compile(r"(?:(?:/usr)?/bin/)?(?:bash|zsh|sh)\0(?:-l\0-c|-l?c)\0(?![-+])(?P<script>[^\0]+)")
_GLOB_CHARACTER = re.compile(r"[*?\[\]\\]")


@dataclass(slots=True)
class Command:
    after: str  # what joins it to the command before: `;`, `&&`, `||` or `|`
    settings: list[str] = field(default_factory=list)  # NAME=value, before the program
    words: list[Word] = field(default_factory=list)
    inputs: list[Word] = field(default_factory=list)  # files after `<`
    is_literal: bool = True  # its text in the line shows its words: no braces, `$?` or here-document
    start: int = 0  # where it stands in the line
    end: int = 0


def commands_run_by(line: str) -> list[Command]:
    """Like `parse`, but a line that is nothing but `bash -lc 'SCRIPT'` stands for its script."""
    first, *others = commands = parse(line)
    if others:
        return commands
    shell = _SHELL_WITH_SCRIPT.fullmatch("\0".join(word.text for word in first.words))
    is_plain = first.is_literal and not (first.settings or first.inputs or any(word.is_glob for word in first.words))
    return parse(shell["script"]) if shell and is_plain else commands


def parse(line: str) -> list[Command]:
    """At least one command, each with at least one word."""
    if len(line) > LONGEST_LINE:
        raise Unlearnable("it is too long to judge")
    if _CONTROL_CHARACTER.search(line):
        raise Unlearnable("it holds a control character")
    commands, command, begun = [], Command(";"), False
    for kind, text, (start, end) in _tokens(line):
        if kind != "operator":
            _add(command, kind, text)
            command.start, command.end = command.start if begun else start, end
            begun = True
        elif command.words:
            commands.append(command)
            command, begun = Command({"\n": ";", "|&": "|"}.get(text, text)), False
        elif begun or text != "\n":
            raise Unlearnable(_UNKNOWN_SYNTAX)
    if command.words:
        commands.append(command)
    elif begun or command.after != ";" or not commands:
        raise Unlearnable(_UNKNOWN_SYNTAX)
    return commands


def _tokens(line: str) -> Iterator[tuple[str, str, tuple[int, int]]]:
    position = 0
    while position < len(line):
        if document := documents.AS_WORD.match(line, position):
            yield "message", documents.word_of(document), document.span()
            position = document.end()
            continue
        if document := documents.AS_INPUT.match(line, position):
            yield "document", "", document.span()
            position = document.end()
            continue
        token = _TOKEN.match(line, position)
        if token is None or token.lastgroup is None:
            raise Unlearnable(_why_not(line[position:]))
        if token.lastgroup != "blank":
            yield token.lastgroup, token[token.lastgroup], token.span()
        position = token.end()


def _why_not(rest: str) -> str:
    """Only words the refusal; it decides nothing."""
    if re.match(r"[0-9&]?>", rest):
        return "it redirects output to a file"
    if rest.startswith("<<"):
        return "it holds a here-document"
    if re.match(r'(?:"[^"]*?|\S*?)[$`]', rest):
        return "it uses a variable or a substitution"
    return _UNKNOWN_SYNTAX


def _add(command: Command, kind: str, text: str) -> None:
    if kind == "input":
        command.inputs.append(_unquote(text))
    elif kind == "word" and not command.words and _ASSIGNMENT.match(text):
        command.settings.append(_unquote(text).text)
    elif kind == "word":
        _add_word(command, text)
    elif kind in ("message", "document"):
        if [word.text for word in command.words[:2]] != ["git", "commit"]:  # to most programs it would be a script
            raise Unlearnable("it holds a here-document")
        command.is_literal = False
        command.words += [Word(text)] if kind == "message" else []


def _add_word(command: Command, word: str) -> None:
    """Expands its braces, as in `*.{ts,tsx}`."""
    pieces = list(_PIECES.finditer(word))
    if len(pieces) == 1 and pieces[0]["plain"] == word:  # as most are
        command.words.append(Word(word))
        return
    choices = [piece["choices"].split(",") if piece["choices"] else [piece[0]] for piece in pieces]
    words = ["".join(chosen) for chosen in islice(product(*choices), _MOST_EXPANSIONS + 1)]
    if len(words) > (_MOST_EXPANSIONS if command.words else 1):
        raise Unlearnable(_UNKNOWN_SYNTAX)
    is_echoed = command.words[:1] == [Word("echo")]
    command.is_literal &= len(words) == 1 and not any(map(_holds_status, pieces))
    command.words += [_unquote(text, may_hold_status=is_echoed) for text in words]


def _holds_status(piece: re.Match[str]) -> bool:
    """`$?` becomes a number that the line does not show, so it may only be printed."""
    return bool(piece["status"] or _STATUS_IN_DOUBLE_QUOTES.search(piece["double"] or ""))


def _unquote(word: str, *, may_hold_status: bool = False) -> Word:
    text, is_glob, quotes_a_wildcard = "", False, False
    for piece in _PIECES.finditer(word):
        kind = piece.lastgroup or ""
        if _holds_status(piece) and not may_hold_status:
            raise Unlearnable("it uses a variable or a substitution")
        if kind == "choices":
            raise Unlearnable(_UNKNOWN_SYNTAX)
        part = _ESCAPE_IN_DOUBLE_QUOTES.sub(r"\1", piece[kind]) if kind == "double" else piece[kind]
        if kind == "wildcard":
            is_glob = True
        elif kind != "plain" and _GLOB_CHARACTER.search(part):
            quotes_a_wildcard = True
        text += part
    if is_glob and quotes_a_wildcard:  # without its quotes, the text would match other names
        raise Unlearnable(_UNKNOWN_SYNTAX)
    return Word(text, is_glob)
