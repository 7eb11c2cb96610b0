"""The system under test, all on loopback: replicas, each behind its own proxy to Postgres, and the two chats."""

import asyncio
import random
import secrets
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from bench.chaos.client import Client
from bench.chaos.network import ProxyProcess
from bench.chaos.orders import CHAT_ROUTES, OUTSIDER, ROUTES
from bench.chaos.plan import REPLICAS
from bench.chaos.policy import Policy
from bench.chaos.postgres import ReplicatedPostgres
from sayso_bot.demo.drill.process import GateProcess, GateProcessError
from sayso_bot.demo.standins.chat import StandInChat
from sayso_bot.demo.standins.slack import StandInSlack
from sayso_bot.demo.standins.telegram import StandInTelegram

PROBE = "probe"  # the requester with which faults test their own effect
_REVIEWERS = sorted({OUTSIDER, *(reviewer for route in ROUTES for reviewer in route.reviewers)})
_CALLERS = (PROBE, *_REVIEWERS, *(f"requester {route.name}" for route in ROUTES))


class Cluster:
    def __init__(self, folder: Path) -> None:
        self.postgres = ReplicatedPostgres(folder)
        self._slack, self._telegram = StandInSlack("socket"), StandInTelegram("polling")
        self.chats: dict[str, StandInChat] = {"slack": self._slack, "telegram": self._telegram}
        self.gates = [GateProcess("", folder / f"gate{number}") for number in range(REPLICAS)]
        self.policy = Policy()
        self.on_webhooks = False
        self.probes_allowed = True
        self.proxies: list[ProxyProcess] = []
        self.keys = {caller: secrets.token_hex(16) for caller in _CALLERS}
        self.clients = {name: [Client(gate.url, key) for gate in self.gates] for name, key in self.keys.items()}
        self.secret_key = secrets.token_bytes(32)
        self._users = {
            platform: {route.reviewers[0]: user for route, user in zip(CHAT_ROUTES[platform], chat.users, strict=False)}
            | {OUTSIDER: chat.users[-1]}
            for platform, chat in self.chats.items()
        }

    @property
    def database_url(self) -> str:
        """With no proxy in between."""
        return self.postgres.url

    def client(self, caller: str, dice: random.Random) -> Client:
        """The caller's client for one of the replicas, whether or not that is up."""
        return dice.choice(self.clients[caller])

    def user(self, platform: str, reviewer: str) -> str:
        return self._users[platform][reviewer]

    async def open(self, stack: AsyncExitStack) -> None:
        await stack.enter_async_context(self.postgres)
        await self.policy.open(stack)
        for chat in self.chats.values():
            await stack.enter_async_context(chat)
        for gate in self.gates:
            self.proxies.append(await stack.enter_async_context(ProxyProcess(self.database_url)))
            stack.push_async_callback(gate.kill)
        await self.start_gates()
        for clients in self.clients.values():
            for client in clients:
                await stack.enter_async_context(client)
                await client.list()  # a client is patient only with a gate that has answered it before

    async def start_gates(self) -> None:
        async with asyncio.TaskGroup() as starting:
            for replica in range(REPLICAS):
                starting.create_task(self.start_gate(replica))

    async def start_gate(self, replica: int) -> None:
        """The chats' webhooks move to it, so that every replica gets its turn."""
        self.write_config(replica)
        try:
            await self.gates[replica].start()
        except GateProcessError:  # a starved machine can make it give up on Postgres
            self.write_config(replica)
            await self.gates[replica].start()

    def write_config(self, replica: int) -> None:
        gate = self.gates[replica]
        gate.config_text = self._config(gate.url, self.proxies[replica].url)
        gate.write_config()

    def change_transports(self) -> None:
        """From Socket Mode and long polling to webhooks, or back, for gates that start from now on."""
        self.on_webhooks = not self.on_webhooks
        self._slack.transport = "http" if self.on_webhooks else "socket"
        self._telegram.transport = "webhook" if self.on_webhooks else "polling"

    async def fail_over(self) -> None:
        await self.postgres.fail_over()
        for proxy in self.proxies:
            await proxy.do("lead_to", self.postgres.url)

    def _config(self, gate_url: str, database_url: str) -> str:
        lines = [f'database = "{database_url}"', f'secret_keys = ["{self.secret_key.hex()}"]', self.policy.text()]
        lines += [chat.config(gate_url) for chat in self.chats.values()]
        lines += [f"[requesters.{PROBE}]", f'key = "{self.keys[PROBE]}"', "[[rules]]", 'name = "probes"']
        lines += ["""when = 'tool == "probe"'""", f'then = "{"allow" if self.probes_allowed else "deny"}"']
        for name in _REVIEWERS:
            lines += [f"[reviewers.{name}]", f'key = "{self.keys[name]}"']
            lines += [f'{platform} = "{users[name]}"' for platform, users in self._users.items() if name in users]
        for route in ROUTES:
            lines.append(self.policy.route_text(route, self.keys[f"requester {route.name}"]))
        return "\n".join(lines)


@asynccontextmanager
async def open_cluster(folder: Path) -> AsyncIterator[Cluster]:
    async with AsyncExitStack() as stack:
        cluster = Cluster(folder)
        await cluster.open(stack)
        yield cluster
