"""Checks the whole trail, in memory that does not grow with it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime

from sayso_gate.features.audit.chain import START, EventsHash, Signer, follows
from sayso_gate.features.audit.erasure import Successors, events_erased_by
from sayso_gate.model.keys import Keys
from sayso_storage.audit.chain import Seal
from sayso_storage.audit.snapshot import Snapshot, snapshot
from sayso_storage.backup import recovery as backup_recovery
from sayso_storage.db.database import Database

MOST_FAULTS_LISTED = 20

_POSITION, _ID = 0, 1  # of a link

_CHANGED = "Event {} was changed."
_IF_KNOWN = "If you know why, run `sayso audit acknowledge`."
GAPS = {
    backup_recovery.RESTORED: "a backup was restored, so the trail lacks the requests that came after it was taken",
    backup_recovery.REWOUND: "the gate found that the trail's end was missing, and ended all open requests",
    backup_recovery.COPIED: "the data folder was a copy, and may lack later history, so all open requests were ended",
    backup_recovery.ACKNOWLEDGED: "the operator acknowledged the gap",
}


@dataclass
class Report:
    sealed: int = 0
    unsealed: int = 0
    erased: int = 0
    fault_count: int = 0
    faults: list[str] = field(default_factory=list)  # the first few
    gaps: list[str] = field(default_factory=list)  # known losses of history, which are no fault

    def add_fault(self, fault: str) -> None:
        self.fault_count += 1
        if len(self.faults) < MOST_FAULTS_LISTED:
            self.faults.append(fault)


async def verify(database: Database, keys: Keys, head: Seal | None, lost_heads: Iterable[Seal] = ()) -> Report:
    """`head` was read before this call, so a running gate cannot have moved it past what is checked here."""
    async with snapshot(database) as trail:
        return await verify_snapshot(database, trail, keys, head, lost_heads)


async def verify_snapshot(
    database: Database, trail: Snapshot, keys: Keys, head: Seal | None, lost_heads: Iterable[Seal]
) -> Report:
    report = Report()
    await _check_chain(trail, Signer(keys), head, report)
    async for event_id, intact in trail.unsealed():
        report.unsealed += 1
        if not intact:
            report.add_fault(_CHANGED.format(event_id))
    await _check_erasures(trail, keys, report)
    for lost in lost_heads:
        report.add_fault(f"The trail lost the signed head at position {lost.position}. {_IF_KNOWN}")
    _check_gaps(await backup_recovery.gaps(database), report)
    return report


def _check_gaps(gaps: list[tuple[str, datetime]], report: Report) -> None:
    for kind, at in gaps:
        report.gaps.append(f"{at:%Y-%m-%d %H:%M:%S} UTC: {GAPS[kind]}.")
    if backup_recovery.unacknowledged(gaps):
        report.add_fault(f"The database was rewound, or the trail's end was cut. {_IF_KNOWN}")


async def _check_chain(trail: Snapshot, signer: Signer, head: Seal | None, report: Report) -> None:
    links = trail.links()
    event = await anext(links, None)
    previous, holds_head = START, False
    async for row in trail.seals():
        seal, events, count = Seal(*row), EventsHash(), 0
        while event and event[0][_POSITION] <= seal.position:
            link, intact = event
            events.add(link)
            count += 1
            if not intact:
                report.add_fault(_CHANGED.format(link[_ID]))
            event = await anext(links, None)
        if fault := _batch_fault(previous, seal, events, count):
            report.add_fault(f"Positions {previous.position + 1} to {seal.position}: {fault}.")
        report.sealed += count
        previous, holds_head = seal, holds_head or seal == head

    if event:
        link, _ = event
        report.add_fault(f"Event {link[_ID]} has position {link[_POSITION]}, which no seal covers.")
    if not signer.trusts(previous):
        report.add_fault("The last seal is signed by none of secret_keys: it is forged, or its key was dropped early.")
    if head and not holds_head:
        report.add_fault(
            f"The trail lacks the signed head at position {head.position}: its end was cut or rewritten, "
            "a backup was restored, or the head is another database's."
        )


def _batch_fault(previous: Seal, seal: Seal, events: EventsHash, count: int) -> str | None:
    if not follows(seal, previous):
        return "a seal was changed or removed"
    if count != (expected := seal.position - previous.position):
        return f"events were {'inserted' if count > expected else 'removed or unsealed'} ({count} of {expected} found)"
    return None if events.digest() == seal.events_hash else "an event was changed or moved"


async def _check_erasures(trail: Snapshot, keys: Keys, report: Report) -> None:
    erasure_id = None
    erased: Successors = {}
    async for event_id, erased_by, successor in trail.erased():
        if erased_by != erasure_id:
            erasure_id, erased = erased_by, events_erased_by(keys, await trail.erasure(erased_by))
        if event_id in erased and erased[event_id] == successor:
            report.erased += 1
        elif successor is None:
            report.add_fault(f"Event {event_id} has lost its content, and no erasure accounts for it.")
        else:
            report.add_fault(_CHANGED.format(event_id))
