"""Reads a shell line, by allow-lists of syntax, programs and flags."""

import json
from collections.abc import Iterator, Sequence

from sayso_gate.rules.learning.patterns import Family, Pattern, Unlearnable
from sayso_gate.rules.learning.shell.folders import Whereabouts, target_of_cd
from sayso_gate.rules.learning.shell.prefixes import read_prefix
from sayso_gate.rules.learning.shell.programs import Use, Word, read_program
from sayso_gate.rules.learning.shell.reach import Reach
from sayso_gate.rules.learning.shell.syntax import Command
from sayso_gate.rules.learning.shell.wrappers import unwrap
from sayso_gate.rules.policy.paths import resolve

ONLY_CD = Pattern(Family.SHELL_READER, "cd")
_NOTHING = Word("/dev/null", False)


def walk(commands: Sequence[Command], cwd: str, reach: Reach) -> Iterator[tuple[Command, list[str]]]:
    """Each command but `cd`, with the folders in which it may run. Those and its input files are added to `reach`."""
    shell = Whereabouts(frozenset({cwd}))
    for command, following in zip(commands, [*(command.after for command in commands[1:]), ";"], strict=True):
        folders = shell.begin(command.after)
        for source in command.inputs:
            if source != _NOTHING:
                reach.add(source, folders)
        if command.words[0].text != "cd":
            yield command, folders
            shell.stay()
        elif command.settings or "|" in (command.after, following):  # shells differ on whether a piped `cd` lasts
            raise Unlearnable("it changes folder in a way that cannot be followed")
        else:
            target = target_of_cd(command.words[1:])
            reach.add(target, folders)
            for folder in folders:
                reach.paths[resolve(target.text, folder)] = None
            shell.move(target.text)


def refuse_input(command: Command) -> None:
    """To anything but a reader, input may be a script."""
    if command.after == "|" or set(command.inputs) - {_NOTHING}:
        raise Unlearnable("it feeds input to more than a reader")


def cover_command(command: Command, folders: Sequence[str], reach: Reach, prefixes: Sequence[str]) -> Pattern:
    words = unwrap(command)
    opted_in = read_prefix(words, prefixes)
    use = opted_in or read_program(words)
    if use.family is not Family.SHELL_READER:
        refuse_input(command)
    check_paths(words, use, folders, reach)
    if opted_in or use.family is not Family.SHELL_WRITE:
        return Pattern(use.family, use.name)
    places = sorted({resolve(folder, None) for folder in folders})
    return Pattern(use.family, use.name, json.dumps([[[word.text, word.is_glob] for word in words], places]))


def check_paths(words: Sequence[Word], use: Use, folders: Sequence[str], reach: Reach) -> None:
    globs = [word for word in words if word.is_glob]  # the shell expands them, whatever the program takes them for
    only_read = use.family is Family.SHELL_READER and not use.writes
    for word in (*globs, *use.reads, *use.writes):
        if word != _NOTHING or word in use.writes:
            reach.add(word, folders, only_read=only_read)
    for word in use.searches:
        reach.add(word, folders, searched=use.file_filter, only_read=only_read)
    if not use.name.startswith("git "):  # staging a file does not change it
        for word in use.writes:
            reach.add_written(word, folders)
    if use.git:
        reach.add_git(use.git, folders)
