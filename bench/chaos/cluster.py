"""The system under test, all on loopback: replicas, each behind its own proxy to one Postgres, and the two chats."""

import asyncio
import random
import secrets
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from bench.chaos.orders import CHAT_ROUTES, OUTSIDER, ROUTES
from bench.chaos.plan import REPLICAS
from bench.chaos.policy import Policy
from sayso import AsyncGate
from sayso_bot.demo.drill.process import GateProcess
from sayso_bot.demo.drill.proxy import PostgresProxy
from sayso_bot.demo.standins.chat import StandInChat
from sayso_bot.demo.standins.slack import StandInSlack
from sayso_bot.demo.standins.telegram import StandInTelegram
from sayso_storage.embedded import embedded_postgres

_REVIEWERS = sorted({OUTSIDER, *(reviewer for route in ROUTES for reviewer in route.reviewers)})
_CALLERS = (*_REVIEWERS, *(f"requester {route.name}" for route in ROUTES))


class Cluster:
    database_url: str  # with no proxy in between

    def __init__(self, folder: Path) -> None:
        self.postgres_folder = folder / "postgres"
        self.chats: dict[str, StandInChat] = {"slack": StandInSlack("socket"), "telegram": StandInTelegram("polling")}
        self.gates = [GateProcess("", folder / f"gate{number}") for number in range(REPLICAS)]
        self.policy = Policy()
        self.proxies: list[PostgresProxy] = []
        self._keys = {caller: secrets.token_hex(16) for caller in _CALLERS}
        self._clients = {name: [AsyncGate(gate.url, key) for gate in self.gates] for name, key in self._keys.items()}
        self.secret_key = secrets.token_bytes(32)
        self._users = {
            platform: {route.reviewers[0]: user for route, user in zip(CHAT_ROUTES[platform], chat.users, strict=False)}
            | {OUTSIDER: chat.users[-1]}
            for platform, chat in self.chats.items()
        }

    def client(self, caller: str, dice: random.Random) -> AsyncGate:
        """The caller's client for one of the replicas, whether or not that is up."""
        return dice.choice(self._clients[caller])

    def user(self, platform: str, reviewer: str) -> str:
        return self._users[platform][reviewer]

    async def open(self, stack: AsyncExitStack) -> None:
        self.database_url = await stack.enter_async_context(embedded_postgres(self.postgres_folder))
        await self.policy.open(stack)
        for chat in self.chats.values():
            await stack.enter_async_context(chat)
        for gate in self.gates:
            self.proxies.append(await stack.enter_async_context(PostgresProxy(self.database_url)))
            gate.config_text = self._config(gate.url, self.proxies[-1].url)
            stack.push_async_callback(gate.kill)
        async with asyncio.TaskGroup() as starting:
            for gate in self.gates:
                starting.create_task(gate.start())
        for clients in self._clients.values():
            for client in clients:
                await stack.enter_async_context(client)
                await client.list()  # a client is patient only with a gate that has answered it before

    def _config(self, gate_url: str, database_url: str) -> str:
        lines = [f'database = "{database_url}"', f'secret_keys = ["{self.secret_key.hex()}"]', self.policy.text()]
        lines += [chat.config(gate_url) for chat in self.chats.values()]
        for name in _REVIEWERS:
            lines += [f"[reviewers.{name}]", f'key = "{self._keys[name]}"']
            lines += [f'{platform} = "{users[name]}"' for platform, users in self._users.items() if name in users]
        for route in ROUTES:
            lines.append(self.policy.route_text(route, self._keys[f"requester {route.name}"]))
        return "\n".join(lines)


@asynccontextmanager
async def open_cluster(folder: Path) -> AsyncIterator[Cluster]:
    async with AsyncExitStack() as stack:
        cluster = Cluster(folder)
        await cluster.open(stack)
        yield cluster
