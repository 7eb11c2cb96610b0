"""A transition, with all that must be committed together with it."""

from msgspec import Struct

from sayso_gate.model.json import Json
from sayso_gate.model.learning import DecisionRecord, PatternEntry
from sayso_gate.model.request import Record, Request


class Event(Record, frozen=True):
    """One entry of the audit trail."""

    kind: str
    request_id: str | None
    content: Json


class Job(Record, frozen=True):
    """One row of the outbox."""

    kind: str
    lane: str  # a destination; its jobs are delivered one at a time
    flow: str  # flows of a lane take turns
    payload: Json
    id: int = 0
    attempts: int = 0


class Change(Struct, frozen=True, kw_only=True):
    """A transition with all that must be committed with it."""

    before: Request | None
    after: Request
    events: tuple[Event, ...]
    jobs: tuple[Job, ...] = ()
    decision: DecisionRecord | None = None
    entries: tuple[PatternEntry, ...] = ()
    on_timer: bool = False  # a timer's change lands only after `before.due_at`, any other only before it
    idempotency_hash: bytes | None = None
    rejoin_hash: bytes | None = None
    max_open: int | None = None
