"""Recovers from a database that has gone back in time, as after a restore or a failover that lost commits.

The signed head of the audit trail is kept in a file outside the database, and holds the truth about how far history had
come. If the trail does not reach that head, history was lost. Approvals that were spent, withdrawn or revoked in the
lost part look valid again, and nothing says which they are. So recovery ends every open request, grant and sign-in.

Charges may be lost too, so every limit counts as reached until the operator acknowledges the loss. Learning is put on
hold, unless a restore could carry over the later rejections. Recovery marks itself as done only at its end, so a gate
that dies on the way starts it again.
"""

import asyncio
import logging
from collections.abc import Awaitable, Mapping
from functools import partial

from sayso_gate.engine.clock import Clock
from sayso_gate.engine.requests import Requests
from sayso_gate.engine.rights import Rights
from sayso_gate.features.audit.chain import START
from sayso_gate.features.audit.head import HeadFile
from sayso_gate.features.audit.sealer import Sealer
from sayso_gate.features.erasure.eraser import Eraser
from sayso_gate.features.halts.halts import Halts
from sayso_gate.features.learning.hold import LearningHold
from sayso_gate.features.limits.limits import Limits
from sayso_gate.model.change import Event
from sayso_gate.model.keys import Keys
from sayso_gate.model.request import HISTORY_LOST, Status
from sayso_gate.rules.transitions.halt import cut_off
from sayso_storage.audit import events as audit
from sayso_storage.audit.chain import Seal
from sayso_storage.backup import recovery as backup_recovery
from sayso_storage.backup.recovery import ACKNOWLEDGED, COPIED, RESTORED, REWOUND
from sayso_storage.backup.witness import Witness
from sayso_storage.db.batcher import Batcher
from sayso_storage.db.database import Database
from sayso_storage.people import sign_ins

POLL_SECONDS = 0.5
REQUESTS_AT_ONCE = 50

log = logging.getLogger(__name__)


class Recovery:
    def __init__(
        self,
        database: Database,
        rights: Rights,
        requests: Requests,
        eraser: Eraser,
        hold: LearningHold,
        halts: Halts,
        limits: Limits,
        clock: Clock,
        keys: Keys,
        head: HeadFile,
        witness: Witness | None,
    ) -> None:
        """Only the embedded database has a `witness`: any other is not copied along with the head."""
        self._database = database
        self._rights = rights
        self._requests = requests
        self._eraser = eraser
        self._hold = hold
        self._halts = halts
        self._limits = limits
        self._clock = clock
        self._head = head
        self._witness = witness
        self._witnessed: Seal | None = None  # the head at the witness's last renewal
        self._keys = keys
        self._recovering = asyncio.Lock()
        self._checks: Batcher[None, int] = Batcher(self._check_for_all)

    def check_soon(self) -> Awaitable[object]:
        """A check that starts after this call, shared with all who ask before it does."""
        return self._checks.submit(None)

    async def _check_for_all(self, callers: list[None]) -> list[int]:
        return [await self.check()] * len(callers)

    def head_for_spending(self) -> Seal | None:
        """The head that the trail must hold if a commit is to spend. For a copied folder, one that no trail holds."""
        if self._witness:
            if self._witness.is_copy():
                return START
            self._witness.renew()
        return self._head.read_own()

    async def check(self) -> int:
        """Recover if the database is behind the signed head, restored or copied. Returns the requests ended."""
        return await self._check_history() + await self._check_folder()

    def outdate_copies(self) -> None:
        """Make sure that every copy taken so far is noticed, even if it is put back over this very folder."""
        if self._witness and not self._witness.is_copy():
            self._witness.renew()

    async def _check_folder(self) -> int:
        """A copy may well be the latest, as after a move to a new disk, so only what could be spent twice ends."""
        if not self._witness:
            return 0
        async with self._recovering:
            if not self._witness.is_copy():
                return 0
            log.warning("The data folder is a copy, in which spent approvals may look valid. Ending open requests.")
            await self._limits.hold()
            ended = await self._end_requests()
            await self._record(COPIED, {"requests_ended": ended})
            self._witness.renew()
            return ended

    async def _check_history(self) -> int:
        database = self._database
        if not any(await backup_recovery.standing(database, self._head.read_own())):
            return 0
        async with self._recovering:
            head = self._head.read_own()
            lost, taken_at = await backup_recovery.standing(database, head)
            if not lost and not taken_at:
                return 0
            if not taken_at:
                log.error("The audit trail does not continue the head in %s. Ending open requests.", self._head.path)
            await self._limits.hold()
            await self._halts.keep()
            since = await backup_recovery.known_since(database)
            if not since.complete:
                await self._hold.begin()
            facts = await self._end_everything()
            await self._eraser.repeat(since.erasures)
            facts |= {"backup_taken_at": taken_at, "lost_head": head.position if head and lost else None}
            await self._record(RESTORED if taken_at else REWOUND, facts)
            # Last, so that a gate that dies on the way starts again from the top.
            if head and lost:
                await asyncio.to_thread(self._head.set_aside, head)
            await backup_recovery.settle(database)
            await self._seal()
            return int(facts["requests_ended"] or 0)

    async def watch(self) -> None:
        async with self._clock.then_sleep(POLL_SECONDS):
            await self.check()
            if self._witness and (head := self._head.read_own()) != self._witnessed:
                self.outdate_copies()
                self._witnessed = head

    async def accept_loss(self) -> list[int]:
        """Stop holding the trail to the heads that it lacks. Returns their positions."""
        head = self._head.read()
        if head and (await backup_recovery.standing(self._database, head))[0]:  # another database's
            await asyncio.to_thread(self._head.set_aside, head)
        accepted = await asyncio.to_thread(self._head.accept_lost)
        await self._seal()
        return accepted

    async def acknowledge(self, note: str) -> bool:
        """The operator's word that history was lost for a reason that they know. False if none was."""
        await self.check()
        gaps = await backup_recovery.gaps(self._database)
        positions = await self.accept_loss()
        was_held = await self._limits.acknowledge()
        if not positions and not backup_recovery.unacknowledged(gaps):
            return was_held
        await self._record(ACKNOWLEDGED, {"comment": self._rights.masker.remark(note), "lost_heads": positions})
        await self._seal()
        return True

    async def _end_everything(self) -> dict[str, int | str | None]:
        database = self._database
        await sign_ins.drop_of(database, None)
        grants = await backup_recovery.drop_grants(database)
        return {"requests_ended": await self._end_requests(), "grants_ended": grants}

    async def _end_requests(self) -> int:
        ids = await backup_recovery.live_requests(self._database)
        ended = 0
        for start in range(0, len(ids), REQUESTS_AT_ONCE):
            ended += sum(await asyncio.gather(*map(self._end, ids[start : start + REQUESTS_AT_ONCE])))
        return ended

    async def _end(self, request_id: str) -> bool:
        await backup_recovery.skip_lost_versions(self._database, request_id)
        return (await self._requests.apply(request_id, partial(cut_off, cause=HISTORY_LOST))).status is Status.EXPIRED

    async def _record(self, kind: str, facts: Mapping[str, object]) -> None:
        content = {name: fact for name, fact in facts.items() if fact is not None}
        await audit.append(self._database, Event(kind, None, content), self._clock.now())

    async def _seal(self) -> None:
        """At once, so that a second rewind would be noticed too."""
        await Sealer(self._database, self._clock, self._keys, self._head).catch_up()
