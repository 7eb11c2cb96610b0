"""Generated lines that the classifier accepts are run by real bash, where every program is a stub that only records."""

import glob
import random
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

from sayso_gate.rules.learning.patterns import Unlearnable
from sayso_gate.rules.learning.shell.syntax import parse
from sayso_gate.rules.learning.shell.wrappers import unwrap
from tests.support.shell_lines import cover_line

LINES = 4000
PREFIX = "runner"  # opted in, so that it takes words that the table of programs would refuse
STUBS = ("ls", "cat", "echo", "grep", "mkdir", PREFIX, "timeout", "nice", "env", "unlisted")

STARTS = ["ls", "cat", "cat", "echo", "echo", "grep a", "mkdir", PREFIX, PREFIX, "l's'", '"cat"', r"\ls"]
WRAPPERS = ["timeout 5 ", "nice ", "nice -n 3 ", "LC_ALL=C ", "env LANG=C ", "2>&1 ", "<a.txt "]
MOVES = ["cd sub", "cd sub", "cd missing", "cd sub && cd ..", "cd sub/..", "cd 'my docs'", "cd ./sub 2>/dev/null"]
JOINS = [" && ", " && ", " || ", " | ", "; ", "\n", "&&", "|", ";", " |& ", " &&\n", " |\n", " # it's\n", " #\\\n"]
WORDS = [
    *("a.txt", "sub", "sub/b.txt", "../a.txt", "'my docs'", r"my\ docs", "''", '""', "a#b", "a=b", "a~1", "a@{1}", "é"),
    *("sub/*.txt", "./?.txt", "./[a-c].txt", "'my docs'/*", "'*'", "'a; unlisted'", '"a && unlisted > out"', "2"),
    *("'$(unlisted)'", r'"\$(unlisted)"', r'"\`unlisted\`"', '"a$"', r'"a$\|b"', r'"\\"', r"\;", r"\'", "'\n'", '"a!"'),
    *("{a,sub/b}.txt", "sub/{b,*}.{txt,md}", "'{a,b}'", "a@{1,2}"),
    *("2>&1", ">/dev/null", "2> /dev/null", "&>/dev/null", ">&2", "< a.txt", "\\\n", r"\ #", "!"),
]
ODD_SHAPES = [
    *("`unlisted`", r"`echo \`unlisted\``", "$(unlisted)", '"$(unlisted)"', "${a:-$(unlisted)}", '"${a:-`unlisted`}"'),
    *(
        "<<E\n$(unlisted)\nE\n",
        "<<E\n`unlisted`\nE\n",
        "<<<$(unlisted)",
        "<(unlisted)",
        ">(unlisted)",
        "$[1]",
        "$((1))",
    ),
    *(
        "\n\\unlisted",
        "\n\\\nunlisted",
        r"$'\''; unlisted #'",
        '$"a"',
        r"\ #; unlisted",
        "\r#; unlisted",
        "''#;unlisted",
    ),
    *(
        "| cat | cat | cat | cat\nunlisted",
        ">/dev/null unlisted",
        "& unlisted",
        '"$\\\n(unlisted)"',
        "a\\\n#; unlisted",
    ),
    *(
        "> out",
        ">> a.txt",
        "2>out",
        ">&out",
        "&>out",
        "<>out",
        ">|out",
        ">/dev/null'x'y\\ ",
        "2>&1out",
        "{a}>/dev/null",
    ),
    *("{a,b}", "@{1..2}", "~", "a=~", "a=b:~", "$HOME", "$", "12>&1", "; cd; ls", "; cd -; ls", "; PATH=. ls"),
    *"\\'\"$`#;&|<>(){}[]*?~!=\n\t\r ",
]

STUB = r"""#!/bin/sh
printf '%s\037' "$NUMBER" "$PWD" "${0##*/}" "$@" '
--
' >> "$RECORD"
echo output; echo error >&2
exit $(( (NUMBER + $#) % 3 == 0 ))
"""
DRIVER = r"""
enable -n echo
command_not_found_handle() { unlisted "$@"; }
export NUMBER=0
while IFS= read -r -d '' line; do (eval -- "$line") </dev/null; NUMBER=$((NUMBER + 1)); done
"""


def generate(chance):
    line = ""
    for position in range(chance.randint(1, 3)):
        line += chance.choice(JOINS) if position else ""
        if chance.random() < 0.2:
            line += chance.choice(MOVES)
            continue
        line += (chance.choice(WRAPPERS) if chance.random() < 0.2 else "") + chance.choice(STARTS)
        for index in range(chance.randint(0, 3)):
            line += ("" if index and chance.random() < 0.25 else " ") + chance.choice(WORDS)
    while chance.random() < 0.35:
        at = chance.choice([len(line), chance.randint(0, len(line))])
        line = line[:at] + chance.choice(["", " "]) + chance.choice(ODD_SHAPES) + line[at:]
    return line


def run_in_bash(lines, workspace, tools):
    """Yields (the line's number, the folder, the words) for each program that ran."""
    for name in STUBS:
        (tools / name).write_text(STUB)
        (tools / name).chmod(0o755)
    record = tools / "record"
    subprocess.run(
        [shutil.which("bash"), "--norc", "-c", DRIVER],
        input="".join(f"{line}\0" for line in lines).encode(),
        cwd=workspace,
        env={"PATH": str(tools), "HOME": str(workspace.parent), "RECORD": str(record), "LC_ALL": "C.UTF-8"},
        capture_output=True,
        check=True,
        timeout=120,
    )
    for entry in record.read_bytes().decode().split("\x1f\n--\n\x1f")[:-1]:
        number, folder, *words = entry.split("\x1f")
        yield int(number), folder, words


def matches(pattern, folder=None):
    return sorted(glob.glob(pattern, root_dir=folder)) or [pattern]  # noqa: PTH207 - as bash does, it keeps `./`


def expanded(words, folder):
    return [text for word in words for text in (matches(word.text, folder) if word.is_glob else [word.text])]


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_bash_does_nothing_with_an_accepted_line_that_was_not_reported(tmp_path):
    home, tools = tmp_path / "home", tmp_path / "tools"
    workspace = home / "work"
    for folder in (tools, workspace / "sub", workspace / "my docs"):
        folder.mkdir(parents=True)
    for file in ("a.txt", "sub/b.txt", "sub/c.txt", "my docs/d.txt"):
        (workspace / file).write_text("unchanged")
    before, chance, accepted = snapshot(home), random.Random(4), {}
    for line in (generate(chance) for _ in range(LINES)):
        with suppress(Unlearnable):
            accepted[line] = cover_line(line, workspace=str(workspace), cwd=str(workspace), prefixes=[PREFIX])
    lines = list(accepted)

    runs = list(run_in_bash(lines, workspace, tools))

    assert len(runs) > len(lines) > LINES / 4
    assert snapshot(home) == before
    for number, folder, words in runs:
        line, coverage = lines[number], accepted[lines[number]]
        commands = [command for command in parse(line) if expanded(command.words, folder) == words]
        assert commands, (line, words)
        program, *operands = expanded(unwrap(commands[0]), folder)
        assert program in {pattern.name for pattern in coverage.patterns}, line
        assert folder in {str(workspace), *coverage.paths}, line
        if program == "cat":
            reported = {*coverage.paths, *(path for pattern in coverage.globs for path in matches(pattern))}
            files = {Path(folder, name) for name in operands if not name.startswith("-")}
            assert files <= set(map(Path, reported)), line
