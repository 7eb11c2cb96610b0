"""`sayso` as a real process, pointed at the test's gate, on pipes or on a terminal."""

import asyncio
import os
import pty
import sys
from contextlib import asynccontextmanager, suppress

import pytest

from sayso_bot.demo.drill.process import SAYSO_COMMAND
from tests.support.harness import key_of

# Makes the terminal on stdin the process's own, so that Ctrl-C and the hidden prompt work as they do for a person.
LOG_IN = "import os, sys; os.login_tty(0); os.execv(sys.argv[1], sys.argv[1:])"


@pytest.fixture
def env_of(gate):
    return lambda who: {"SAYSO_URL": gate.url, "SAYSO_KEY": key_of(who)}


class Terminal:
    def __init__(self, process, keyboard, screen):
        self.process = process
        self.shown = ""
        self._keyboard = keyboard
        self._screen = screen

    async def shows(self, text):
        self.shown += (await self._screen.readuntil(text.encode())).decode()

    def type(self, text):
        os.write(self._keyboard, text.encode())


@pytest.fixture
def on_terminal():
    @asynccontextmanager
    async def start(*args, env):
        ours, theirs = pty.openpty()
        process = await asyncio.create_subprocess_exec(
            sys.executable, "-c", LOG_IN, *SAYSO_COMMAND, *args, stdin=theirs, env=os.environ | {"TERM": "xterm"} | env
        )
        screen = asyncio.StreamReader()
        reading, _ = await asyncio.get_running_loop().connect_read_pipe(
            lambda: asyncio.StreamReaderProtocol(screen), os.fdopen(ours, "rb")
        )
        try:
            yield Terminal(process, ours, screen)
        finally:
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()
            reading.close()
            os.close(theirs)

    return start
