"""What the measures share: the gate, the sizes, and a way to run the installed commands beside it."""

import asyncio
import os
import statistics
import sys
from asyncio.subprocess import PIPE
from dataclasses import dataclass
from pathlib import Path

import click

from bench.interfaces import launcher
from bench.interfaces.table import Cost
from sayso_bot.demo.drill.process import GateProcess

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
_SENTENCE = "The parcel was damaged in transit, see the photos. "


def prose(characters: int) -> str:
    return (_SENTENCE * (characters // len(_SENTENCE) + 1))[:characters]


def installed(program: str) -> str:
    return str(Path(sys.executable).with_name(program))


@dataclass(frozen=True)
class Setting:
    gate: GateProcess
    folder: Path
    runs: int
    characters: int
    history: int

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


def median_of(costs: list[Cost]) -> Cost:
    """The run that took the median time."""
    middle = statistics.median_low(cost.seconds for cost in costs)
    return next(cost for cost in costs if cost.seconds == middle)
