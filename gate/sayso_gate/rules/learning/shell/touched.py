"""The paths that a shell line touches, for policy. Unlike learning, it goes on past what it does not know."""

import re
from collections.abc import Sequence
from contextlib import suppress

from sayso_gate.rules.learning.patterns import Unlearnable
from sayso_gate.rules.learning.shell.folders import Whereabouts, target_of_cd
from sayso_gate.rules.learning.shell.prefixes import read_prefix
from sayso_gate.rules.learning.shell.programs import Use, Word, read_program
from sayso_gate.rules.learning.shell.syntax import LONGEST_LINE, Command, commands_run_by
from sayso_gate.rules.learning.shell.wrappers import unwrap
from sayso_gate.rules.policy.paths import resolve
from sayso_gate.rules.policy.touched import Touched, folder_above_wildcards

_POSSIBLE_PATH = re.compile(r"""[^\s;&|<>()`'"=,]+""")


def touched_by_line(line: str, cwd: str, workspace: str | None, prefixes: Sequence[str]) -> Touched:
    touched, shell = Touched(guessed=[cwd]), Whereabouts(frozenset({cwd}))
    try:
        for command in commands_run_by(line):
            folders = shell.begin(command.after)
            if command.words[0].text == "cd":
                shell.move(target_of_cd(command.words[1:]).text)
                continue
            for folder in folders:
                _add_command(touched, command, folder, resolve(workspace or "/", None), prefixes)
            shell.stay()
    except Unlearnable:
        touched.guessed += _guesses(line[:LONGEST_LINE], cwd)
    return touched


def _add_command(touched: Touched, command: Command, folder: str, workspace: str, prefixes: Sequence[str]) -> None:
    def paths(words: Sequence[Word]) -> list[str]:
        return [resolve(word.text, folder) for word in words]

    touched.read += paths(command.inputs)
    touched.guessed.append(resolve(folder, None))
    use = _use_of(command, prefixes)
    if use is None:
        touched.guessed += _guesses(" ".join(word.text for word in command.words), folder)
        return
    touched.read += paths(use.reads)
    touched.written += paths(use.writes)
    unseen = [*use.searches, *(word for word in (*command.inputs, *use.reads, *use.writes) if word.is_glob)]
    touched.beneath += map(folder_above_wildcards, paths(unseen))
    if use.git and use.git.shows != "objects":
        touched.beneath += map(folder_above_wildcards, paths([*map(Word, use.git.named)]) or [workspace])


def _use_of(command: Command, prefixes: Sequence[str]) -> Use | None:
    with suppress(Unlearnable):
        words = unwrap(command)
        return read_prefix(words, prefixes) or read_program(words)
    return None


def _guesses(text: str, folder: str) -> list[str]:
    return [resolve(word, folder) for word in dict.fromkeys(_POSSIBLE_PATH.findall(text))]
