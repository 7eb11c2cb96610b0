"""A request as callers and cards see it."""

from __future__ import annotations

from datetime import datetime
from typing import TYPE_CHECKING, Any

from msgspec import Struct
from msgspec.structs import replace

from sayso_gate.privacy.history import masked_texts
from sayso_gate.privacy.masking import Masker
from sayso_storage.records import Ground, Json, Request, Status, Verb

if TYPE_CHECKING:  # the review commands import this module, and pydantic would double their start
    from sayso_gate.config import Config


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
    escalates_to: list[str]  # who is asked at `due_at`; if nobody, the request expires then
    decided_by: tuple[str, ...]
    comment: str | None
    created_at: datetime
    due_at: datetime | None
    expires_at: datetime
    hidden_changes: tuple[tuple[str, str], ...] = ()  # the part and name of each changed value that masks make alike
    teaches: tuple[str, ...] = ()  # what an approval would do for learning
    offers: tuple[Verb, ...] = ()  # the grants that a reviewer may give in place of a plain approval
    grounds: tuple[Ground, ...] = ()  # of a learned approval
    relied_on_paths: tuple[str, ...] = ()  # judged by their text alone: the requester checks where they really lead
    relied_on_globs: tuple[str, ...] = ()


def requester_view(request: Request, config: Config) -> RequestView:
    contents, brief = request.contents, request.brief
    texts = contents.texts if contents else brief.texts
    route = config.route(request.route)
    approvals = [vote.reviewer for vote in request.votes if vote.verb is Verb.APPROVE]
    pending = request.status is Status.PENDING
    escalates = pending and request.due_at != request.expires_at and request.stage + 1 < len(route.stages)
    entitled = route.voters(request.stage, request.on_behalf_of)
    return RequestView(
        id=request.id,
        status=request.status,
        reason=request.reason,
        revision=request.revision,
        action=contents.action if contents else None,
        action_digest=request.action_digest,
        digest=request.digest,
        tool=brief.tool,
        target=brief.target,
        args=brief.args,
        requester=request.requester,
        workflow=request.workflow,
        on_behalf_of=request.on_behalf_of,
        summary=texts.summary,
        evidence=texts.evidence,
        impact=texts.impact,
        attachments=contents.attachments if contents else {},
        metadata=contents.metadata if contents else None,
        previous_action=contents.previous_action if contents else None,
        previous_attachments=contents.previous_attachments if contents else {},
        edited_by=request.edited_by,
        editable=editable_args(request, config),
        release=request.release,
        rule=request.rule,
        reasons=request.reasons,
        route=request.route,
        quorum=request.quorum,
        approvals=approvals,
        waiting_for=[name for name in entitled if name not in approvals] if pending else [],
        escalates_to=_next_asked(request, config) if escalates else [],
        decided_by=request.decided_by,
        comment=request.comment,
        created_at=request.created_at,
        due_at=request.due_at,
        expires_at=request.expires_at,
        teaches=request.teaches if pending else (),
        offers=request.offers if pending else (),
        grounds=request.grounds,
        relied_on_paths=contents.relied_on_paths if contents else (),
        relied_on_globs=contents.relied_on_globs if contents else (),
    )


def reviewer_view(request: Request, config: Config, masker: Masker) -> RequestView:
    """The whole action, secrets aside."""
    view = requester_view(request, config)
    if request.contents is None:
        return replace(view, action_digest=None) if request.brief.conceals else view
    action = masker.action(request.contents.action)
    texts = masked_texts(request.contents.texts, masker)
    masked = replace(
        view,
        action=action,
        # With the rest of the action in view, its plain hash would let a masked secret be guessed offline.
        action_digest=view.action_digest if action == view.action else None,
        summary=texts.summary,
        evidence=texts.evidence,
        impact=texts.impact,
        attachments=_masked_files(view.attachments, masker),
        metadata=None,
        relied_on_paths=(),
        relied_on_globs=(),
        previous_action=view.previous_action and masker.action(view.previous_action),
        previous_attachments=_masked_files(view.previous_attachments, masker),
    )
    return replace(masked, hidden_changes=_hidden_changes(view, masked))


def named_parts(action: Json, attachments: dict[str, str]) -> dict[str, Json]:
    """All that a revision can change in what it asks for, as values by name."""
    return {
        "action": {name: action[name] for name in ("target", "workspace") if action.get(name) is not None},
        "args": action["args"],
        "preconditions": action.get("preconditions") or {},
        "attachments": attachments,
    }


def editable_args(request: Request, config: Config) -> dict[str, str]:
    if request.contents is None:
        return {}
    action = request.contents.action
    return {
        name: bound.source for name, bound in config.tool(action["tool"]).editable.items() if name in action["args"]
    }


def _next_asked(request: Request, config: Config) -> list[str]:
    route, person = config.route(request.route), request.on_behalf_of
    return list(config.stage_asked(route, config.staffed_from(route, request.stage + 1, person), person).reviewers)


def _masked_files(files: dict[str, str], masker: Masker) -> dict[str, str]:
    masked: dict[str, str] = {}
    for name, text in files.items():
        shown = masker.text(name)
        masked[f"{shown}⟦{len(masked) + 1}⟧" if shown in masked else shown] = masker.text(text)
    return masked


def _hidden_changes(real: RequestView, masked: RequestView) -> tuple[tuple[str, str], ...]:
    if not (real.action and real.previous_action and masked.action and masked.previous_action):
        return ()
    before = _behind_masks(
        named_parts(real.previous_action, real.previous_attachments),
        named_parts(masked.previous_action, masked.previous_attachments),
    )
    after = _behind_masks(named_parts(real.action, real.attachments), named_parts(masked.action, masked.attachments))
    return tuple(
        place
        for place, (shown, entry) in after.items()
        if place in before and before[place][0] == shown and before[place][1] != entry
    )


def _behind_masks(real: dict[str, Json], masked: dict[str, Json]) -> dict[tuple[str, str], tuple[Any, Any]]:
    """Each masked value with the real name and value. Masking can change a name, but keeps the order."""
    return {
        (part, name): (shown, entry)
        for part in real
        for (name, shown), entry in zip(masked[part].items(), real[part].items(), strict=True)
    }
