"""Every command's help, its row in the manual, and the mistakes that people make with it."""

import asyncio
import errno
import re
import shlex
import socket
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from sayso_bot.cli import main
from tests.support.harness import key_of

MANUAL = (Path(__file__).parents[2] / "docs" / "reference" / "cli.md").read_text()


def walk(group, *above):
    for name, command in group.commands.items():
        if isinstance(command, click.Group):
            yield from walk(command, *above, name)
        else:
            yield " ".join((*above, name)), command


COMMANDS = dict(walk(main))
DECIDING = ("approve x", "reject x", "edit x a=1", "replan x why")
OWN_RECORDS = (
    "learned list",
    "learned unasked",
    "learned forget x",
    "learned off",
    "history list",
    "history erase --yes",
)
ON_GATE = ("pending", "show x", *DECIDING, *OWN_RECORDS)
ON_CONFIGURATION = (
    *("sign-ins", "sign-ins end --all"),
    *("link", "stats", "limits", "backup copy", "restore empty", "reviewer add a", "requester add a", "key rotate a"),
    *("reviewer remove a", "requester remove a"),
    *("policy check", "policy explain t", "policy replay empty --workspace /w", "learned list --everyone"),
    "policy diff empty",
    *("history list --everyone", "audit verify", "audit export", "audit acknowledge --note n"),
)
MISTAKES = [
    *((line, 1, "`sayso serve` makes it") for line in ON_CONFIGURATION),
    *((f"{line} --config absent", 1, "There is no absent") for line in ("serve", *ON_CONFIGURATION)),
    *((f"{line} --config .", 2, "is a directory") for line in ("serve", "init", "doctor", *ON_CONFIGURATION)),
    *((f"{line} --config unquoted", 1, "straight quotes") for line in ("serve", *ON_CONFIGURATION)),
    *((line, 1, "`sayso key rotate NAME`") for line in (*DECIDING, *OWN_RECORDS)),
    *((line, 1, "`sayso serve`") for line in ("pending", "show x", "receipt verify x")),
    ("run true", 77, "`sayso serve`"),
    ("restore absent", 2, "does not exist"),
    ("receipt verify x --jwks absent", 2, "No such file"),
    ("policy replay . --workspace /w", 2, "Is a directory"),
    ("audit export --since yesterday", 2, "like 2027-01-31"),
    ("audit export --since 0001-01-01T00:00+05:00", 2, "like 2027-01-31"),
    ("audit export --since 2027-02-01 --until 2027-01-01", 2, "must be earlier"),
    ("batch empty", 2, "1 to 100 items"),
    ("mcp --hold soon", 2, "Try 'sayso mcp --help' for help.\n\nError: "),
    ("hook install vim", 2, "Try 'sayso hook install --help' for help.\n\nError: "),
    ("aprove x", 2, "No such command"),
]


def sayso(line, **env):
    return CliRunner().invoke(main, shlex.split(line), env=env, prog_name="sayso", catch_exceptions=False)


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("empty").touch()
    Path("unquoted").write_text("retention = 30 days")


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_has_help_for_each_option_and_a_row_in_the_manual(name):
    result = sayso(f"{name} --help")
    assert (result.exit_code, result.stdout.startswith(f"Usage: sayso {name} [OPTIONS]")) == (0, True)
    assert "\nOptions:\n" in result.stdout
    assert all(option.help for option in COMMANDS[name].params if isinstance(option, click.Option))
    assert re.search(rf"^\|.*`sayso {name}[ `]", MANUAL, re.MULTILINE)


@pytest.mark.parametrize("group", ["", *sorted({name.split()[0] for name in COMMANDS if " " in name})])
def test_no_summary_is_cut_short(group):
    assert not re.search(r"\w\.\.\.$", sayso(f"{group} --help").stdout, re.MULTILINE)


@pytest.mark.parametrize("name", ["pending", "show", "stats", "limits", "doctor", "learned list", "history list"])
def test_a_listing_offers_json(name):
    assert "--json" in sayso(f"{name} --help").stdout


@pytest.mark.parametrize(("line", "status", "words"), MISTAKES)
def test_a_mistake_is_named(line, status, words):
    result = sayso(line)
    assert result.exit_code == status
    assert words in result.stderr


def test_a_gate_that_has_stopped_is_named():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        result = sayso("pending", SAYSO_URL=f"http://127.0.0.1:{unheard.getsockname()[1]}", SAYSO_KEY="any")
    assert result.exit_code == 1
    assert "Start it with `sayso serve`" in result.stderr


async def test_a_wrong_key_or_id_comes_with_its_mend(gate):
    for key, lines, fix in (
        ("wrong", ON_GATE, "Check SAYSO_KEY"),
        (key_of("first"), ("show x", *DECIDING), "`sayso pending` lists"),
        (key_of(next(iter(gate.services.rights.config.requesters))), OWN_RECORDS, "`sayso key rotate NAME`"),
    ):
        for line in lines:
            result = await asyncio.to_thread(sayso, line, SAYSO_URL=gate.url, SAYSO_KEY=key)
            assert result.exit_code == 1
            assert fix in result.stderr, line


@pytest.mark.parametrize(
    ("mishap", "status", "said"),
    [
        (KeyboardInterrupt(), 130, "sayso: Interrupted.\n"),
        (BrokenPipeError(errno.EPIPE, "Broken pipe"), 1, ""),
        (
            PermissionError(errno.EACCES, "Permission denied", "locked"),
            1,
            "Error: Cannot use locked: Permission denied.\n",
        ),
    ],
)
def test_a_mishap_ends_a_command_without_a_traceback(monkeypatch, mishap, status, said):
    def fail(**_):
        raise mishap

    monkeypatch.setattr(COMMANDS["pending"], "callback", fail)
    result = sayso("pending")
    assert (result.exit_code, result.stderr) == (status, said)
