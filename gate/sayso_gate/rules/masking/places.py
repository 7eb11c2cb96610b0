"""Finds every place in a text where a secret may stand.

In a script, a place is literal text within one word, so a mask covers no operator, expansion or program. What a script
quotes is read again: as a script if something there runs text, and otherwise as a file.

A possessive group ends in `|(?!)`, which matches nothing: without it, Python before 3.11.5 can end the match in the
wrong place.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import lru_cache

from sayso_gate.rules.masking.commands import (
    Argument,
    after_user,
    piped_secret,
    program_name,
    reads_secret,
    secret_arguments,
)
from sayso_gate.rules.masking.fields import fields_in
from sayso_gate.rules.masking.formats import hosts_in, tokens_in, url_passwords
from sayso_gate.rules.masking.shell import Command, Piece, Word, commands_in
from sayso_gate.rules.masking.tables import PLAIN, PROGRAMS, RUNNERS, Kind, may_hold_secret
from sayso_gate.rules.masking.values import NEXT_SETTING, SCHEME, Place

_LONGEST_KEPT = 1000  # characters
_DEEPEST = 4  # levels of quoting
_SHORTEST = 6  # characters that a name and its value take

_RUNS_TEXT = re.compile(rf"(?<![\w.-])(?:{'|'.join(sorted(RUNNERS))})(?![\w./:@-])")
_LINE = re.compile(rf"(?:\\\n|[^\n]|(?!)){{{_SHORTEST},}}+")
_OPTION = re.compile(r"\s--?[A-Za-z]|\bset\b")
_URL = re.compile(r"[a-z][\w+:]{1,30}//\S++")
_NAME = re.compile(r"[\w-]++")


def places_in(text: str, *, is_script: bool | None) -> list[Place]:
    """If the caller cannot tell, a single line is taken for a script, unless it is just a URL."""
    if is_script is None:
        is_script = "\n" not in text and not _URL.fullmatch(text)
    return list((_places_of_line if len(text) <= _LONGEST_KEPT else _places)(text, is_script))


def _places(text: str, is_script: bool) -> list[Place]:
    read = list(_read(text, 0, is_script=is_script))
    names = {place.start for place in read if place.kind is Kind.NAME}
    places = [*tokens_in(text), *(place for place in read if place.start not in names)]
    hosts = hosts_in(text) if places else []
    ends = [end for _, end in hosts]

    def covers_host(place: Place) -> bool:
        following = bisect_right(ends, place.start)
        return following < len(hosts) and hosts[following][0] < place.end

    return [place for place in places if not covers_host(place)] if hosts else places


_places_of_line = lru_cache(maxsize=8)(_places)  # a line is read for its card, and a moment later for history


def _read(text: str, depth: int, *, is_script: bool) -> Iterator[Place]:
    return _in_script(text, depth) if is_script else _in_file(text, depth)


def _in_file(text: str, depth: int) -> Iterator[Place]:
    yield from (place for _, place in fields_in(text))
    yield from url_passwords(text)
    for line in _LINE.finditer(text):
        is_command = _OPTION.search(line[0]) or not PROGRAMS.keys().isdisjoint(_NAME.findall(line[0]))
        if is_command and " " in line[0] and depth < _DEEPEST and may_hold_secret(line[0]):
            script = line[0].lstrip("\ufeff \t+-")  # a diff's mark, or a list's
            yield from (place.moved(line.end() - len(script)) for place in _in_script(script, depth + 1))


def _in_script(text: str, depth: int) -> Iterator[Place]:
    fields = [*fields_in(text), *((place.start - 1, place) for place in url_passwords(text))]
    fields.sort(key=lambda field: field[1].start, reverse=True)
    before, is_run = Command(), False
    for command in commands_in(text):
        words = [word.text for word in command.words]
        # A here-document follows its command, and a pipe may hand quoted text to a shell.
        if words:
            is_run = not RUNNERS.isdisjoint(map(program_name, words)) or (
                command.is_piped and _feeds_runner(text, command)
            )
        arguments = [it for it in secret_arguments(words) if not (is_run and _starts_script(command, it))]
        for argument in arguments:
            yield from _in_word(command.words[argument.number], argument)
        if (before.is_piped or command.inputs) and reads_secret(words):
            yield from _in_input(before, command)
        taken = {command.words[argument.number].start for argument in arguments}
        yield from _in_words(command, fields, taken)
        if depth < _DEEPEST:
            others = [word for word in command.words + command.inputs if word.start not in taken]
            for piece in [piece for word in others for piece in word.pieces if piece.quote] + command.texts:
                yield from _in_quotes(piece, depth + 1, is_run=is_run)
        before = command


def _starts_script(command: Command, argument: Argument) -> bool:
    """`ssh host "TOKEN=x deploy"` is no single setting."""
    first = command.words[argument.number].pieces[0]
    return argument.is_setting and bool(first.quote) and " " in first.source


def _feeds_runner(text: str, command: Command) -> bool:
    end = command.words[-1].end
    return _RUNS_TEXT.search(text[end : end + 80].partition("\n")[0]) is not None


def _in_word(word: Word, argument: Argument) -> Iterator[Place]:
    """The rest of a word from an offset, as far as it is literal."""
    offset = argument.offset
    if scheme := SCHEME.match(word.text, offset):
        offset = scheme.end()
    value, pieces = word.text[offset:], iter(word.pieces)
    for first in pieces:
        if offset < len(first.text):
            break
        offset -= len(first.text)
    else:
        return
    start, rest = first.position(offset, first.escapes()), list(pieces)
    end = _balanced_end(word, first, rest)
    for piece in (first, *rest):
        literal_end = piece.literal_end(max(start, piece.start), piece.end)
        # In `password=x&amount=5`, the quotes are around the name too, and hold more than the value.
        is_shared = argument.is_setting and piece is first and (offset or not piece.quote)
        if is_shared and (following := NEXT_SETTING.search(piece.source, start - piece.start)):
            literal_end = min(literal_end, piece.start + following.start())
        if literal_end < piece.end:
            end = min(literal_end, first.end)
            value = first.source[start - first.start : end - first.start]
            break
    yield Place(start - (first.quote == "\\"), end, value, argument.kind, argument.name)


def _balanced_end(word: Word, first: Piece, rest: list[Piece]) -> int:
    """Where a mask from within `first` may end and leave its quotes in pairs, so that what follows reads as it did."""
    if first.quote in ("", "\\") and rest:
        return word.end
    return next((piece.end for piece in reversed(rest) if piece.quote == first.quote), first.end)


def _in_input(before: Command, command: Command) -> Iterator[Place]:
    piped = piped_secret([word.text for word in before.words]) if before.is_piped else None
    for word in command.inputs[:1] or ([before.words[piped.number]] if piped else []):
        offset = after_user([word.text for word in command.words], word.text)
        yield from _in_word(word, Argument(0, offset, Kind.PASSWORD))


def _in_words(command: Command, fields: list[tuple[int, Place]], taken: set[int]) -> Iterator[Place]:
    """Takes this command's fields off the list, and keeps those that the shell reads the same way."""
    if not fields or not command.words or fields[-1][1].start >= command.words[-1].end:
        return
    pieces = [(piece, word) for word in command.words for piece in word.pieces]
    starts = [piece.start for piece, _ in pieces]
    is_plain = program_name(command.words[0].text) in PLAIN
    while fields and fields[-1][1].start < command.words[-1].end:
        sign, place = fields.pop()
        if sign < command.words[0].start:
            continue
        piece, word = pieces[bisect_right(starts, place.start) - 1]
        leader, _ = pieces[bisect_right(starts, sign) - 1]
        if word.start in taken or (leader.quote and leader.start <= sign < leader.end) or place.start >= piece.end:
            continue
        if (is_plain and (place.name or word.start > sign)) or (piece.quote and place.end != piece.end):
            continue
        if word.start == place.start and place.kind is Kind.PASSWORD and "=" in command.words[0].text:
            continue  # in `A=password: wipe`, the shell runs `wipe`
        yield _literal(place, piece)


def _in_quotes(piece: Piece, depth: int, *, is_run: bool) -> Iterator[Place]:
    if len(piece.source) < _SHORTEST or not may_hold_secret(text := piece.text):
        return
    escapes = piece.escapes()
    substitutes = piece.quote == '"' and ("$(" in text or "`" in text) and "\\" not in piece.source
    for place in _read(text, depth, is_script=is_run or substitutes):
        start, end = piece.position(place.start, escapes), piece.position(place.end, escapes)
        yield _literal(place._replace(start=start, end=end), piece)


def _literal(place: Place, piece: Piece) -> Place:
    end = piece.literal_end(place.start, min(place.end, piece.end))
    return place if end == place.end else place._replace(end=end, value=place.value[: end - place.start])
