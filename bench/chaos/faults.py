"""Inflicts the planned faults on the run's own processes and connections, and counts those that took place."""

import asyncio
import random
import signal
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from bench.chaos.cluster import PROBE, Cluster
from bench.chaos.killed_client import KilledClient
from bench.chaos.ledger import Ledger
from bench.chaos.plan import CHAT_FAULTS, REPLICAS, Fault, Kind
from bench.chaos.reloads import Reloads, probe

_SHUTDOWNS = {Kind.FAST_RESTART: signal.SIGINT, Kind.IMMEDIATE_RESTART: signal.SIGQUIT}
_WAIT_FOR_A_COMMIT = 0.5
_STUCK_AFTER = 300


class Saboteur:
    """Faults overlap freely, except that a gate starts only while it can reach Postgres: it would refuse otherwise.

    So a fault holds the lock of each replica that it strikes. One that holds several takes `_postgres` first.
    """

    def __init__(self, cluster: Cluster, ledger: Ledger) -> None:
        self._cluster = cluster
        self._ledger = ledger
        self._replicas = [asyncio.Lock() for _ in range(REPLICAS)]
        self._postgres = asyncio.Lock()
        self._reloading = asyncio.Lock()
        self.changing_transports = asyncio.Lock()
        self.reloads = Reloads(cluster, ledger)
        self.failures: list[str] = []  # faults that could not be carried through

    async def inflict(self, fault: Fault) -> None:
        if fault.operation and (platform := fault.order.route.platform):
            self._cluster.chats[platform].fail(fault.operation, CHAT_FAULTS[fault.kind])
            return
        try:
            async with asyncio.timeout(_STUCK_AFTER):
                await self._strike(fault, random.Random(fault.seed))
            self._ledger.faults[fault.kind] += 1
        except Exception as error:  # the checker should still see what the run has left
            self.failures.append(
                f"{fault.kind} at order {fault.order.number}: {type(error).__name__}: {str(error)[-300:]}"
            )

    def count_chat_faults(self) -> None:
        """A chat's fault has taken place once a call has run into it."""
        for kind, fault in CHAT_FAULTS.items():
            self._ledger.faults[kind] = sum(chat.faults_met[fault] for chat in self._cluster.chats.values())

    async def _strike(self, fault: Fault, dice: random.Random) -> None:
        cluster, replica = self._cluster, dice.randrange(REPLICAS)
        match fault.kind:
            case Kind.KILLED_CLIENT:
                await KilledClient(cluster, self._ledger, fault.order, dice).play()
            case Kind.RELOADS:
                # Were the laggard to start with its old file while no other served, it would put that in force.
                async with self._reloading, self._replicas[replica]:
                    await self.reloads.tighten(replica, dice)
                    await asyncio.sleep(dice.uniform(0, 1))
                    await self.reloads.loosen(replica, dice)
            case Kind.FAST_RESTART | Kind.IMMEDIATE_RESTART:
                async with self._postgres, self._all_replicas():
                    await cluster.postgres.restart(_SHUTDOWNS[fault.kind])
            case Kind.FAILOVER:
                async with self._postgres:
                    async with self._all_replicas():
                        await cluster.fail_over()
                    await cluster.postgres.build_standby()
            case Kind.OTHER_TRANSPORTS:
                async with self.changing_transports, self._postgres, self._all_replicas():
                    await asyncio.gather(*(gate.kill() for gate in cluster.gates))
                    cluster.change_transports()
                    await cluster.start_gates()
            case _:
                async with self._replicas[replica]:
                    await self._strike_replica(replica, fault.kind, dice)

    async def _strike_replica(self, replica: int, kind: Kind, dice: random.Random) -> None:
        proxy = self._cluster.proxies[replica]
        match kind:
            case Kind.KILLED_GATE:
                await self._cluster.gates[replica].kill()
                await self._cluster.start_gate(replica)
            case Kind.LOST_COMMIT_REPLY:
                lost = asyncio.ensure_future(proxy.do("lose_next_commit_reply"))
                while not (await asyncio.wait([lost], timeout=_WAIT_FOR_A_COMMIT))[0]:
                    await probe(self._cluster.clients[PROBE][replica])
            case Kind.CUT:
                await proxy.do("refuse")
                await asyncio.sleep(dice.uniform(0, 1))
                await proxy.do("resume")
            case Kind.SILENCE:
                await proxy.do("go_silent")
                await asyncio.sleep(dice.uniform(0.5, 3))
                await proxy.do("resume")

    @asynccontextmanager
    async def _all_replicas(self) -> AsyncIterator[None]:
        async with AsyncExitStack() as held:
            await asyncio.gather(*map(held.enter_async_context, self._replicas))
            yield
