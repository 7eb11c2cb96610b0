"""A request and its parts, as they are stored. They are immutable: a transition makes a new one."""

import re
from collections.abc import Callable, Iterable
from datetime import datetime
from enum import StrEnum
from typing import Any, Literal

from msgspec import Struct

from sayso_gate.model.action import Action
from sayso_gate.model.call import Destination
from sayso_gate.model.danger import Danger
from sayso_gate.model.disk_checks import DiskChecks
from sayso_gate.model.execution import Attempt, CallState, Execution
from sayso_gate.model.json import Json
from sayso_gate.model.memo import Memo
from sayso_gate.model.question import Answer, Question

REQUEST_ID = re.compile(r"[0-9a-f]{20}")
HISTORY_LOST = "restored"  # the reason of a request that a restore or a rewind has ended
ERASED = "(erased)"  # in place of a name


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
    ANSWERED = "answered"  # only a question ends in these two
    DECLINED = "declined"


OPEN = frozenset({Status.PENDING, Status.APPROVED, Status.STALE})

REVOKED = "revoked"  # the reason of a request that was rejected after its approval


class Verb(StrEnum):
    APPROVE = "approve"
    REJECT = "reject"
    EDIT = "edit"
    REPLAN = "replan"
    ALLOW_RUN = "allow_run"  # approve, and allow its pattern for an hour of this workflow
    ALLOW_ALWAYS = "allow_always"  # approve, and allow what `Request.always` names, or else exactly this
    TRUST_PROJECT = "trust_project"  # approve, and allow everyday reads and edits in its repository
    REVOKE = "revoke"  # take back an approval that has not been claimed
    TOOK_EFFECT = "took_effect"  # record what came of a call whose outcome the gate does not know
    NO_EFFECT = "no_effect"

    @property
    def resolves(self) -> bool:
        return self in _RESOLVING

    @property
    def grants(self) -> bool:
        return self in _GRANTING

    @property
    def approves(self) -> bool:
        return self in _APPROVING


_RESOLVING = frozenset({Verb.TOOK_EFFECT, Verb.NO_EFFECT})
_GRANTING = frozenset({Verb.ALLOW_RUN, Verb.ALLOW_ALWAYS, Verb.TRUST_PROJECT})
_APPROVING = _GRANTING | {Verb.APPROVE}


class Automatic(StrEnum):
    """What settles a request in place of people. In `decided_by` it stands alone, so no reviewer may have its name."""

    POLICY = "policy"
    LEARNING = "learned"


def automatic(decided_by: tuple[str, ...]) -> Automatic | None:
    """None if people decided, or nobody has yet."""
    return _AUTOMATIC.get(decided_by)


_AUTOMATIC: dict[tuple[str, ...], Automatic] = {(decider.value,): decider for decider in Automatic}


class Trouble(StrEnum):
    """Why a card is not doing its job."""

    RETRYING = "retrying"
    STALLED = "stalled"  # still worth trying, but the next stage should not wait for it
    ABANDONED = "abandoned"


class Record(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """Stored by field name, so a field with a default can be added without a migration.

    An unknown field makes the record unreadable: it may be a newer release's restriction, which a rewrite would drop.
    """


class Texts(Record, frozen=True):
    """The requester's own words."""

    summary: str | None = None
    evidence: str | None = None
    impact: str | None = None


class Risk(Record, frozen=True):
    """The requester's own view of its risk, which counts only where it is the graver one."""

    sensitivity: Literal["low", "normal", "high"] | None = None
    reversible: bool | None = None
    read_only: bool = False  # the exception: it counts if the operator trusts this requester's annotations


class Agent(Record, frozen=True):
    """Who is asking, in the requester's own words. It is shown, and decides nothing."""

    host: str  # the program, such as "codex"
    project: str | None = None
    branch: str | None = None

    @property
    def label(self) -> str:
        return " · ".join(filter(None, (self.host, self.project, self.branch)))

    def masked(self, mask: Callable[[str], str]) -> "Agent":
        host, project, branch = mask(self.host), self.project and mask(self.project), self.branch and mask(self.branch)
        return Agent(host=host, project=project, branch=branch)


class Brief(Record, frozen=True):
    """What history keeps of the contents: short and masked."""

    tool: str
    target: str | None = None
    args: Json = {}
    texts: Texts = Texts()
    conceals: bool = False  # whether anything of the action was left out
    conceals_target: bool = False  # whether there was one, and nothing of it is kept
    destination: Destination | None = None  # with no argument filled in

    @property
    def gist(self) -> str | None:
        """What tells this call from others of its tool: the command, or else the target and the arguments."""
        if isinstance(command := self.args.get("command"), str):
            return command
        named = (f"{name}={value}" for name, value in self.args.items() if value != self.target)
        return " ".join(filter(None, [self.target, *named])) or None


class Full(Record, frozen=True):
    """What history keeps of a revision if its tool says `keep = "full"`: all that reviewers are shown of it."""

    action: Json
    texts: Texts = Texts()
    attachments: dict[str, str] = {}
    masks_action: bool = False


class SentBack(Record, frozen=True):
    """The request that a new plan answers, as history keeps it."""

    by: tuple[str, ...]
    feedback: str | None
    brief: Brief


class Contents(Record, Memo, frozen=True, dict=True):
    """What is stored only encrypted, and only until the request is over."""

    action: Action
    destination: Destination | None = None  # if the gate makes the call
    texts: Texts = Texts()
    attachments: dict[str, str] = {}  # files to show, by name: a plan, a diff
    metadata: Any = None
    callback_url: str | None = None
    previous_action: Action | None = None  # of the revision before
    previous_attachments: dict[str, str] = {}
    previous_texts: Texts | None = None  # if they were others
    sent_back: SentBack | None = None
    unedited: Json = {}  # the requester's own value of each argument that a reviewer has edited
    relied_on_paths: tuple[str, ...] = ()  # what a learned approval judged by its text alone
    relied_on_globs: tuple[str, ...] = ()
    disk_checks: DiskChecks | None = None
    batch_summary: str | None = None  # masked


class Vote(Record, frozen=True):
    reviewer: str
    verb: Verb
    grant: Verb | None = None  # that came with an approval
    comment: str | None = None  # of an approval


def joint_comment(votes: Iterable[Vote]) -> str | None:
    """What the approvers said. If several spoke, each has a line with their name."""
    said = [vote for vote in votes if vote.comment]
    if len(said) > 1:
        return "\n".join(f"{vote.reviewer}: {vote.comment}" for vote in said)
    return said[0].comment if said else None


class Justification(Record, frozen=True):
    """Why one pattern of an action passed without a question."""

    pattern: str
    reviewer: str
    rate: float
    decisions: int
    grant: str | None = None  # "run", "always" or "project"
    pattern_ids: tuple[str, ...] = ()  # its own, and that of a wider one whose record or grant covered it

    def __str__(self) -> str:
        kind = {"run": "grant for one run", "always": "standing grant", "project": "trust in the project"}
        return f"{self.pattern}, on {self.reviewer}'s {kind.get(self.grant or '', 'record')}"


class AllowedCommand(Record, frozen=True):
    name: str  # the program with its leading words
    flags: tuple[str, ...] = ()  # and variables, beyond the harmless ones

    def __str__(self) -> str:
        return f"{self.name} (also with {' '.join(self.flags)})" if self.flags else self.name


class Always(Record, frozen=True):
    """What `allow_always` covers, where that is more than the exact arguments."""

    commands: tuple[AllowedCommand, ...] = ()  # with none, it covers the tool
    runs_code: bool = False  # that the agent can edit


class CardSlot(Record, frozen=True):
    """One card: one revision of a request, in one chat. Its number is its place in `Request.cards`."""

    revision: int
    digest: str
    stage: int
    channel: str
    chat: str
    trouble: Trouble | None = None
    cause: str | None = None

    @property
    def address(self) -> tuple[str, str]:
        return self.channel, self.chat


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
    full: Full | None = None  # only on its way to the trail: a request is stored without it
    action_hash: bytes  # keyed, so that equal actions can be found
    first_action_hash: bytes  # a repeated Idempotency-Key must come with this one
    first_call_hash: bytes = b""  # the same, without the target and preconditions, which drift
    workflow: str | None = None
    agent: Agent | None = None
    on_behalf_of: str | None = None
    address_of: tuple[str, ...] = ()  # the reviewers whose e-mail address `on_behalf_of` was when the request was made
    risk: Risk | None = None
    traceparent: str | None = None  # of the call that made it, if the gate traces
    follows: str | None = None  # the id of the request that was sent back for this plan
    batch: str | None = None  # the id of the batch that it is an item of
    position: int = 0  # in that batch
    batch_summary: str | None = None  # as history keeps it
    rule: str | None = None
    reasons: tuple[str, ...] = ()
    over_limits: tuple[str, ...] = ()  # the names of the limits that this revision would go over
    high_stakes: bool = False  # the operator or the requester calls it irreversible or highly sensitive
    dangers: tuple[Danger, ...] = ()  # looked for only when people are asked
    release: tuple[str, ...] = ()  # the names of the credentials that a claim releases
    edited_by: str | None = None  # who made this revision, unless the requester did
    teaches: tuple[str, ...] = ()  # what an approval would do for learning
    offers: tuple[Verb, ...] = ()  # the grants that a reviewer may give
    always: Always | None = None
    checks_disk: bool = False  # while a grant may settle it: the requester will make the `disk_checks`
    grounds: tuple[Justification, ...] = ()  # of a learned approval
    route: str
    quorum: int = 1
    stage: int = 0
    votes: tuple[Vote, ...] = ()
    decided_by: tuple[str, ...] = ()
    comment: str | None = None
    failure: str | None = None  # the requester's note on a failed action, as history keeps it
    question: Question | None = None  # if it asks for an answer, and not for an approval
    choices: tuple[str, ...] = ()  # of the answer, whose text is the `comment`
    waiters: tuple[str, ...] = ()  # the calls that share it and have not left, by a hash of their names
    claim_hash: bytes | None = None
    execution: Execution | None = None  # from its claim on, if the gate makes the call
    attempt: Attempt | None = None  # that may send the call, until it has said what came of it
    call_key: str | None = None  # stands for its Idempotency-Key, if the gate makes the call
    prompt_may_follow: bool = False  # its coding agent may yet raise a prompt of its own for this call
    prompt_hash: bytes | None = None  # of the attempt that answered that prompt
    cards: tuple[CardSlot, ...] = ()
    created_at: datetime
    revised_at: datetime | None = None
    moved_at: datetime | None = None  # of a batch's item: when its status last changed
    escalated_at: datetime | None = None
    expires_in: float | None = None  # the requester's limit, in seconds
    expires_at: datetime
    due_at: datetime | None = None  # when the next timer fires

    @property
    def is_erased(self) -> bool:
        """All of it, as by retention. It then no longer knows its stage."""
        return not (self.action_hash or self.decided_by)

    @property
    def automatic(self) -> Automatic | None:
        return automatic(self.decided_by)

    @property
    def answer(self) -> Answer | None:
        """Masked. None again once all of it has been erased."""
        is_kept = self.status is Status.ANSWERED and (self.choices or self.comment)
        return Answer(choices=self.choices, text=self.comment) if is_kept else None

    @property
    def in_flight(self) -> bool:
        return self.execution is not None and self.execution.state is CallState.IN_FLIGHT

    @property
    def outcome_is_unknown(self) -> bool:
        return self.execution is not None and self.execution.is_unknown

    @property
    def may_have_been_sent(self) -> bool:
        """By the gate, in the history that a restore or a rewind has lost."""
        return self.reason == HISTORY_LOST and self.brief.destination is not None

    @property
    def risky(self) -> bool:
        return bool(self.dangers or self.release or self.high_stakes)
