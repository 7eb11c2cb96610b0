"""The kinds of command for which no grant is offered, told by their programs, words, flags and variables."""

import posixpath
import re

from sayso_gate.rules.learning.patterns import Unlearnable
from sayso_gate.rules.learning.shell.tools_table import NEVER_FLAGS, NEVER_PROGRAMS, NEVER_VARIABLE, NEVER_WORDS

_SPELLED_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")  # `db:drop`, `publishToMaven` and `DEPLOY=1` hold several
_AFFIXES = re.compile(r"\A(?:pre|post|re|un|auto|dist)|(?:all|ment|only|up|s)\Z")
_VERSION_OR_ENDING = re.compile(r"(?:[-.]?[0-9][0-9.]*[a-z]?)?(?:\.(?:exe|cmd|bat))?\Z")
_INERT = re.compile(r"[\w@%+=:,./*?\[\]-]+")
_OFTEN_WRAPPED = re.compile(
    r"(?:ba|z|da|k|fi)?sh|python|node|ruby|perl|php|curl|wget|ssh|nc|git|npx|dd|mv|cat|env|sayso"
)
_ADDRESS = re.compile(r"://|\w@[\w.-]+:|\b[0-9]+(?:\.[0-9]+){3}\b|localhost")


def program_name(text: str) -> str:
    """`bin/Python3.12` is `python`: some file systems ignore letter case."""
    return _VERSION_OR_ENDING.sub("", posixpath.basename(text).lower(), count=1)


def refuse_program(text: str) -> None:
    if why := NEVER_PROGRAMS.get(posixpath.basename(text).lower()) or NEVER_PROGRAMS.get(program_name(text)):
        raise Unlearnable(why)


def refuse_wrapped(text: str) -> None:
    """For a word after an unknown program, which may go on to run it."""
    if _OFTEN_WRAPPED.fullmatch(program_name(text)):
        raise Unlearnable("it may run another program")


def refuse_word(text: str) -> None:
    """For a word that a grant would name, and whose meaning no table gives."""
    if not _INERT.fullmatch(text):
        raise Unlearnable("an argument may be inline code")
    if _ADDRESS.search(text):
        raise Unlearnable("it uses the network")
    for word in map(str.lower, _SPELLED_WORD.findall(text)):
        if why := NEVER_WORDS.get(word) or NEVER_WORDS.get(_AFFIXES.sub("", word)):
            raise Unlearnable(why)
        if why := next((why for verb, why in NEVER_WORDS.items() if len(verb) > 5 and verb in word), None):
            raise Unlearnable(why)  # a long verb is not part of another word by chance


def refuse_flag(text: str) -> None:
    """For a flag that the program's entry does not list."""
    option = text.partition("=")[0]
    spellings = [option, f"-{option}"]
    if not option.startswith("--") and (len(option) <= 4 or not option[1:].isalpha()):
        spellings += [f"-{letter}" for letter in option[1:]]
    if why := next(filter(None, map(NEVER_FLAGS.get, spellings)), None):
        raise Unlearnable(why)
    refuse_word(text)


def refuse_variable(setting: str) -> None:
    if NEVER_VARIABLE.fullmatch(setting.partition("=")[0].rstrip(":+?")):
        raise Unlearnable("it sets a variable that chooses what runs, or holds a secret")
    refuse_word(setting)
