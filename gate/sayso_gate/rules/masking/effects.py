"""Finds where a text says what runs or what is acted on.

The requester could give an identifier as a `password` too, so that its mask spreads. It does not spread to these.
"""

import re
from collections.abc import Iterable, Iterator

from sayso_gate.rules.masking.commands import program_index, program_name
from sayso_gate.rules.masking.shell import commands_in
from sayso_gate.rules.masking.structure import Role
from sayso_gate.rules.masking.tables import COMMANDS, PLAIN, RUNNERS, VERBS, names_subject
from sayso_gate.rules.masking.values import Span

_DEEPEST = 3  # levels of quoting
_DOMAIN_GOES_ON = re.compile(r"\.[a-z]{2}|/\w")
_SIMPLE = re.compile(r"[^\s=?]*+\s*+")  # one name, with no sentence, setting or query in it
_LETTERS = re.compile(r"[a-z]++")
_CALL = re.compile(rf"\b(?:eval|exec|execSync|system|popen|(?:{'|'.join(sorted(VERBS))})\w{{0,20}}+)\(")
_FIRST_ARGUMENT = re.compile(r"""[\w$][\w$.(\['"]{0,120}+""")
_NAME = re.compile(r"\w++")


def harmless(repeats: Iterable[Span], text: str, role: Role) -> list[Span]:
    """Those repeats of a guessed secret that hide no effect."""
    spans = [span for span in repeats if not _names_a_place(text, *span)]
    if not spans or (role.is_subject and _SIMPLE.fullmatch(text)):
        return []
    # Text that is nothing but the secret is more likely typed at a prompt than run.
    if not role.is_script or spans[0] == (0, len(text.rstrip())):
        return spans
    effects = bytearray(len(text) + 1)
    for start, end in _in_script(text, 0, 0):
        effects[start:end] = b"\1" * (end - start)
    return [span for span in spans if effects.find(1, *span) < 0]


def variables_acted_on(code: str) -> Iterator[str]:
    """Such as `token` in `eval(decode(token))` or `db.drop(token)`."""
    for call in _CALL.finditer(code):
        if argument := _FIRST_ARGUMENT.match(code, call.end()):
            yield from _NAME.findall(argument[0])


def _names_a_place(text: str, start: int, end: int) -> bool:
    """Whether this stretch is part of a host's name, a path or a mailbox."""
    before = text[start - 1 : start]
    is_mailbox = before == "@" or (before != ":" and text.startswith("@", end))
    return before == "/" or is_mailbox or _DOMAIN_GOES_ON.match(text, end) is not None


def _in_script(text: str, at: int, depth: int) -> Iterator[Span]:
    """The programs, the operands that say what is acted on, and the end of each word."""
    for command in commands_in(text):
        words = [word.text for word in command.words]
        deciding, runs_text = set(_deciding(words)), not RUNNERS.isdisjoint(map(program_name, words))
        for number, word in enumerate(command.words):
            yield at + (word.start if number in deciding else word.end), at + word.end + 1
            for piece in word.pieces if runs_text and depth < _DEEPEST else ():
                if piece.quote and " " in piece.source:
                    yield from _in_script(piece.source, at + piece.start, depth + 1)


def _deciding(words: list[str]) -> Iterator[int]:
    first = program_index(words)
    if first == len(words):
        return
    yield first
    program = program_name(words[first])
    if program in ("echo", "printf"):
        return
    acts = program in COMMANDS or not VERBS.isdisjoint(_LETTERS.findall(" ".join(words[first : first + 3]).lower()))
    for number, (before, word) in enumerate(zip(words[first:], words[first + 1 :], strict=False), first + 1):
        option, _, value = word.partition("=") if word.startswith("-") else (before, "", word)
        decides = program in PLAIN or (names_subject(option) if option.startswith("-") else acts)
        if decides and _SIMPLE.fullmatch(value):
            yield number
