"""Real processes: `sayso serve` on two stand-in chats, and `sayso run` with a command that leaves a trace."""

import json
from contextlib import AsyncExitStack, asynccontextmanager

import pytest

from sayso_bot.demo.drill.process import GateProcess
from sayso_bot.server.process import open_services
from sayso_bot.server.settings import read_config
from sayso_gate.engine.clock import Clock
from tests.support.chats import CHATS, ChatSeat, requester_tables, reviewer_tables
from tests.support.harness import SECRET_KEY, Api, http_session, key_of
from tests.support.processes import running_sayso


class Job:
    """A `sayso run` whose command adds a line to a file of its own."""

    def __init__(self, command, trace):
        self.name = trace.name
        self.finished = command.finished
        self._trace = trace

    @property
    def runs(self):
        return len(self._trace.read_text().splitlines()) if self._trace.exists() else 0

    async def ending(self):
        """The exit status of `sayso run`, and how often the command ran."""
        return (await self.finished()).returncode, self.runs


class Deployment:
    def __init__(self, stack, folder, process, api, slack, telegram):
        self.process = process
        self.api = api
        self.slack = ChatSeat(slack)
        self.telegram = ChatSeat(telegram)
        self._stack = stack
        self._folder = folder

    async def run(self, requester, *options):
        trace = self._folder / f"{requester}.trace"
        env = {"SAYSO_URL": self.process.url, "SAYSO_KEY": key_of(requester)}
        command = running_sayso(
            "run", *options, "--", "sh", "-c", f"echo ran >> {trace.name}", env=env, cwd=self._folder
        )
        return Job(await self._stack.enter_async_context(command), trace)

    async def request_of(self, requester):
        (request,) = (await self.api.call(requester, "GET", "/v1/requests")).expect(200)["items"]
        return request

    async def end_stage(self, requester):
        """Let the current stage time out. A real gate's clock cannot be moved, so a replica's fires the timer."""
        request_id, clock = (await self.request_of(requester))["id"], Clock()
        async with open_services(read_config(self.process.config_file), self.process.home, clock) as replica:
            due_at = (await replica.requests.load(request_id)).due_at
            clock.advance((due_at - clock.now()).total_seconds() + 1)
            await replica.requests.apply(request_id, lambda *_: None)


@pytest.fixture(scope="session")
def deploy(tmp_path_factory):
    """`deploy(routes, database_url)`: `routes(slack, telegram)` gives the stages of each requester."""

    @asynccontextmanager
    async def deployment(routes, database_url, transports=("slack-socket", "telegram-polling")):
        async with AsyncExitStack() as stack:
            chats = [await stack.enter_async_context(CHATS[transport]()) for transport in transports]
            process = GateProcess("", tmp_path_factory.mktemp("home"))
            head = f'database = {json.dumps(database_url)}\nsecret_keys = ["{SECRET_KEY}"]\n' if database_url else ""
            people = requester_tables(**routes(*map(ChatSeat, chats))) + reviewer_tables(*chats)
            process.config_text = head + people + "".join(chat.config(process.url) for chat in chats)
            await stack.enter_async_context(process)
            api = Api(process.url, await stack.enter_async_context(http_session()))
            yield Deployment(stack, tmp_path_factory.mktemp("work"), process, api, *chats)
            assert [chat.breaches for chat in chats] == [[], []]
            assert "Traceback" not in process.output

    return deployment
