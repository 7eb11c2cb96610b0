"""What `programs.toml` says of a program and its words."""

import re
import tomllib
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.resources import files
from typing import Literal

import msgspec

from sayso_gate.model.danger import Danger
from sayso_gate.rules.dangers.places import Place

_SHORT_FLAGS = re.compile(r"-[A-Za-z]{2,5}")


class Sign(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    danger: Danger
    programs: str
    subcommand: str | None = None
    last: str | None = None
    needs: tuple[str, ...] = ()
    unless: str | None = None
    paths: Literal["all", "first", "last", "later"] | None = None


class Launcher(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    subcommand: str | None = None
    skips: int = 0
    joins: bool = False
    is_remote: bool = False


class Table(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    kinds: dict[str, str]
    takes_value: dict[str, str]
    launchers: dict[str, Launcher]
    signs: tuple[Sign, ...]


@cache
def table() -> Table:
    return msgspec.convert(tomllib.loads(files(__package__).joinpath("programs.toml").read_text("utf-8")), Table)


def is_kind(program: str, kind: str) -> bool:
    return program in table().kinds[kind].split()


def operand_positions(program: str, words: Sequence[str]) -> list[int]:
    """Of the words that are neither flags nor their values."""
    return [at for at in _own_positions(program, words) if words[at][:1] != "-"]


def dangers_of_program(program: str, words: Sequence[str], place: Place) -> Iterator[Danger]:
    signs = _signs_by_program().get(program, ())
    if not signs or words == ["--help"]:
        return
    operands = [words[at] for at in operand_positions(program, words)]
    spellings = _all_spellings(program, words)
    # Past `--`, a word such as `--dry-run` is a file's name.
    excuses = _all_spellings(program, words[: words.index("--")]) if "--" in words else spellings

    def has(pattern: str, among: set[str] = spellings) -> bool:
        return any(map(re.compile(pattern, re.S).fullmatch, among))

    for sign in signs:
        ends = (sign.subcommand, operands[:1]), (sign.last, operands[-1:])
        if any(pattern and not re.fullmatch(pattern, "".join(end)) for pattern, end in ends):
            continue
        if not all(map(has, sign.needs)) or (sign.unless and has(sign.unless, excuses)):
            continue
        if "--help" in excuses and not sign.paths:  # on macOS, `rm x --help` deletes x
            continue
        if sign.paths:
            paths = {"all": operands, "first": operands[:1], "last": operands[-1:], "later": operands[1:]}[sign.paths]
            yield from place.dangers(sign.danger, paths or ["."])
        else:
            yield sign.danger


@cache
def _signs_by_program() -> dict[str, list[Sign]]:
    signs: dict[str, list[Sign]] = {}
    for sign in table().signs:
        for program in sign.programs.split():
            signs.setdefault(program, []).append(sign)
    return signs


def _own_positions(program: str, words: Sequence[str]) -> list[int]:
    """Of the words that are no flag's value."""
    with_value = table().takes_value.get(program, "").split()
    return [at for at in range(len(words)) if not (at and words[at - 1] in with_value)]


def _all_spellings(program: str, words: Sequence[str]) -> set[str]:
    return {spelling for at in _own_positions(program, words) for spelling in _spellings(words[at])}


def _spellings(word: str) -> list[str]:
    """`-rf` is also `-r` and `-f`, and `--method=POST` is also `--method` and `POST`."""
    if _SHORT_FLAGS.fullmatch(word) and not word.startswith("-X"):
        return [word, *(f"-{letter}" for letter in word[1:])]
    return [word, *word.split("=", 1)] if word.startswith("--") else [word]
