"""Reloads under load. Each is put to the test on every replica at once."""

import asyncio
import random
from contextlib import suppress
from itertools import cycle

from bench.chaos.cluster import PROBE, Cluster
from bench.chaos.ledger import Ledger
from bench.chaos.plan import REPLICAS
from sayso import AsyncGate, NotApproved
from sayso.errors import Refused, Unreachable
from sayso.records import Request

_LONGEST_LAG = 0.5
_NO_ORDER = -1


class Reloads:
    def __init__(self, cluster: Cluster, ledger: Ledger) -> None:
        self._cluster = cluster
        self._ledger = ledger
        self.ignored: list[str] = []  # how a replica went by the rights before an acknowledged reload

    async def tighten(self, laggard: int, dice: random.Random) -> None:
        """Deny the probes, and one more series of the stories' transfers."""
        cluster, clients = self._cluster, self._cluster.clients[PROBE]
        approved = await asyncio.gather(*map(_submit_probe, clients))
        cluster.probes_allowed = False
        cluster.policy.edition += 1
        await self._reload_without(laggard, dice)
        self._ledger.note_reload(cluster.policy.edition)
        await asyncio.gather(self._catch_up(laggard, dice), *map(self._expect_refusal, clients, approved))

    async def loosen(self, laggard: int, dice: random.Random) -> None:
        """Allow the probes again."""
        self._cluster.probes_allowed = True
        await self._reload_without(laggard, dice)
        await asyncio.gather(self._catch_up(laggard, dice), *map(self._expect_approval, self._cluster.clients[PROBE]))

    async def _reload_without(self, laggard: int, dice: random.Random) -> None:
        """The laggard still has its old file at the acknowledgement, so only the epoch can hold it back."""
        others = [replica for replica in range(REPLICAS) if replica != laggard]
        for replica in others:
            self._cluster.write_config(replica)
        for replica in cycle(dice.sample(others, len(others))):  # other faults can make the command fail
            status, _ = await self._cluster.gates[replica].command("reload")
            if status == 0:
                return

    async def _catch_up(self, laggard: int, dice: random.Random) -> None:
        await asyncio.sleep(dice.uniform(0, _LONGEST_LAG))
        self._cluster.write_config(laggard)

    async def _expect_refusal(self, client: AsyncGate, approved: Request) -> None:
        if approved.status != "approved":
            self.ignored.append(f"{approved.id} was {approved.status} after a loosening")
        try:
            await client.claim(approved)
            self.ignored.append(f"{approved.id} was claimed after a tightening")
        except Unreachable:
            raise
        except NotApproved:
            await _withdraw(client, approved)

    async def _expect_approval(self, client: AsyncGate) -> None:
        if (request := await probe(client)).status != "approved":
            self.ignored.append(f"{request.id} was {request.status} after a loosening")


async def probe(client: AsyncGate) -> Request:
    """Make a request beside the orders, and leave nothing open. Returns it as policy judged it."""
    request = await _submit_probe(client)
    await _withdraw(client, request)
    return request


async def _submit_probe(client: AsyncGate) -> Request:
    return await client.submit("probe", {"order": _NO_ORDER})


async def _withdraw(client: AsyncGate, request: Request) -> None:
    with suppress(Refused):  # it has ended already
        await client.withdraw(request)
