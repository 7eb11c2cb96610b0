"""Erases what events say while the chain stays whole, and recognises such an erasure afterwards.

An event has one commitment over all that it says. To take out a part, its content is erased and a successor takes its
place. The record of that erasure, which is sealed like any event, holds the successor's commitment.

An event that no longer fits its commitment gets no successor, so an erasure cannot cover up a forgery.
"""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime

import msgspec

from sayso_gate.model.change import Event
from sayso_gate.model.json import Json
from sayso_gate.model.keys import Keys
from sayso_storage.audit.chain import LockedChain
from sayso_storage.audit.content import COMMITMENT_BYTES, encode_content

EVENTS_AN_ERASURE = 1000

Successors = Mapping[int, str | None]  # by event: the commitment of its successor, in hexadecimal, if it has one


class _Erasure(msgspec.Struct):
    events: list[int]
    proof: str
    successors: list[str] | None = None  # one for each event


async def erase(chain: LockedChain, event_ids: Sequence[int], keys: Keys, now: datetime, **facts: object) -> int:
    """Drop the events' content and salt, and record that, in the transaction of `locked_chain`. Returns how many.

    The record, with its `facts`, can never be erased itself.
    """
    erasable = await chain.erasable(event_ids)
    for start in range(0, len(erasable), EVENTS_AN_ERASURE):
        events = erasable[start : start + EVENTS_AN_ERASURE]
        await chain.erase(events, facts | {"events": events, "proof": _proof(keys, events)}, now)
    return len(erasable)


async def redact(
    chain: LockedChain,
    event_ids: Sequence[int],
    remains: Callable[[Event], Json | None],
    keys: Keys,
    now: datetime,
    **facts: object,
) -> int:
    """Like `erase`, but what `remains` of each event becomes its successor.

    An event that was tampered with is left as it is: a successor would vouch for the forgery.
    """
    records: dict[int, Successors] = {}
    contents: dict[int, bytes] = {}
    for event_id, event, commitment, erased_by in await chain.intact(event_ids):
        if erased_by is not None:
            if erased_by not in records:
                records[erased_by] = events_erased_by(keys, await chain.erasure(erased_by))
            if records[erased_by].get(event_id) != commitment.hex():
                continue
        if (left := remains(event)) is not None and left != event.content:
            contents[event_id] = encode_content(
                chain.key, Event(event.kind, event.request_id, left | {"redacted": True})
            )
    if contents:
        events, successors = list(contents), [content[:COMMITMENT_BYTES].hex() for content in contents.values()]
        record = {"events": events, "successors": successors, "proof": _proof(keys, events, successors)}
        await chain.erase(events, facts | record, now, list(contents.values()))
    return len(contents)


def events_erased_by(keys: Keys, content: Json | None) -> Successors:
    """The events that an erasure's record names, if the gate wrote it."""
    try:
        erasure = msgspec.convert(content, _Erasure)
        genuine = erasure.proof == _proof(keys, erasure.events, erasure.successors)
    except (msgspec.DecodeError, OverflowError):
        return {}
    if not genuine:
        return {}
    if erasure.successors is None:
        return dict.fromkeys(erasure.events)
    return dict(zip(erasure.events, erasure.successors, strict=True))


def _proof(keys: Keys, event_ids: list[int], successors: list[str] | None = None) -> str:
    """The sealer signs whatever row it finds, so without this a planted record could excuse any missing content."""
    parts = (event_ids,) if successors is None else (event_ids, successors)
    return keys.lookup_hash("erasure", *parts).hex()
