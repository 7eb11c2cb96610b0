"""Sees through what changes only how a program runs: its locale, its priority, a time limit or a stopwatch."""

import re

from sayso_gate.rules.learning.patterns import Unlearnable
from sayso_gate.rules.learning.shell.programs import Word
from sayso_gate.rules.learning.shell.syntax import Command

_HARMLESS_SETTING = re.compile(
    r"""(?:LANG|LANGUAGE|LC_[A-Z]+)=(?:(?:C|POSIX|[a-z]{2,3}(?:_[A-Z]{2})?)(?:\.(?i:utf-?8))?)?
      | TZ=UTC | TERM=dumb | (?:GIT_|GH_)?PAGER=(?:cat)? | (?:CI|NO_COLOR|FORCE_COLOR|CLICOLOR)=(?:[01]|true|false)""",
    re.X,
)
_TIME = r"[0-9]+(?:\.[0-9]+)?[smhd]?"
_SIGNAL = r"(?:(?:SIG)?(?:TERM|KILL|INT|HUP)|9|15)"
# Matched against words that each end in a NUL, which no line can hold.
_WRAPPER = re.compile(
    rf"""timeout\0 (?: (?:-k\0?|--kill-after[=\0]){_TIME}\0 | (?:-s\0?|--signal[=\0]){_SIGNAL}\0
                     | --(?:foreground|preserve-status)\0 )* {_TIME}\0
       | time\0 (?: -p\0 )?
       | nice\0 (?: (?:-n\0?|-|--adjustment=)[0-9]+\0 )?
       | env\0 (?P<settings> (?: [A-Za-z_][A-Za-z0-9_]*=[^\0*?\[]*\0 )+ )""",
    re.X,
)


def unwrap(command: Command) -> list[Word]:
    """The words of the program that does the work."""
    settings, words = settings_and_words(command)
    if settings:
        raise Unlearnable("it sets a variable")
    return words


def settings_and_words(command: Command) -> tuple[list[str], list[Word]]:
    """The variables that are set for the program, other than the harmless ones, and its words."""
    text, position, settings = "".join(f"{word.text}\0" for word in command.words), 0, list(command.settings)
    while wrapper := _WRAPPER.match(text, position):
        position = wrapper.end()
        settings += (wrapper["settings"] or "").split("\0")[:-1]
    words = command.words[text.count("\0", 0, position) :]
    if not words or words[0].is_glob:
        raise Unlearnable("it names no program")
    return [setting for setting in settings if not _HARMLESS_SETTING.fullmatch(setting)], words
