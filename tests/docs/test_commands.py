"""The manual's command lines name real commands and real options. They are parsed, not run."""

import re
import shlex
from itertools import takewhile

import click
import pytest

from sayso_bot.cli import main
from tests.docs.manual import ROOT, blocks, code_spans, every_page

# `sayso` where a program stands: not the account, folder or service of that name.
INVOCATION = re.compile(r"(?:^(?:\$ )?|/bin/|\* |-- |exec gate |[|&;] )sayso (.*)", re.MULTILINE)
SHELL = ("sh", "console", "crontab")


def arguments(line):
    lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    return list(takewhile(lambda word: not re.fullmatch(r"[<>|&;]+", word), lexer))


def parse(words):
    """Raises `click.UsageError` for an unknown command or option. Values, such as files, are not looked at."""
    command, context = main, click.Context(main)
    while isinstance(command, click.Group):
        name, command, words = command.resolve_command(context, words)
        context = click.Context(command, context, name, **command.context_settings)
    _, surplus, _ = command.make_parser(context).parse_args(words)
    if surplus:
        raise click.UsageError(f"unexpected arguments: {surplus}")


@pytest.mark.parametrize(
    "line",
    [line for block in blocks(*SHELL) for line in INVOCATION.findall(block.text.replace("\\\n", " "))],
)
def test_a_command_line_parses(line):
    parse(arguments(line))


@pytest.mark.parametrize("line", ["launch", "audit prove", "run --sumary x -- ls", "serve --config", "serve now"])
def test_a_wrong_command_line_would_be_noticed(line):
    with pytest.raises(click.UsageError):
        parse(arguments(line))


@every_page
def test_commands_named_in_the_text_exist(page):
    for span in code_spans(page):
        if named := re.match(r"sayso((?: [a-z][a-z-]*)+)", span):
            command = main
            for word in named[1].split():
                if isinstance(command, click.Group):
                    command = command.get_command(click.Context(command), word)
                    assert command, span


def test_make_targets_exist():
    named = {target for block in blocks(*SHELL) for target in re.findall(r"^make ([\w-]+)", block.text, re.MULTILINE)}
    assert named
    assert named <= set(re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE))
