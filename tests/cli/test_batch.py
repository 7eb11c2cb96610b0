"""`sayso batch`, and its file."""

import signal

import pytest

from sayso import InvalidRequest
from sayso_bot.cli.batch_file import GateCall, read_entries
from tests.adapters.conftest import Reviewer
from tests.support.processes import run_sayso, running_sayso

FILE = """# Release
git tag 'v1 # one' a#b  # Why not; it's time.

  {"tool": "refund", "args": {"to": "Zoë"}, "summary": "Late"}
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r", " \t\n"])
def test_the_file_reads_the_same_however_it_was_saved(encoding, newline):
    assert read_entries(FILE.replace("\n", newline).encode(encoding)) == {
        2: ("git", "tag", "v1 # one", "a#b"),
        4: GateCall("refund", {"to": "Zoë"}, {"summary": "Late"}),
    }


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("make && make install", "quote the &"),
        ("rm *.log", "no shell"),
        ('rm -r "$HOME/cache"', "no shell"),
        ("echo 'open", "closing quotation"),
        ("cd build", "current folder"),
        ('{"tool": "refund",', "whole JSON object"),
        ('{"tool": "refund", "arg": {}}', "no field 'arg'"),
        ('[{"tool": "refund"}]', "not an array"),
    ],
)
def test_a_line_that_would_not_do_what_it_says_is_refused(line, cause):
    with pytest.raises(InvalidRequest, match=f"Line 2 .*{cause}"):
        read_entries(f"true\n{line}".encode())


async def test_a_plan_waits_by_its_key_and_stops_at_the_first_failure(gate, env_of, tmp_path):
    (tmp_path / "steps").write_text("echo one\nsh -c 'exit 3'\necho three\n")
    arguments = ("batch", "--no-wait", "--key", "release", "steps")
    assert (await run_sayso(*arguments, env=env_of("agent"), cwd=tmp_path)).returncode == 75
    for request in await Reviewer(gate).pending(3):
        await gate.decide(request)
    finished = await run_sayso(*arguments, env=env_of("agent"), cwd=tmp_path)
    assert (finished.returncode, finished.stdout) == (3, "one\n")
    assert "Line 2 failed, with exit status 3" in finished.stderr
    assert sorted(each["status"] for each in await Reviewer(gate).requests()) == ["failed", "succeeded", "withdrawn"]


async def test_a_line_that_the_gate_refuses_is_named_before_anything_runs(gate, env_of, tmp_path):
    (tmp_path / "steps").write_text('# Refunds\necho one\n{"tool": "refnud", "args": {}}\n')
    finished = await run_sayso("batch", "--no-wait", "steps", env=env_of("agent"), cwd=tmp_path)
    assert (finished.returncode, finished.stdout) == (77, "")
    assert "Line 3: The gate has no `call` for a tool named refnud" in finished.stderr


async def test_keep_going_passes_a_refusal_but_not_a_signal(gate, env_of, tmp_path):
    (tmp_path / "steps").write_text("touch refused\nsh -c 'echo started; exec cat'\ntouch last\n")
    async with running_sayso("batch", "--keep-going", "steps", env=env_of("agent"), cwd=tmp_path) as command:
        asked = {each["action"]["args"]["command"].split()[1]: each for each in await Reviewer(gate).pending(3)}
        await gate.decide(asked["refused"], "reject")
        await gate.decide(asked["-c"])
        await command.process.stdout.readline()
        command.process.send_signal(signal.SIGTERM)
        finished = await command.finished()
    assert (finished.returncode, "Line 1 was not run" in finished.stderr) == (143, True)
    assert (await gate.get(asked["last"]))["status"] == "withdrawn"
