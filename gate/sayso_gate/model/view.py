"""A request as callers and cards see it."""

from __future__ import annotations

from datetime import datetime
from typing import Any

from msgspec import Struct

from sayso_gate.model.call import Destination
from sayso_gate.model.charge import LimitUse
from sayso_gate.model.danger import Danger
from sayso_gate.model.disk_checks import DiskChecks
from sayso_gate.model.execution import Execution
from sayso_gate.model.json import Json
from sayso_gate.model.question import Answer, Question
from sayso_gate.model.request import Agent, Always, Justification, SentBack, Status, Texts, Verb


class RequestView(Struct, frozen=True, kw_only=True):
    id: str
    status: Status
    reason: str | None
    revision: int
    action: Json | None  # None once erased
    action_digest: str | None
    digest: str
    tool: str
    target: str | None
    args: Json  # short and masked; outlives the action
    requester: str
    workflow: str | None
    on_behalf_of: str | None
    summary: str | None
    evidence: str | None
    impact: str | None
    attachments: dict[str, str]
    metadata: Any
    previous_action: Json | None  # of the revision before
    previous_attachments: dict[str, str]
    edited_by: str | None  # who made this revision, unless the requester did
    editable: dict[str, str]  # the arguments that a reviewer may change, each with its bound
    release: tuple[str, ...]  # the names of the credentials that a claim releases
    rule: str | None
    reasons: tuple[str, ...]  # why policy asks
    route: str
    quorum: int
    approvals: list[str]  # who has approved this revision
    waiting_for: list[str]  # who may answer now
    escalates_to: list[str]  # who is asked at `due_at`
    decided_by: tuple[str, ...]
    comment: str | None
    created_at: datetime
    due_at: datetime | None
    expires_at: datetime
    call: Destination | None = None  # where it goes, if the gate makes the call
    execution: Execution | None = None  # how that call stands, once it is claimed
    question: Question | None = None  # masked, if it asks for an answer and not for an approval
    answer: Answer | None = None  # masked
    batch: str | None = None  # the id of the batch that it is an item of
    position: int = 0  # in that batch
    batch_summary: str | None = None  # masked; it is request text
    agent: Agent | None = None
    sole_requester: bool = False  # whether the gate has no other
    dangers: tuple[Danger, ...] = ()  # the gate's own findings, the gravest first
    limits: tuple[LimitUse, ...] = ()  # for reviewers, while it is pending
    title: str | None = None  # the tool's, filled from masked arguments; it is request text
    strict_args: tuple[str, ...] = ()  # those that the tool declares to be a command or a path
    amount_arg: str | None = None  # the one that the tool declares to be its amount
    bounds: dict[str, str] = {}  # for reviewers: each bound of `editable` in words; empty if any value will do
    failure: str | None = None  # the requester's note on a failed action, such as its exit status
    previous_texts: Texts | None = None  # for reviewers, if the revision before had others
    sent_back: SentBack | None = None  # for reviewers, on the first revision of a new plan
    hidden_changes: tuple[tuple[str, str], ...] = ()  # the part and name of each changed value that masks make alike
    revealable: bool = False  # whether some masks are guesses, which a reviewer may look behind
    teaches: tuple[str, ...] = ()  # what an approval would do for learning
    offers: tuple[Verb, ...] = ()  # the grants that a reviewer may give in place of a plain approval
    always: Always | None = None  # what `allow_always` covers, unless it is the exact arguments
    grounds: tuple[Justification, ...] = ()  # of a learned approval
    relied_on_paths: tuple[str, ...] = ()  # judged by their text alone: the requester checks where they really lead
    relied_on_globs: tuple[str, ...] = ()
    disk_checks: DiskChecks | None = None


class ShortRequest(Struct, frozen=True, omit_defaults=True):
    """Enough of a request to wait for it, claim it and say why it was refused. Empty optional fields are left out."""

    id: str
    status: Status
    revision: int
    digest: str
    action_digest: str | None
    expires_at: datetime
    reason: str | None = None
    comment: str | None = None
    decided_by: tuple[str, ...] = ()
    action: Json | None = None  # for the requester, once a revision may have made it differ from what was sent
    relied_on_paths: tuple[str, ...] = ()
    relied_on_globs: tuple[str, ...] = ()
    disk_checks: DiskChecks | None = None


def named_parts(action: Json, attachments: dict[str, str]) -> dict[str, Json]:
    """All that a revision can change in what it asks for, as values by name."""
    return {
        "action": {
            name: action[name] for name in ("target", "workspace", "repository") if action.get(name) is not None
        },
        "args": action["args"],
        "preconditions": action.get("preconditions") or {},
        "attachments": attachments,
    }
