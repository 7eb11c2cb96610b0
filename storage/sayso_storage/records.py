"""The typed records that the database holds. They are immutable: a transition makes a new one."""

from datetime import datetime
from enum import StrEnum
from typing import Any, Literal

from msgspec import Struct

from sayso_storage.learning_records import DecisionRecord, Mark

Json = dict[str, Any]

BY_POLICY = ("policy",)  # as a request's `decided_by`


class Status(StrEnum):
    PENDING = "pending"
    APPROVED = "approved"
    STALE = "stale"
    CLAIMED = "claimed"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    DENIED = "denied"
    REJECTED = "rejected"
    REPLAN = "replan"
    EXPIRED = "expired"
    WITHDRAWN = "withdrawn"


OPEN = frozenset({Status.PENDING, Status.APPROVED, Status.STALE})


class Verb(StrEnum):
    APPROVE = "approve"
    REJECT = "reject"
    EDIT = "edit"
    REPLAN = "replan"
    ALLOW_RUN = "allow_run"  # approve, and allow its pattern for an hour of this workflow
    ALLOW_ALWAYS = "allow_always"  # approve, and allow exactly this until it is revoked

    @property
    def grants(self) -> bool:
        return self in (Verb.ALLOW_RUN, Verb.ALLOW_ALWAYS)

    @property
    def approves(self) -> bool:
        return self is Verb.APPROVE or self.grants


class Trouble(StrEnum):
    """Why a card is not doing its job."""

    RETRYING = "retrying"
    STALLED = "stalled"  # still worth trying, but the next stage should not wait for it
    ABANDONED = "abandoned"


class Record(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Stored by field name, so a field with a default can be added without a migration."""


class Texts(Record, frozen=True):
    """The requester's own words."""

    summary: str | None = None
    evidence: str | None = None
    impact: str | None = None


class Risk(Record, frozen=True, forbid_unknown_fields=True):
    """The requester's own view of its risk, which counts only where it is the graver one."""

    sensitivity: Literal["low", "normal", "high"] | None = None
    reversible: bool | None = None
    read_only: bool = False  # the exception: it counts if the operator trusts this requester's annotations


class Contents(Record, frozen=True):
    """What is stored only encrypted, and only until the request is over."""

    action: Json
    texts: Texts = Texts()
    attachments: dict[str, str] = {}  # files to show, by name: a plan, a diff
    metadata: Any = None
    callback_url: str | None = None
    previous_action: Json | None = None  # of the revision before
    previous_attachments: dict[str, str] = {}
    unedited: Json = {}  # the requester's own value of each argument that a reviewer has edited
    relied_on_paths: tuple[str, ...] = ()  # what a learned approval judged by its text alone
    relied_on_globs: tuple[str, ...] = ()


class Brief(Record, frozen=True):
    """What history keeps of the contents: short and masked."""

    tool: str
    target: str | None = None
    args: Json = {}
    texts: Texts = Texts()
    conceals: bool = False  # whether anything of the action was left out


class Vote(Record, frozen=True):
    reviewer: str
    verb: Verb
    grant: Verb | None = None  # that came with an approval


class Ground(Record, frozen=True):
    """Why one pattern of an action passed without a question."""

    pattern: str
    reviewer: str
    rate: float
    decisions: int
    grant: str | None = None  # "run" or "always"


class CardSlot(Record, frozen=True):
    """One card: one revision of a request, in one chat. Its number is its place in `Request.cards`."""

    revision: int
    digest: str
    stage: int
    channel: str
    chat: str
    trouble: Trouble | None = None
    cause: str | None = None


class Request(Record, frozen=True, kw_only=True):
    id: str
    requester: str
    status: Status
    reason: str | None = None
    version: int = 1  # rises with every write; a write names the version that it replaces
    revision: int = 1
    digest: str
    action_digest: str | None = None  # encrypted at rest: a short action could be guessed from it
    contents: Contents | None = None
    brief: Brief
    action_hash: bytes  # keyed, so that equal actions can be found
    first_action_hash: bytes  # a repeated Idempotency-Key must come with this one
    first_call_hash: bytes = b""  # the same, without the target and preconditions, which drift
    workflow: str | None = None
    on_behalf_of: str | None = None
    risk: Risk | None = None
    rule: str | None = None
    reasons: tuple[str, ...] = ()
    release: tuple[str, ...] = ()  # the names of the credentials that a claim releases
    edited_by: str | None = None  # who made this revision, unless the requester did
    teaches: tuple[str, ...] = ()  # what an approval would do for learning
    offers: tuple[Verb, ...] = ()  # the grants that a reviewer may give
    grounds: tuple[Ground, ...] = ()  # of a learned approval
    route: str
    quorum: int = 1
    stage: int = 0
    votes: tuple[Vote, ...] = ()
    decided_by: tuple[str, ...] = ()
    comment: str | None = None
    claim_hash: bytes | None = None
    cards: tuple[CardSlot, ...] = ()
    created_at: datetime
    revised_at: datetime | None = None
    escalated_at: datetime | None = None
    expires_in: float | None = None  # the requester's limit, in seconds
    expires_at: datetime
    due_at: datetime | None = None  # when the next timer fires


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
    marks: tuple[Mark, ...] = ()
    on_timer: bool = False  # a timer's change lands only after `before.due_at`, any other only before it
    idempotency_hash: bytes | None = None
    rejoin_hash: bytes | None = None
    max_open: int | None = None


class Message(Struct, frozen=True):
    """A message in a chat, by the platform's own ids."""

    chat: str
    id: str


class CardMessage(Struct, frozen=True):
    """A message that shows a card."""

    request_id: str
    slot: int
    message: Message
    complete: bool  # the whole action was shown
    shown_version: int
