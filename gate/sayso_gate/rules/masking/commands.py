"""Finds the words of a command that stand in a secret's place. The command is a shell's, or a list of arguments."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sayso_gate.rules.masking.tables import PLAIN, PROGRAMS, SETTERS, WRAPPERS, Kind, Program, kind_of

_SETTING = re.compile(r"((?:/\S{0,200}:)?[\w.:-]{1,200}+)=(?=[^=])(?:([\w.-]{1,200}+)=(?=[^=]))?")
_FLAG = re.compile(r"--?[A-Za-z][\w.-]{0,60}")
_USER = re.compile(r"[^\s:%,]{0,200}+[:%,]")
_READS_SECRET = re.compile(r"--(?:(?:password|passphrase|token)-(?:stdin|fd)|with-token)")
_SQL_WORDS = ("where", "and", "or", "on", "having")  # what follows one compares columns
# In a program that the table lacks, `-p` often takes a password, and `--key` often says which object is meant.
_DOUBTFUL_FLAGS = {"-p": Kind.KEY, "-P": Kind.KEY, "--key": None}
_SUBCOMMAND_WITHIN = 12  # words
_NO_PROGRAM = Program()


class Argument(NamedTuple):
    """A word that is in a secret's place from `offset` on."""

    number: int
    offset: int
    kind: Kind
    name: str = ""

    @property
    def is_setting(self) -> bool:
        """Whether the word holds the name too, as `NAME=x` does."""
        return bool(self.name and self.offset)


def secret_arguments(words: Sequence[str]) -> Iterator[Argument]:
    first = program_index(words)
    is_plain = first < len(words) and program_name(words[first]) in PLAIN and not _entry(words, first)
    program, operands = _NO_PROGRAM, list[int]()
    for number, word in enumerate(words):
        before = words[number - 1] if number else ""
        if is_plain and number > first:
            return
        if argument := _of_program(program, number, word, before):
            yield argument
        elif program.before_host and not word.startswith("-") and "=" not in word and not _named_by(words, number):
            if before not in program.before_host:  # the host, even one called `mysql`
                program = _NO_PROGRAM
        elif entry := _entry(words, number):
            yield from _operand(program, words, operands)
            program, operands = entry, []
        elif setting := _SETTING.match(word):
            if before.lower() not in _SQL_WORDS and words[0].lower() != "update":
                yield from _setting(number, setting)
        elif not word.startswith("-"):
            if number > first and before not in program.switches and (kind := _named_by(words, number)):
                yield Argument(number, 0, Kind.TOKEN if before in program.prompts else kind, before)
            if program.leading:
                program = _NO_PROGRAM
            elif word not in program.subcommand and not (program.skips and program.skips.match(word)):
                operands.append(number)
    yield from _operand(program, words, operands)


def piped_secret(words: Sequence[str]) -> Argument | None:
    """The word that `echo` or `printf` hands to the next command."""
    return Argument(len(words) - 1, 0, Kind.PASSWORD) if len(words) > 1 and words[0] in ("echo", "printf") else None


def reads_secret(words: Sequence[str]) -> bool:
    """Whether a command takes a password on its standard input."""
    first = program_index(words[:_SUBCOMMAND_WITHIN])
    for number, word in enumerate(words):
        entry = _entry(words, number) if number <= first else None
        options = words[number + 1 : number + 4]
        if _READS_SECRET.fullmatch(word) or (entry and any(it == "*" or it in options for it in entry.stdin)):
            return True
    return False


def after_user(words: Sequence[str], text: str) -> int:
    """Where the password starts in what a command reads: `chpasswd` takes `user:password`."""
    user = _USER.match(text) if "chpasswd" in words else None
    return user.end() if user else 0


def program_name(word: str) -> str:
    return word.rpartition("/")[2].removesuffix(".exe")


def program_index(words: Sequence[str]) -> int:
    for number, word in enumerate(words):
        if not (word.startswith("-") or "=" in word or word[:1].isdigit() or program_name(word) in WRAPPERS):
            return number
    return len(words)


def _entry(words: Sequence[str], number: int) -> Program | None:
    """Any word may be the program, as in `docker exec db mysql`."""
    if entries := PROGRAMS.get(program_name(words[number])):
        following = words[number + 1 : number + _SUBCOMMAND_WITHIN]
        return next((entry for entry in entries if entry.subcommand.issubset(following)), None)
    return None


def _of_program(program: Program, number: int, word: str, before: str) -> Argument | None:
    if program is _NO_PROGRAM:
        return None
    option, sign, _ = word.partition("=")
    if before in program.names or (sign and option in program.names):
        return Argument(number, len(option) + 1 if sign else 0, Kind.NAME)
    if before in program.after:
        return Argument(number, 0, kind_of(before) or Kind.TOKEN)
    if before in program.flags:
        return Argument(number, 5 if word.startswith("pass:") else 0, Kind.PASSWORD)
    if program.word and (match := program.word.match(word)):
        return Argument(number, match.end(), kind_of(match[0]) or Kind.TOKEN)
    is_last_of_several = before[:1] == "-" and before[1:].isalpha() and f"-{before[-1]}" in program.pairs  # -su
    if (before in program.pairs or is_last_of_several) and (user := _USER.match(word)):
        return Argument(number, user.end(), Kind.PASSWORD)
    for flag in (*program.flags, *program.attached, *program.pairs):
        prefix = flag if len(flag) == 2 or flag in program.attached else f"{flag}="
        if word.startswith(prefix) and word != prefix:
            if flag in program.pairs:
                user = _USER.match(word, len(prefix))
                return user and Argument(number, user.end(), Kind.PASSWORD)
            if flag in program.attached or not word[1:].islower() or not word[1:].isalpha():  # not `-config`
                return Argument(number, len(prefix), Kind.PASSWORD)
    return None


def _operand(program: Program, words: Sequence[str], operands: list[int]) -> Iterator[Argument]:
    if program.operand and len(operands) >= abs(program.operand):
        number = operands[program.operand - (program.operand > 0)]
        may_be_option_value = _FLAG.fullmatch(words[number - 1])
        yield Argument(number, 0, Kind.TOKEN if may_be_option_value else Kind.PASSWORD)


def _setting(number: int, setting: re.Match[str]) -> Iterator[Argument]:
    """`NAME=x`, `--name=x` or `--from-literal=name=x`."""
    for group in (1, 2):
        if setting[group] and (kind := kind_of(setting[group])):
            yield Argument(number, setting.end(group) + 1, kind, setting[group])
            return


def _named_by(words: Sequence[str], number: int) -> Kind | None:
    """`--name x`, or `set name x`."""
    before = words[number - 1]
    if _FLAG.fullmatch(before):
        return _DOUBTFUL_FLAGS.get(before, kind_of(before))
    is_set = "=" not in before and not SETTERS.isdisjoint(map(str.lower, words[max(number - 3, 0) : number - 1]))
    kind = kind_of(before) if is_set else None
    return None if kind is Kind.TOKEN and before.isalpha() and before.islower() else kind  # `set image auth x`
