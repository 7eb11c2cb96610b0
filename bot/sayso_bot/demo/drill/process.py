"""Runs `sayso serve` as a real process that can be killed and started again."""

import asyncio
import os
import re
import signal
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Self

import aiohttp

from sayso_bot.demo.drill.ports import ReservedPort

SAYSO_COMMAND = (sys.executable, "-P", "-m", "sayso_bot.cli")  # -P: import nothing from the working folder

_USERS_OWN = re.compile(r"(SAYSO|SLACK)_.*|.*_PROXY", re.IGNORECASE)
_START_SECONDS = 60
_STOP_SECONDS = 20
_POLL_SECONDS = 0.02


class GateProcessError(Exception):
    """The gate did not start or stop as asked. The message includes its output."""


class GateProcess:
    """A gate with its state in `home`, which keeps one loopback address across restarts.

    `config_text` is its TOML without `listen`, and is written out at every start. `env` adds to our environment,
    of which the gate gets no setting for Sayso, Slack or a proxy. Use it with `async with`, or call `start` and `stop`.
    `program` is the command line that stands for `sayso`.
    """

    def __init__(
        self, config_text: str, home: Path, env: Mapping[str, str] | None = None, program: Sequence[str] = SAYSO_COMMAND
    ) -> None:
        self._program = program
        self.config_text = config_text
        self.home = home
        self.env = dict(env or {})
        self._reserved = ReservedPort()
        self.port = self._reserved.number
        self.url = f"http://127.0.0.1:{self.port}"
        self.config_file = home / "drill.toml"
        self._output_file = home / "drill.log"
        self._process: asyncio.subprocess.Process | None = None

    async def __aenter__(self) -> Self:
        await self.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.stop()

    @property
    def output(self) -> str:
        """All that the gate has printed, on either stream, over all of its runs."""
        return self._output_file.read_text(encoding="utf-8", errors="replace")

    @property
    def pid(self) -> int | None:
        """The process id, while the gate runs."""
        return self._process.pid if self._process and self._process.returncode is None else None

    async def start(self) -> None:
        """Start the gate, and return once it is ready."""
        if self.pid is not None:
            raise GateProcessError("The gate is already running.")
        self.write_config()
        with self._output_file.open("ab") as output:
            self._process = await self._spawn("serve", stdout=output, stderr=output)
        try:
            await self._ready(self._process)
        except BaseException:
            await self.stop()
            raise

    def write_config(self) -> None:
        """Replace the file in one step, since the gate may read it at any moment."""
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft = self.config_file.with_suffix(".new")
        draft.write_text(f'listen = "127.0.0.1:{self.port}"\n{self.config_text}', encoding="utf-8")
        draft.replace(self.config_file)

    async def command(self, *words: str) -> tuple[int, str]:
        """Run `sayso WORDS --config …` beside the gate. Gives its status, and its output; errors too if it failed."""
        process = await self._spawn(*words, stdout=asyncio.subprocess.PIPE, stderr=asyncio.subprocess.PIPE)
        try:
            output, errors = await process.communicate()
        finally:
            with suppress(ProcessLookupError):
                process.terminate()
            status = await process.wait()
        return status, (output + errors if status else output).decode()

    async def kill(self) -> None:
        """End the gate with SIGKILL, as a crash would."""
        await self._end(signal.SIGKILL)

    async def stop(self) -> int | None:
        """Ask the gate to shut down, and return its exit status (None if it was never started)."""
        try:
            return await asyncio.wait_for(self._end(signal.SIGTERM), _STOP_SECONDS)
        except TimeoutError:
            await self.kill()
            raise GateProcessError(f"The gate did not stop within {_STOP_SECONDS} s:\n{self.output}") from None

    async def _spawn(self, *words: str, stdout: IO[bytes] | int, stderr: IO[bytes] | int) -> asyncio.subprocess.Process:
        inherited = {name: value for name, value in os.environ.items() if not _USERS_OWN.fullmatch(name)}
        return await asyncio.create_subprocess_exec(
            *self._program,
            *words,
            f"--config={self.config_file}",
            env={**inherited, "SAYSO_HOME": str(self.home), "PYTHONUNBUFFERED": "1", **self.env},
            stdin=asyncio.subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
        )

    async def _end(self, how: signal.Signals) -> int | None:
        if self._process is None:
            return None
        with suppress(ProcessLookupError):
            self._process.send_signal(how)
        return await self._process.wait()

    async def _ready(self, process: asyncio.subprocess.Process) -> None:
        try:
            async with asyncio.timeout(_START_SECONDS), aiohttp.ClientSession(raise_for_status=True) as http:
                while process.returncode is None:
                    with suppress(aiohttp.ClientError):
                        async with http.get(f"{self.url}/readyz"):
                            return
                    await asyncio.sleep(_POLL_SECONDS)
        except TimeoutError:
            raise GateProcessError(f"The gate was not ready within {_START_SECONDS} s:\n{self.output}") from None
        raise GateProcessError(f"The gate exited with status {process.returncode}:\n{self.output}")
