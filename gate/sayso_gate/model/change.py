"""A transition, with all that must be committed together with it."""

from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace

from sayso_gate.model.call import CallResult
from sayso_gate.model.charge import Charge
from sayso_gate.model.json import Json
from sayso_gate.model.learning import DecisionRecord, PatternEntry
from sayso_gate.model.question import Answer
from sayso_gate.model.request import Record, Request

KEPT = "kept"  # the kind of event that holds a revision in full. It alone can be large


class Event(Record, frozen=True):
    """One entry of the audit trail."""

    kind: str
    request_id: str | None
    content: Json


class Job(Record, frozen=True):
    """One row of the outbox."""

    kind: str
    lane: str  # a destination, served by one replica at a time
    flow: str  # flows of a lane take turns
    payload: Json
    id: int = 0
    attempts: int = 0
    unfinished: int = 0  # attempts in a row that were started and never ended


class Guards(Struct, frozen=True):
    """What the commit checks under its locks, beyond the request's own version and deadline."""

    epoch: bytes | None = None  # the fingerprint of the rights that the change was judged by
    max_open: int | None = None  # for a new request: how many its requester may have open with it
    must_fit: tuple[Charge, ...] = ()  # each within its limit
    spends: tuple[Charge, ...] = ()  # for a claim: what it adds to the totals, all of `must_fit` included
    unrewound: bool = False  # the database must not have gone back in time since the last recovery
    unheld: bool = False  # nor may a recovery still wait for the operator's word


class Result(StrEnum):
    """The commit's answer to one change. Only with `LANDED` has anything been written."""

    LANDED = "landed"
    RIVAL = "rival"  # another write got there first
    DEADLINE = "deadline"  # it is on the wrong side of the request's `due_at`, by the database's clock
    DUPLICATE = "duplicate"  # its Idempotency-Key is taken, or an equal call is there to rejoin
    TOO_MANY_OPEN = "too_many_open"  # its requester has `max_open` requests open
    OVER_TOTAL = "over_total"  # a charge in `must_fit` may take its total past a limit
    HALTED = "halted"  # its requester is halted, or has been since the request was made
    REWOUND = "rewound"  # history has been lost, which its guards rule out
    OUTDATED = "outdated"  # other rights are in force


class Change(Struct, frozen=True, kw_only=True):
    """A transition with all that must be committed with it."""

    before: Request | None
    after: Request
    events: tuple[Event, ...]
    guards: Guards
    jobs: tuple[Job, ...] = ()
    decision: DecisionRecord | None = None
    entries: tuple[PatternEntry, ...] = ()
    unlearns: tuple[bytes, ...] = ()  # the keys of patterns that lose the approvals and grants of this request
    result: CallResult | Answer | None = None  # of the gate's call or of a question, kept for its requester
    gives_back: bool = False  # the request's charges, since its call had no effect
    on_timer: bool = False  # a timer's change lands only after `before.due_at`, any other only before it
    idempotency_hash: bytes | None = None
    rejoin_hash: bytes | None = None
    parts: tuple["Change", ...] = ()  # if it is made of two transitions

    def followed_by(self, claim: "Change") -> "Change":
        """This and the claim that it allows, as one change. The row is written once, so its version rises once."""
        return replace(
            self,
            after=replace(claim.after, version=self.after.version),
            events=self.events + claim.events,
            jobs=self.jobs + claim.jobs,
            guards=replace(self.guards, must_fit=claim.guards.must_fit, spends=claim.guards.spends),
            parts=(self, claim),
        )

    def guarded(self, **guards: object) -> "Change":
        """With these guards too."""
        return replace(self, guards=replace(self.guards, **guards))
