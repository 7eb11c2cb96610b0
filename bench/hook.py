"""Prints how long `sayso-hook` takes for a call that the gate approves by itself, against a bare Python start."""

import asyncio
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click

from bench.cycles import CONFIG
from sayso.hook.options import Options, write_options
from sayso_bot.demo.drill.process import GateProcess

POLICY = """
[[rules]]
name = "reads"
when = 'tool == "read_file"'
then = "allow"
"""
_BASELINE = (sys.executable, "-c", "import json, http.client")
_HOOK = (str(Path(sys.executable).with_name("sayso-hook")), "claude-code", "--options")


@click.command(help=__doc__)
@click.option("--runs", default=100, show_default=True, help="Runs of each command, taken in turns.")
@click.option("--screen", is_flag=True, help="Only screen the call, as a default installation does.")
def main(runs: int, screen: bool) -> None:
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(_measure(Path(folder), runs, screen))


async def _measure(folder: Path, runs: int, screen: bool) -> None:
    write_options(options := folder / "options.json", Options(every_call=not screen))
    async with GateProcess(CONFIG + POLICY, folder / "home") as gate:
        env = os.environ | {"SAYSO_HOME": str(gate.home), "SAYSO_URL": gate.url, "SAYSO_KEY": "bench-requester-key"}
        env.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package has its bytecode.
        pairs = [_pair(options, env, number) for number in range(runs + 1)][1:]  # The first warms up.
    baseline, hook = (statistics.median(times) for times in zip(*pairs, strict=True))
    print(f"baseline {baseline * 1000:.1f} ms, hook {hook * 1000:.1f} ms: {hook / baseline:.2f}x (medians of {runs})")


def _pair(options: Path, env: dict[str, str], number: int) -> tuple[float, float]:
    project, hook = options.with_name("project"), (*_HOOK, options)
    event = {
        "session_id": "bench",
        "cwd": str(project),
        "hook_event_name": "PreToolUse",
        "tool_name": "Read",
        "tool_input": {"file_path": str(project / "main.py")},
        "tool_use_id": f"call-{number}",
    }
    started = time.perf_counter()
    subprocess.run(_BASELINE, env=env, input=b"", capture_output=True, check=True)
    between = time.perf_counter()
    output = subprocess.run(hook, env=env, input=json.dumps(event).encode(), capture_output=True, check=True).stdout
    ended = time.perf_counter()
    if output and json.loads(output)["hookSpecificOutput"]["permissionDecision"] != "allow":
        raise click.ClickException(f"The call was not approved: {output.decode()}")
    return between - started, ended - between


if __name__ == "__main__":
    main()
