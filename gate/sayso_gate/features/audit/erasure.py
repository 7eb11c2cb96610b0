"""Erases what events say while the chain stays whole, and recognises such an erasure afterwards."""

from collections.abc import Sequence
from datetime import datetime

import msgspec

from sayso_gate.model.json import Json
from sayso_gate.model.keys import Keys
from sayso_storage.audit.chain import LockedChain

EVENTS_AN_ERASURE = 1000


class _Erasure(msgspec.Struct):
    events: list[int]
    proof: str


async def erase(chain: LockedChain, event_ids: Sequence[int], keys: Keys, now: datetime, **facts: object) -> int:
    """Drop the events' content and salt, and record that, in the transaction of `locked_chain`. Returns how many.

    The record, with its `facts`, can never be erased itself.
    """
    erasable = await chain.erasable(event_ids)
    for start in range(0, len(erasable), EVENTS_AN_ERASURE):
        events = erasable[start : start + EVENTS_AN_ERASURE]
        await chain.erase(events, facts | {"events": events, "proof": _proof(keys, events)}, now)
    return len(erasable)


def events_erased_by(keys: Keys, content: Json | None) -> frozenset[int]:
    """The events that an erasure's record names, if the gate wrote it."""
    try:
        erasure = msgspec.convert(content, _Erasure)
        genuine = erasure.proof == _proof(keys, erasure.events)
    except (msgspec.DecodeError, OverflowError):
        return frozenset()
    return frozenset(erasure.events if genuine else ())


def _proof(keys: Keys, event_ids: list[int]) -> str:
    """The sealer signs whatever row it finds, so without this a planted record could excuse any missing content."""
    return keys.lookup_hash("erasure", event_ids).hex()
