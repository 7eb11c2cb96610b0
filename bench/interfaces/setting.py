"""What the measures share: the gate, the sizes, and a way to run the installed commands beside it."""

import asyncio
import os
import statistics
import sys
from asyncio.subprocess import PIPE
from dataclasses import dataclass
from pathlib import Path
from pydoc_data.topics import topics

import aiohttp
import click

from bench.interfaces import launcher
from bench.interfaces.table import Cost
from sayso_bot.demo.drill.process import GateProcess
from sayso_gate.model.json import Json

REQUESTER_KEY, REVIEWER_KEY, AUDITOR_KEY = "bench-requester-key", "bench-reviewer-key", "bench-auditor-key"
CONFIG = f"""
[requesters.bench]
key = "{REQUESTER_KEY}"
max_open = 1000000
[reviewers.bench]
key = "{REVIEWER_KEY}"
[auditors.bench]
key = "{AUDITOR_KEY}"
[[rules]]
name = "free"
when = 'tool in ["lookup", "write_file"] || (tool == "execute" && args.command.startsWith("true "))'
then = "allow"
"""
_MANUAL = "".join(topics.values())


def prose(characters: int, number: int = 0) -> str:
    """A piece of Python's own manual: words, code and tables that nothing in Sayso was tuned to."""
    start = number * characters % len(_MANUAL)
    text = _MANUAL[start : start + characters]
    return text + prose(characters - len(text)) if len(text) < characters else text


def installed(program: str) -> str:
    return str(Path(sys.executable).with_name(program))


@dataclass(frozen=True)
class Setting:
    gate: GateProcess
    folder: Path
    runs: int
    characters: int
    history: int
    http: aiohttp.ClientSession

    @property
    def quick_runs(self) -> int:
        """For a job that starts no process."""
        return self.runs * 7

    @property
    def output(self) -> Path:
        """What the last command printed."""
        return self.folder / "output"

    def environment(self, key: str) -> dict[str, str]:
        env = os.environ | {"SAYSO_HOME": str(self.gate.home), "SAYSO_URL": self.gate.url, "SAYSO_KEY": key}
        env.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package has its bytecode.
        return env

    async def run(self, program: str, *words: str, key: str = REQUESTER_KEY, stdin: str = "") -> Cost:
        command = sys.executable, "-I", "-S", launcher.__file__, str(self.output), installed(program), *words
        process = await asyncio.create_subprocess_exec(
            *command, cwd=self.folder, env=self.environment(key), stdin=PIPE, stdout=PIPE, stderr=PIPE
        )
        figures, errors = await process.communicate(stdin.encode())
        if process.returncode:
            raise click.ClickException(f"`{program} {words[0]}` failed: {errors.decode()}")
        return Cost(*map(float, figures.split()))

    async def sayso(self, *words: str, key: str = REQUESTER_KEY) -> Cost:
        return median_of([await self.run("sayso", *words, key=key) for _ in range(self.runs)])

    async def as_operator(self, *words: str) -> Cost:
        return await self.sayso(*words, f"--config={self.gate.config_file}")

    async def call(self, method: str, path: str, key: str, body: object = None) -> Json:
        headers = {"Authorization": f"Bearer {key}", "Accept": "application/json, text/event-stream"}
        async with self.http.request(method, self.gate.url + path, headers=headers, json=body) as response:
            if not response.ok:
                raise click.ClickException(f"{method} {path} failed: {await response.text()}")
            return dict(await response.json())


def median_of(costs: list[Cost]) -> Cost:
    """The run that took the median time."""
    middle = statistics.median_low(cost.seconds for cost in costs)
    return next(cost for cost in costs if cost.seconds == middle)
