"""Follows a guide as its reader would: every fenced block in order, in a temporary home.

`sh` and `crontab` blocks go to a shell, `python` blocks to Python, and `toml` blocks to the end of the configuration.
A `text` block is what the last command must have printed, where "…" stands for anything. A test names each block by
a few of its words, and fails if any is left over. So a guide cannot gain a step that nobody has tried.
"""

import asyncio
import os
import re
import signal
import sys
from collections import deque
from contextlib import suppress
from pathlib import Path

from sayso_bot.demo.drill.ports import ReservedPort
from tests.docs.manual import ROOT, blocks
from tests.support.waiting import PATIENCE, eventually

LANGUAGES = ("sh", "crontab", "python", "toml", "text")
PROGRAMS = Path(sys.executable).parent

# The only blocks that no test runs.
NOT_RUN = {
    'sudo "$(command -v sayso)" service install\n': "It needs root and systemd. tests/service covers it.",
}

# Each block has a shell of its own. This carries the folder and the exported variables on to the next.
_KEEP_STATE = """
[ ! -e ~/.terminal ] || . ~/.terminal
trap '{ export -p; printf "cd %q\\n" "$PWD"; } > ~/.terminal' EXIT
"""


class Command:
    """A block that has been started, with both of its streams in one file, as on a screen."""

    def __init__(self, process, screen):
        self._process, self._screen = process, screen

    @property
    def output(self):
        return self._screen.read_text("utf-8", errors="replace")

    @property
    def is_running(self):
        return self._process.returncode is None

    async def shows(self, pattern):
        await eventually(lambda: self.output, lambda output: re.search(pattern, output) or not self.is_running)
        found = re.search(pattern, self.output)
        assert found, self.output
        return found

    async def ends(self, status=0):
        with suppress(TimeoutError):
            await asyncio.wait_for(self._process.wait(), PATIENCE)
        assert self._process.returncode == status, self.output
        return self.output

    async def interrupt(self):
        """Ctrl-C."""
        if self.is_running:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGINT)
        await self._process.wait()


class Reader:
    def __init__(self, user):
        self.home = user.home
        self.unread = deque()
        self._folder = user.project
        self._commands = []
        self._ports = gate, payments = ReservedPort(), ReservedPort()
        # All that differs from the page: free ports, and where Sayso is installed.
        self.changes = {
            "127.0.0.1:8470": f"127.0.0.1:{gate.number}",
            "127.0.0.1:8471": f"127.0.0.1:{payments.number}",
            "sayso serve": f"sayso serve --listen 127.0.0.1:{gate.number}",
            "sayso_bot.demo.payments": f"sayso_bot.demo.payments --port {payments.number}",
            "/home/you/sayso/.venv/bin": str(PROGRAMS),
        }

    def open(self, guide):
        page = ROOT / "docs" / "guides" / guide
        found = [(language, block) for language in LANGUAGES for block in blocks(language, pages=[page])]
        assert 2 * len(found) == page.read_text("utf-8").count("```"), "A block is in a language that is not run."
        self.unread.extend(sorted(found, key=lambda each: each[1].line))

    async def start(self, words):
        """Start the next block, and leave it running."""
        return await self.spawn(self.take(words))

    async def run(self, words, status=0):
        return await (await self.start(words)).ends(status)

    def take(self, words):
        """The next block as a program and its arguments, for a test that has to run it more than once."""
        language, text = self._next(words, "sh", "crontab", "python")
        if language == "python":
            return "bash", "-ec", _KEEP_STATE + 'python -c "$0"', text
        if language == "crontab":
            *variables, job = text.splitlines()
            return "env", *variables, "sh", "-c", job.split(maxsplit=5)[5].replace(r"\%", "%")
        return "bash", "-ec", _KEEP_STATE + text

    async def spawn(self, program):
        screen = self.home / f".screen-{len(self._commands)}"
        with screen.open("wb") as file:
            process = await asyncio.create_subprocess_exec(
                *program,
                env={"HOME": str(self.home), "PATH": f"{PROGRAMS}:{os.defpath}", "LANG": "C.UTF-8"},
                cwd=self._folder,
                stdin=asyncio.subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                start_new_session=True,
            )
        self._commands.append(command := Command(process, screen))
        return command

    def configure(self, words):
        _, text = self._next(words, "toml")
        with (self.home / ".local/state/sayso/sayso.toml").open("a", encoding="utf-8") as file:
            file.write(f"\n{text}")

    async def sees(self, words):
        _, text = self._next(words, "text")
        await self._commands[-1].shows("(?s)" + ".*".join(map(re.escape, text.split("…"))))

    def skip(self, words):
        """Pass over a step that the guide calls optional."""
        self._next(words, "sh")

    def cannot_run(self, words):
        assert self._next(words, "sh")[1] in NOT_RUN

    async def close(self):
        for command in reversed(self._commands):
            await command.interrupt()

    def _next(self, words, *languages):
        language, block = self.unread.popleft()
        assert language in languages, f"{block} is a {language} block"
        assert words in block.text, f"{block} does not have {words!r}"
        text = block.text
        for shown, used in self.changes.items():
            text = text.replace(shown, used)
        return language, text
