"""A whole gate in the test's own event loop, on real Postgres and real HTTP, with a clock that the test can move."""

import asyncio
import json
import secrets
import socket
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

import aiohttp
import pytest

from sayso.home import home as current_home
from sayso_bot.server.process import head_file, local_url, open_services, run_gate
from sayso_bot.server.settings import read_config
from sayso_gate.engine.clock import Clock
from sayso_gate.features.audit.sealer import Sealer
from sayso_gate.rules.config import Caller
from sayso_storage.audit.content import decode_content
from tests.support.clock import StillClock
from tests.support.waiting import PATIENCE, eventually

SECRET_KEY = "5a" * 32

# Every key is its owner's name with "-key-for-tests" after it.
REQUESTERS = """
[requesters.agent]
key = "agent-key-for-tests"
[requesters.other]
key = "other-key-for-tests"
"""
REVIEWERS = """
[reviewers.first]
key = "first-key-for-tests"
[reviewers.second]
key = "second-key-for-tests"
"""
PEOPLE = REQUESTERS + REVIEWERS
TWO_STAGES = f"""{PEOPLE}
[reviewers.outsider]
key = "outsider-key-for-tests"
[routes.default]
claim_within = "5m"
stages = [{{ reviewers = ["first"], timeout = "10m" }}, {{ reviewers = ["second"], timeout = "20m" }}]
"""


AGENT = Caller("requester", "agent")


def key_of(name):
    return f"{name}-key-for-tests"


@dataclass
class Reply:
    status: int
    json: dict
    headers: dict

    def expect(self, status):
        assert self.status == status, self.json
        return self.json

    @property
    def refusal(self):
        return self.status, self.json.get("code")


class Api:
    """Calls a gate over HTTP as any of the people in its configuration."""

    def __init__(self, url, session):
        self.url = url
        self.session = session

    async def call(self, who, method, path, body=None, *, data=None, headers=None):
        headers = ({"Authorization": f"Bearer {key_of(who)}"} if who else {}) | (headers or {})
        async with self.session.request(method, self.url + path, json=body, data=data, headers=headers) as response:
            return Reply(response.status, json.loads(await response.read()), response.headers)

    async def ask(self, tool="deploy", args=None, *, who="agent", action=None, **fields):
        """Create a request and return it."""
        action = {"tool": tool, "args": {"service": "web"} if args is None else args} | (action or {})
        return (await self.call(who, "POST", "/v1/requests", {"action": action, **fields})).expect(201)

    async def get(self, request, *, wait=0, who=None):
        path = f"/v1/requests/{request['id']}?wait={wait}"
        return (await self.call(who or request["requester"], "GET", path)).expect(200)

    async def answered(self, request):
        """The request once it is no longer pending. It gives up before the wait runs out, so it needs a wake-up."""
        return await asyncio.wait_for(self.get(request, wait=2 * PATIENCE), PATIENCE)

    async def until(self, request, **fields):
        """The request once it has these values, for changes that wake no waiter."""
        return await eventually(lambda: self.get(request), lambda current: fields.items() <= current.items())

    async def approved(self, **fields):
        """Create a request, and have `first` approve it."""
        request = await self.ask(**fields)
        (await self.decide(request)).expect(200)
        return request

    async def post(self, request, verb, body=None, *, who=None):
        return await self.call(who or request["requester"], "POST", f"/v1/requests/{request['id']}/{verb}", body)

    async def decide(self, request, verb="approve", *, who="first", **fields):
        return await self.post(request, "decisions", {"verb": verb, "digest": request["digest"], **fields}, who=who)

    async def claim(self, request, *, who=None, **fields):
        body = {name: request[name] for name in ("revision", "action_digest")} | {"claim_key": secrets.token_hex(16)}
        return await self.post(request, "claim", body | fields, who=who)


class RunningGate(Api):
    def __init__(self, url, session, services, config_path, database_url):
        super().__init__(url, session)
        self.services = services
        self.clock = services.clock
        self.config_path = config_path
        self.database_url = database_url

    async def events(self, request=None):
        """Audit events, oldest first, each as its content with `kind` added."""
        rows = await self.services.database.fetch(
            "SELECT kind, request_id, content FROM audit_events WHERE $1::text IS NULL OR request_id = $1 ORDER BY id",
            request and request["id"],
        )
        return [(decode_content(self.services.database.data_key, *row) or {}) | {"kind": row["kind"]} for row in rows]


def sealer_of(services):
    return Sealer(services.database, services.clock, services.keys, head_file(services, current_home()))


def http_session():
    return aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))


def _storage_settings(database_url, secret_keys):
    return f"database = {json.dumps(database_url)}\nsecret_keys = {json.dumps(list(secret_keys))}"


@asynccontextmanager
async def idle_services(database_url, home, config=PEOPLE):
    """A gate's rules on its database, with no server, sweeper or other background work."""
    path = home / "idle.toml"
    path.write_text(f"{_storage_settings(database_url, [SECRET_KEY])}\n{config}")
    async with open_services(read_config(path), home, Clock()) as services:
        await services.epochs.put_in_force(services.rights.config)
        yield services


@asynccontextmanager
async def running_gate(database_url, home, config=PEOPLE, *, chats=(), port=0, clock=None, secret_keys=(SECRET_KEY,)):
    """`chats` are running stand-ins, whose tables are added to `config`. Pass the same `port` to restart a gate."""
    with socket.create_server(("127.0.0.1", port)) as listener:
        url = local_url(listener)
        head = _storage_settings(database_url, secret_keys)
        path = home / f"gate-{listener.getsockname()[1]}.toml"
        path.write_text("\n".join([head, config, *(chat.config(url) for chat in chats)]))
        async with (
            run_gate(read_config(path), home, listener, clock or Clock(), path=path) as services,
            http_session() as session,
        ):
            yield RunningGate(url, session, services, path, database_url)


@pytest.fixture
async def open_gate(database_url, sayso_home):
    """`await open_gate(config, chats=[…])` starts a gate; a second call starts a replica on the same database."""
    async with AsyncExitStack() as stack:

        async def start(config=PEOPLE, **options):
            return await stack.enter_async_context(running_gate(database_url, sayso_home, config, **options))

        yield start


@pytest.fixture
async def gate(open_gate):
    """A gate where `agent` and `other` ask, and `first` or `second` answers through the API."""
    return await open_gate()


@pytest.fixture
async def still_gate(open_gate):
    """As `gate`, but its time passes only by `clock.advance`."""
    return await open_gate(clock=StillClock())
