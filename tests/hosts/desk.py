"""A developer's desk: a temporary home and repository, a real coding agent in it, and a model that the test plays."""

import asyncio
import json
import os
import signal
import subprocess
import sys
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from aiohttp import web

from tests.support.harness import key_of
from tests.support.waiting import PATIENCE, eventually


class ScriptedModel:
    """Holds each of the host's requests until the test gives it the next tool call."""

    def __init__(self, host):
        self._host = host
        self._calls, self._heard = asyncio.Queue(), asyncio.Queue()
        self._known_messages = 0

    def call(self, call):
        """None ends the turn."""
        self._calls.put_nowait(call)

    async def hear(self):
        """What the host has added to the conversation since the model's last call, as JSON text."""
        return await asyncio.wait_for(self._heard.get(), 2 * PATIENCE)

    async def respond(self, request):
        body, call = await request.json(), None
        if request.path.endswith(":countTokens"):
            return web.json_response({"totalTokens": 1})
        if body.get("tools"):  # Without them it is a side question, such as for the session's title.
            messages = self._host.messages(body)
            self._heard.put_nowait(json.dumps(messages[self._known_messages + 1 :]))
            self._known_messages = len(messages)
            call = await self._calls.get()
        events = "".join(f"data: {json.dumps(event)}\n\n" for event in self._host.events(call))
        return web.Response(text=events, content_type="text/event-stream")


class Desk:
    def __init__(self, host, gate, folder, model, model_url):
        self.host, self.gate, self.model = host, gate, model
        self.home, self.project = folder / "home", folder / "home/projects/shop"
        self.program = Path(os.environ["SAYSO_TEST_HOSTS"], host.name)
        self.project.mkdir(parents=True)
        (folder / "tmp").mkdir()
        self._env = host.configure(self.home, model_url) | {
            "PATH": os.environ["PATH"],
            "HOME": str(self.home),
            "TMPDIR": str(folder / "tmp"),
            "SAYSO_URL": gate.url,
            "SAYSO_KEY": key_of("agent"),
        }
        self.git("init", "--initial-branch", "main")

    def git(self, *args):
        return subprocess.run(["git", *args], cwd=self.project, env=self._env, check=True, capture_output=True).stdout

    async def hook(self, verb, *options):
        """Run `sayso hook VERB` for the host."""
        async with self.running(
            Path(sys.executable).with_name("sayso"), "hook", verb, self.host.name, *options
        ) as installer:
            assert await installer.wait() == 0

    @asynccontextmanager
    async def session(self, *arguments):
        """The host's process, once it waits for the model's first call."""
        async with self.running(self.program, *(arguments or self.host.arguments)) as process:
            await self.model.hear()
            yield process
            if process.returncode is None:
                self.model.call(None)
                assert await asyncio.wait_for(process.wait(), PATIENCE) == 0

    async def run(self, call):
        """Make a call that nobody answers, and return what the model hears."""
        self.model.call(call)
        return await self.model.hear()

    async def ask(self, call):
        """Make a call, and return its one card."""
        self.model.call(call)
        [card] = await eventually(self.cards)
        return card

    async def answer(self, card, verb="approve", **fields):
        """Decide, and return what the model hears."""
        (await self.gate.decide(card, verb, **fields)).expect(200)
        return await self.model.hear()

    async def edit(self, card, **changes):
        """The edited card, which has yet to be approved."""
        return (await self.gate.decide(card, "edit", args=card["action"]["args"] | changes)).expect(200)

    async def cards(self):
        return (await self.gate.call("first", "GET", "/v1/requests?status=pending")).expect(200)["items"]

    @asynccontextmanager
    async def running(self, *command, **streams):
        process = await asyncio.create_subprocess_exec(
            *command, cwd=self.project, env=self._env, stdin=subprocess.DEVNULL, start_new_session=True, **streams
        )
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            await process.wait()
