"""Inflicts the planned faults on the run's own processes and connections, and counts those that took place."""

import asyncio
import os
import random
import signal
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from bench.chaos.cluster import Cluster
from bench.chaos.ledger import Ledger
from bench.chaos.plan import REPLICAS, Fault
from sayso_bot.demo.standins.chat import Fault as ChatFault
from sayso_bot.demo.standins.chat import Operation
from sayso_storage.embedded.server import read_postmaster

_SHUTDOWNS = {"Postgres restart, fast": signal.SIGINT, "Postgres restart, immediate": signal.SIGQUIT}
_CHAT_FAULTS: dict[str, ChatFault] = {
    "429 from a chat": "rate_limited",
    "5xx from a chat": "server_error",
    "lost reply from a chat": "lost_reply",
}
_OPERATIONS: tuple[Operation, ...] = ("post", "post", "update", "update", "answer")
_WAIT_FOR_A_COMMIT = 3
_RESTART_SECONDS = 60


class Saboteur:
    """Faults overlap freely, except that a gate starts only while it can reach Postgres: it would refuse otherwise."""

    def __init__(self, cluster: Cluster, ledger: Ledger) -> None:
        self._cluster = cluster
        self._ledger = ledger
        self._replicas = [asyncio.Lock() for _ in range(REPLICAS)]

    async def inflict(self, fault: Fault) -> None:
        dice = random.Random(fault.seed)
        if fault.kind in _CHAT_FAULTS:
            chat = dice.choice(list(self._cluster.chats.values()))
            chat.fail(dice.choice(_OPERATIONS), _CHAT_FAULTS[fault.kind])
        elif fault.kind in _SHUTDOWNS:
            async with self._all_replicas():
                await self._restart_postgres(_SHUTDOWNS[fault.kind])
            self._ledger.faults[fault.kind] += 1
        else:
            replica = dice.randrange(REPLICAS)
            async with self._replicas[replica]:
                with suppress(TimeoutError):  # no commit came, so there was no reply to lose
                    await self._strike(replica, fault.kind, dice)
                    self._ledger.faults[fault.kind] += 1

    def count_chat_faults(self) -> None:
        for kind, fault in _CHAT_FAULTS.items():
            self._ledger.faults[kind] = sum(chat.faults_met[fault] for chat in self._cluster.chats.values())

    async def _strike(self, replica: int, kind: str, dice: random.Random) -> None:
        gate, proxy = self._cluster.gates[replica], self._cluster.proxies[replica]
        match kind:
            case "kill -9 of a gate":
                await gate.kill()
                await gate.start()
            case "lost commit reply":
                await asyncio.wait_for(proxy.lose_next_commit_reply().wait(), _WAIT_FOR_A_COMMIT)
            case "cut connections":
                proxy.refuse()
                await asyncio.sleep(dice.uniform(0, 1))
                proxy.resume()
            case "silent connections":
                proxy.go_silent()
                await asyncio.sleep(dice.uniform(0.5, 3))
                proxy.resume()

    @asynccontextmanager
    async def _all_replicas(self) -> AsyncIterator[None]:
        for lock in self._replicas:
            await lock.acquire()
        try:
            yield
        finally:
            for lock in self._replicas:
                lock.release()

    async def _restart_postgres(self, shutdown: signal.Signals) -> None:
        """The embedded server's supervisor starts it again."""
        folder = self._cluster.postgres_folder
        old = read_postmaster(folder)
        assert old, "Postgres is not running"
        os.kill(old.pid, shutdown)
        async with asyncio.timeout(_RESTART_SECONDS):
            while not ((new := read_postmaster(folder)) and new.ready and new.pid != old.pid):  # noqa: ASYNC110
                await asyncio.sleep(0.05)
