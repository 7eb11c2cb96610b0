"""Sees through what changes only how a program runs: its locale, its priority and its time limit."""

import re

from sayso_gate.rules.learning.patterns import Unlearnable
from sayso_gate.rules.learning.shell.programs import Word
from sayso_gate.rules.learning.shell.syntax import Command

_HARMLESS_SETTING = re.compile(
    r"""(?:LANG|LANGUAGE|LC_[A-Z]+)=(?:(?:C|POSIX|[a-z]{2,3}(?:_[A-Z]{2})?)(?:\.(?i:utf-?8))?)?
      | TZ=UTC | NO_COLOR=1 | (?:GIT_)?PAGER=(?:cat)?""",
    re.X,
)
_TIME = r"[0-9]+(?:\.[0-9]+)?[smhd]?"
_SIGNAL = r"(?:(?:SIG)?(?:TERM|KILL|INT|HUP)|9|15)"
# Matched against words that each end in a NUL, which no line can hold.
_WRAPPER = re.compile(
    rf"""timeout\0 (?: (?:-k\0?|--kill-after[=\0]){_TIME}\0 | (?:-s\0?|--signal[=\0]){_SIGNAL}\0
                     | --(?:foreground|preserve-status)\0 )* {_TIME}\0
       | nice\0 (?: (?:-n\0?|-|--adjustment=)[0-9]+\0 )?
       | env\0 (?: (?:{_HARMLESS_SETTING.pattern})\0 )+""",
    re.X,
)


def unwrap(command: Command) -> list[Word]:
    """The words of the program that does the work."""
    if not all(_HARMLESS_SETTING.fullmatch(setting) for setting in command.settings):
        raise Unlearnable("it sets a variable")
    text, position = "".join(f"{word.text}\0" for word in command.words), 0
    while wrapper := _WRAPPER.match(text, position):
        position = wrapper.end()
    words = command.words[text.count("\0", 0, position) :]
    if not words or words[0].is_glob:
        raise Unlearnable("it names no program")
    return words
