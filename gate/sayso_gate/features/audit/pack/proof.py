"""Checks that a pack's events are an unbroken run of the sealed chain. It reads lines, and does no I/O."""

from collections.abc import Iterable, Iterator
from hashlib import sha256
from typing import TypeVar

import msgspec
from msgspec.structs import astuple

from sayso_gate.features.audit.chain import START, EventsHash, follows, is_signed_by
from sayso_gate.features.audit.pack.layout import CHAIN, EVENTS, Batch, Link, Manifest, PackedEvent, PackError, time_of
from sayso_storage.audit.chain import ERASURE
from sayso_storage.audit.content import SALT_BYTES

_Parsed = TypeVar("_Parsed")


class _Erasure(msgspec.Struct):
    events: list[int]
    successors: list[str] | None = None


def parse(name: str, data: bytes, shape: type[_Parsed]) -> _Parsed:
    try:
        return msgspec.json.decode(data, type=shape)
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise PackError(f"{name} is damaged: {error}.") from None


def check_proof(manifest: Manifest, chain: Iterable[bytes], events: Iterable[bytes]) -> None:
    """Every link of the period must have its event, and every event its link."""
    packed = (parse(EVENTS, line, PackedEvent) for line in events)
    event, erasures, count = next(packed, None), _Erasures(), 0
    for link in _run(manifest, chain):
        in_period = manifest.period.holds(time_of(link.at))
        count += in_period
        if event and event.position == link.position:
            _check_event(event, link, erasures)
            event = next(packed, None)
        elif in_period:
            raise PackError(f"{EVENTS} lacks event {link.id}, which is in the period.")
    if event:
        raise PackError(f"{EVENTS} holds event {event.id}, which no seal covers.")
    if erasures.balance:
        raise PackError(f"{EVENTS} lacks the content of an event, and no erasure accounts for it.")
    if count != manifest.events:
        raise PackError(f"{CHAIN} has {count} events in the period, where the manifest counts {manifest.events}.")


def _run(manifest: Manifest, chain: Iterable[bytes]) -> Iterator[Link]:
    """The links, which are proven only once all of them have been taken."""
    previous = manifest.seal_before or START
    position, reaches_past = previous.position, False
    for line in chain:
        batch = parse(CHAIN, line, Batch)
        seal, links = batch.seal, batch.links
        if not 0 < seal.position < 2**63 or not 0 <= previous.position < 2**63 or not follows(seal, previous):
            raise PackError(f"{CHAIN} is broken before position {seal.position}.")
        if links and (position != previous.position or EventsHash(map(astuple, links)).digest() != seal.events_hash):
            raise PackError(f"{CHAIN} does not hold the events that were sealed up to position {seal.position}.")
        if links:
            if previous is manifest.seal_before and not manifest.period.starts_after(time_of(links[0].at)):
                raise PackError(f"{CHAIN} does not start before the period.")
            position, reaches_past = seal.position, manifest.period.is_over_at(time_of(links[-1].at))
        yield from links
        previous = seal
    if manifest.seal_before and position == manifest.seal_before.position:
        raise PackError(f"{CHAIN} does not start before the period.")
    if not reaches_past and position != manifest.trail_end:
        raise PackError(f"{CHAIN} reaches neither past the period nor the end of the trail.")
    if previous is not START and not any(is_signed_by(previous, key) for key in manifest.seal_keys):
        raise PackError(f"{CHAIN} ends with a seal that the gate did not sign.")


def _check_event(event: PackedEvent, link: Link, erasures: "_Erasures") -> None:
    content = bytes(event.content)
    commitment = sha256(event.salt + content).digest()
    same = (event.id, event.at, event.kind, event.request_id) == (link.id, time_of(link.at), link.kind, link.request_id)
    has_plain_salt = len(event.salt) == (SALT_BYTES if content else 0)  # a longer one could swallow the content
    if not (same and has_plain_salt) or (event.erased_by is None and commitment != link.commitment):
        raise PackError(f"{EVENTS} does not hold event {link.id} as it was sealed.")
    if event.erased_by is not None:
        erasures.expect(event.erased_by, event.id, commitment.hex() if content else None)
    elif event.kind == ERASURE and event.accounts_for:
        erasures.account(event, parse(EVENTS, content, _Erasure))


class _Erasures:
    """Matches erased events with the records that name them, which may come a million lines later.

    To keep no list, each erased event adds a hash to the balance, and its record takes the same hash away.
    """

    def __init__(self) -> None:
        self.balance = 0

    def expect(self, erasure_id: int, event_id: int, successor: str | None) -> None:
        self.balance += self._hash(erasure_id, event_id, successor)

    def account(self, event: PackedEvent, record: _Erasure) -> None:
        successors = dict(zip(record.events, record.successors or (), strict=False))
        for event_id in set(event.accounts_for).intersection(record.events):
            self.balance -= self._hash(event.id, event_id, successors.get(event_id))

    @staticmethod
    def _hash(*facts: object) -> int:
        return int.from_bytes(sha256(msgspec.json.encode(facts)).digest())
