"""Reloads under load, which tighten and loosen by turns. Each is put to the test on every replica at once."""

import asyncio
import random
from contextlib import suppress

from bench.chaos.cluster import PROBE, Cluster
from bench.chaos.ledger import Ledger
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

    async def reload(self, laggard: int, dice: random.Random) -> None:
        """The laggard gets the new file only after the acknowledgement, so only the epoch can hold it back."""
        cluster, clients = self._cluster, self._cluster.clients[PROBE]
        others = [replica for replica in range(len(clients)) if replica != laggard]
        tightens = cluster.probes_allowed
        approved = await asyncio.gather(*map(_submit_probe, clients)) if tightens else []

        cluster.probes_allowed = not tightens
        cluster.policy.edition += tightens
        for replica in others:
            cluster.write_config(replica)
        while (await cluster.gates[dice.choice(others)].command("reload"))[0]:  # other faults can make it fail
            pass
        if tightens:
            self._ledger.note_reload(cluster.policy.edition)

        async with asyncio.TaskGroup() as probes:
            for replica, client in enumerate(clients):
                test = self._expect_refusal(client, approved[replica]) if tightens else self._expect_approval(client)
                probes.create_task(test)
            await asyncio.sleep(dice.uniform(0, _LONGEST_LAG))
            cluster.write_config(laggard)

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
