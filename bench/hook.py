"""Prints how long the hook takes for a call that the gate approves by itself, against release 0.1.0's hook.

Each release has a gate and a virtual environment of its own, and is run by the command line that its installer writes.
"""

import asyncio
import json
import os
import resource
import statistics
import subprocess
import tempfile
import time
import tomllib
import venv
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import click

from bench.cycles import CONFIG
from bench.release import BASELINE, TODAY, Code, unpack
from sayso_bot.demo.drill.process import GateProcess

_POLICY = """
[[rules]]
name = "everyday"
when = 'tool in ["read_file", "write_file", "execute"]'
then = "allow"
"""
_SOURCE = "".join(f"value_{line} = {line}\n" for line in range(100))
_COLUMNS = ("0.1.0", "default", "after it", "every call", "after that")


class _Cost(NamedTuple):
    elapsed: float
    processor: float  # of the hook alone, which a busy machine changes less


class _Hook:
    """Claude Code's hook, installed with these options."""

    def __init__(self, script: Path, gate: GateProcess, user: Path, *options: str) -> None:
        self._env = {"PATH": os.environ["PATH"], "HOME": str(user), "SAYSO_HOME": str(gate.home)}
        self._env |= {"SAYSO_URL": gate.url, "SAYSO_KEY": "bench-requester-key"}
        user.mkdir()
        install = [str(script), "install", "claude-code", *options]
        if (ran := subprocess.run(install, env=self._env, cwd=user, input=b"", capture_output=True)).returncode:
            raise click.ClickException(f"The hook was not installed: {ran.stderr.decode()}")
        self._entries = json.loads((user / ".claude" / "settings.json").read_text())["hooks"]

    def cost(self, name: str, event: dict[str, Any], *, allows: bool = False) -> _Cost:
        """`allows` says that it must answer yes. Otherwise it must say nothing."""
        command = ["/bin/sh", "-c", self._entries[name][0]["hooks"][0]["command"]]
        text = json.dumps(event | {"hook_event_name": name}).encode()
        started, used = time.perf_counter(), _childrens_time()
        output = subprocess.run(command, env=self._env, input=text, capture_output=True, check=True).stdout
        cost = _Cost(time.perf_counter() - started, _childrens_time() - used)
        decision = json.loads(output)["hookSpecificOutput"]["permissionDecision"] if output else None
        if decision != ("allow" if allows else None):
            raise click.ClickException(f"The hook gave another answer than it should: {output.decode()}")
        return cost


@click.command(help=__doc__)
@click.option("--runs", default=50, show_default=True, help="Runs of each command, taken in turns.")
def main(runs: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        times = asyncio.run(_measure(Path(folder), runs))
    print(f"Medians of {runs}. 0.1.0 gates every call, and has no hook after one.")
    for measure in _Cost._fields:
        print(f"\n| {measure.capitalize()} time | {' | '.join(_COLUMNS)} |\n{'|---' * (len(_COLUMNS) + 1)}|")
        for call, rounds in times.items():
            columns = ([getattr(cost, measure) for cost in column] for column in zip(*rounds, strict=True))
            release, *today = (statistics.median(column) * 1000 for column in columns)
            print(f"| {call} | {release:.1f} ms | {' | '.join(f'{ms:.1f} ms, {ms / release:.2f}×' for ms in today)} |")


def _childrens_time() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


async def _measure(folder: Path, runs: int) -> dict[str, list[list[_Cost]]]:
    release, project = unpack(BASELINE, folder / "release"), _project(folder / "project")
    times = defaultdict(list)
    async with _gate(release, folder / "old-gate") as old_gate, _gate(TODAY, folder / "gate") as gate:
        old = _Hook(_install(release, folder / "old-venv"), old_gate, folder / "old-user")
        script = _install(TODAY, folder / "venv")
        default, every_call = _Hook(script, gate, folder / "user"), _Hook(script, gate, folder / "wary", "--every-call")
        for number in range(runs + 1):
            for call, event in _events(project, number).items():
                row = [old.cost("PreToolUse", event, allows=True)]
                for hook in (default, every_call):
                    row.append(hook.cost("PreToolUse", event, allows=hook is every_call))
                    row.append(hook.cost("PostToolUse", event | {"tool_response": {}}))
                if number:  # The first round warms up.
                    times[call].append(row)
    return times


def _gate(code: Code, home: Path) -> GateProcess:
    return GateProcess(CONFIG + _POLICY, home, code.env, code.command("sayso"))


def _install(code: Code, folder: Path) -> Path:
    """Return the `sayso-hook` of a new virtual environment that has nothing but the client."""
    venv.create(folder, symlinks=True)
    next(folder.glob("lib/*/site-packages")).joinpath("sayso.pth").write_text(f"{code.folder / 'client'}\n")
    scripts = tomllib.loads((code.folder / "client" / "pyproject.toml").read_text())["project"]["scripts"]
    module, function = scripts["sayso-hook"].split(":")
    script = folder / "bin" / "sayso-hook"
    script.write_text(f"#!{folder / 'bin' / 'python'}\nfrom {module} import {function}\n{function}()\n")
    script.chmod(0o700)
    return script


def _project(folder: Path) -> Path:
    (folder / ".git").mkdir(parents=True)
    (folder / ".git" / "HEAD").write_text("ref: refs/heads/main\n")
    (folder / "main.py").write_text(_SOURCE)
    return folder


def _events(project: Path, number: int) -> dict[str, dict[str, Any]]:
    calls = {
        "A read": ("Read", {"file_path": str(project / "main.py")}),
        "A new file": ("Write", {"file_path": str(project / "new.py"), "content": _SOURCE}),
        "An overwrite": ("Write", {"file_path": str(project / "main.py"), "content": f"{_SOURCE}last = {number}\n"}),
        "A shell line": ("Bash", {"command": "git status --short && grep -rn 'value_1' main.py | head -5"}),
    }
    common = {"session_id": "bench", "cwd": str(project), "permission_mode": "default"}
    return {
        call: common | {"tool_name": tool, "tool_input": given, "tool_use_id": f"{call} {number}"}
        for call, (tool, given) in calls.items()
    }


if __name__ == "__main__":
    main()
