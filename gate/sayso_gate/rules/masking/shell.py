"""Reads any text as a shell would, far enough to tell words from operators, and literal text from what is expanded.

Learning's reader refuses what it does not know. This one must take anything, and say where each word stands.

A possessive group ends in `|(?!)`, which matches nothing: without it, Python before 3.11.5 can end the match in the
wrong place.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator

from msgspec import Struct

_MOST_WORDS = 1000  # a longer command is read as several, which bounds the memory

_QUOTED = r"""\$'(?:[^'\\]|\\.|(?!))*+'|'[^']*+'|"(?:[^"\\]|\\.|(?!))*+\""""
_WORD = rf"""(?:{_QUOTED}|\\[^\n]|\$\{{[^\s{{}}]*+\}}|(?!\$\()[^\s;&|<>()`'"\\]|(?!))++"""
_TOKEN = re.compile(
    rf"""(?P<comment>(?<![^\s;&|])\#[^\n]*+) | (?![0-9][<>])(?P<word>{_WORD}) | (?P<input><<<)
    | <<-?[ \t]*+(?P<delimiter>["'\\]?[\w.-]++["']?) | (?P<redirect>[<>]++&?|&>) | \\\n
    | (?P<operator>\|\||&&|[;&|()`\n])""",
    re.X | re.S,
)
_PIECE = re.compile(rf"""{_QUOTED}|\\.|(?:[^'"\\$]|\$(?!')|(?!))++|.""", re.S)
_ESCAPE = re.compile(r"""\\([$`"\\])""")
_EXPANSION = re.compile(r"\\.|(\$[\w{(@*]|`)", re.S)
_LINE = re.compile(r"[^\n]*+\n?")


class Piece(Struct, frozen=True):
    """A stretch of a word under one sort of quoting."""

    start: int  # inside its quotes
    source: str
    quote: str  # a quotation mark, a backslash, or nothing

    @property
    def end(self) -> int:
        return self.start + len(self.source)

    @property
    def text(self) -> str:
        return _ESCAPE.sub(r"\1", self.source) if self.quote == '"' and "\\" in self.source else self.source

    def escapes(self) -> list[int]:
        """Where in `text` a backslash was dropped."""
        found = _ESCAPE.finditer(self.source) if self.quote == '"' else ()
        return [match.start() - count for count, match in enumerate(found)]

    def position(self, offset: int, escapes: list[int]) -> int:
        return self.start + offset + bisect_left(escapes, offset)

    def literal_end(self, start: int, end: int) -> int:
        """Where the first expansion between two positions starts; `end` if there is none."""
        if self.quote not in ("'", "\\"):
            for match in _EXPANSION.finditer(self.source, start - self.start, end - self.start):
                if match[1]:
                    return self.start + match.start()
        return end


class Word(Struct, frozen=True):
    start: int
    end: int
    text: str  # without quotes and escapes
    pieces: list[Piece]


class Command(Struct):
    words: list[Word] = []
    inputs: list[Word] = []  # after `<<<`
    outputs: list[Word] = []  # after `>`
    sources: list[Word] = []  # after `<`, `<&` or `>&`
    texts: list[Piece] = []  # here-documents and comments
    is_piped: bool = False  # into the next command


def commands_in(text: str) -> Iterator[Command]:
    """The body of a here-document comes as a command of its own, with no words.

    A quote left open is passed over, and so is the number before a redirection, as in `2>&1`.
    """
    command, position, before = Command(), 0, ""
    delimiters: list[str] = []
    in_arithmetic = 0  # the parentheses open since `((`, where `<<` is a shift
    while token := _TOKEN.search(text, position):
        position, kind = token.end(), token.lastgroup
        if kind == "word" and before == "output":
            command.outputs.append(_word(token))
        elif kind == "word" and before == "redirect":
            command.sources.append(_word(token))
        elif kind == "word":
            (command.inputs if before == "input" else command.words).append(_word(token))
        elif token[0] == "(" and (in_arithmetic or text.startswith("(", position)):
            in_arithmetic += 1
        elif token[0] == ")" and in_arithmetic:
            in_arithmetic -= 1
        elif kind == "delimiter" and not in_arithmetic:
            delimiters.append(token["delimiter"])
        elif kind == "comment":
            command.texts.append(Piece(token.start() + 1, token[0][1:], "'"))
        if kind == "operator" or len(command.words) == _MOST_WORDS:
            if command.words or command.texts or command.outputs or command.sources or command.inputs:
                command.is_piped = token[0] == "|"
                yield command
            command = Command()
        if token[0] == "\n":
            for delimiter in delimiters:
                body, position = _here_document(text, position, delimiter)
                yield Command(texts=[body])
            delimiters.clear()
        before = "output" if kind == "redirect" and token[0].endswith(">") else kind or ""
    yield command


def _word(token: re.Match[str]) -> Word:
    start, source = token.start(), token[0]
    if "'" not in source and '"' not in source and "\\" not in source:
        return Word(start, token.end(), source, [Piece(start, source, "")])
    pieces = [_piece(start + match.start(), match[0]) for match in _PIECE.finditer(source)]
    return Word(start, token.end(), "".join(piece.text for piece in pieces), pieces)


def _piece(start: int, source: str) -> Piece:
    if source.startswith("$'"):
        return Piece(start + 2, source[2:-1], "'")
    if source[0] in "'\"":
        return Piece(start + 1, source[1:-1], source[0])
    return Piece(start + 1, source[1:], "\\") if source[0] == "\\" else Piece(start, source, "")


def _here_document(text: str, start: int, delimiter: str) -> tuple[Piece, int]:
    """Its body, and where the script goes on."""
    name = delimiter.strip("\"'\\")
    last = next(line for line in _LINE.finditer(text, start) if not line[0] or line[0].strip() == name)
    return Piece(start, text[start : last.start()], "" if name == delimiter else "'"), last.end()
