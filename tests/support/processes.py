"""Sayso as real processes: the gate, and the command line."""

import asyncio
import os
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass

import pytest

from sayso_bot.demo.drill.process import SAYSO_COMMAND, GateProcess


@dataclass(frozen=True)
class Finished:
    returncode: int
    stdout: str
    stderr: str


class Command:
    """A `sayso` command that is still running."""

    def __init__(self, process):
        self.process = process

    async def finished(self, stdin=""):
        stdout, stderr = await self.process.communicate(stdin.encode())
        return Finished(self.process.returncode, stdout.decode(), stderr.decode())


@asynccontextmanager
async def running_sayso(*args, env=None, cwd=None):
    """Start `sayso ARGS` with `env` added to ours, and kill it if it outlives the block."""
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        *SAYSO_COMMAND, *args, env={**os.environ, **(env or {})}, cwd=cwd, stdin=pipe, stdout=pipe, stderr=pipe
    )
    try:
        yield Command(process)
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()


async def run_sayso(*args, env=None, cwd=None, stdin=""):
    """Run `sayso ARGS` to its end."""
    async with running_sayso(*args, env=env, cwd=cwd) as command:
        return await command.finished(stdin)


@pytest.fixture
async def start_gate(sayso_home):
    """`await start_gate(config_text, env)` gives a ready GateProcess on this test's SAYSO_HOME."""
    async with AsyncExitStack() as stack:

        async def start(config_text="", env=None):
            return await stack.enter_async_context(GateProcess(config_text, sayso_home, env))

        yield start
