"""Builds the view of a request for its requester, and the masked one for reviewers."""

from __future__ import annotations

from typing import TYPE_CHECKING

from msgspec.structs import replace

from sayso_gate.model.call import Destination
from sayso_gate.model.request import Request, Status, Verb
from sayso_gate.model.view import RequestView, ShortRequest
from sayso_gate.rules.bounds import in_words
from sayso_gate.rules.edits import amounts_in_bounds
from sayso_gate.rules.masking.contents import Shown
from sayso_gate.rules.staffing import staffed_from
from sayso_gate.rules.titles import filled_title
from sayso_gate.rules.urls import filled_with_masks

if TYPE_CHECKING:  # the review commands import this module, and pydantic would double their start
    from sayso_gate.rules.config import Config


def requester_view(request: Request, config: Config) -> RequestView:
    contents, brief = request.contents, request.brief
    texts = contents.texts if contents else brief.texts
    route, tool = config.route(request.route), config.tool(brief.tool)
    approvals = [vote.reviewer for vote in request.votes if vote.verb is Verb.APPROVE]
    pending = request.status is Status.PENDING
    escalates = pending and request.due_at != request.expires_at and request.stage + 1 < len(route.stages)
    entitled = route.voters(request.stage, config.principals(request)) if pending else []
    return RequestView(
        id=request.id,
        status=request.status,
        reason=request.reason,
        revision=request.revision,
        action=contents.action.as_json() if contents else None,
        action_digest=request.action_digest,
        digest=request.digest,
        tool=brief.tool,
        target=brief.target,
        args=brief.args,
        requester=request.requester,
        workflow=request.workflow,
        question=request.question,
        answer=request.answer,
        batch=request.batch,
        position=request.position,
        batch_summary=(contents and contents.batch_summary) or request.batch_summary,
        agent=request.agent,
        sole_requester=config.requesters.keys() <= {request.requester},
        on_behalf_of=request.on_behalf_of,
        summary=texts.summary,
        evidence=texts.evidence,
        impact=texts.impact,
        attachments=contents.attachments if contents else {},
        metadata=contents.metadata if contents else None,
        previous_action=contents.previous_action.as_json() if contents and contents.previous_action else None,
        previous_attachments=contents.previous_attachments if contents else {},
        edited_by=request.edited_by,
        editable=editable_args(request, config),
        release=request.release,
        call=contents.destination if contents else brief.destination,
        rule=request.rule,
        reasons=request.reasons,
        dangers=request.dangers,
        title=None if request.question else filled_title(tool.title, brief.args),
        strict_args=tuple(filter(None, (tool.command_arg, tool.path_arg))),
        amount_arg=tool.amount_arg,
        route=request.route,
        quorum=request.quorum,
        approvals=approvals,
        waiting_for=[name for name in entitled if name not in approvals],
        escalates_to=_next_asked(request, config) if escalates else [],
        decided_by=request.decided_by,
        comment=request.comment,
        failure=request.failure,
        execution=request.execution,
        created_at=request.created_at,
        due_at=request.due_at,
        expires_at=request.expires_at,
        teaches=request.teaches if pending else (),
        offers=request.offers if pending else (),
        always=request.always,
        grounds=request.grounds,
        relied_on_paths=contents.relied_on_paths if contents else (),
        relied_on_globs=contents.relied_on_globs if contents else (),
        disk_checks=contents.disk_checks if contents else None,
    )


def minimal_view(request: Request, *, is_own: bool, hides_digest: bool = False) -> ShortRequest:
    """Only the requester, whose own request it is, gets anything of the contents."""
    contents = request.contents if is_own else None
    return ShortRequest(
        request.id,
        request.status,
        request.revision,
        request.digest,
        None if hides_digest else request.action_digest,
        request.expires_at,
        request.reason,
        request.comment,
        request.decided_by,
        contents.action.as_json() if contents and request.revision > 1 else None,
        contents.relied_on_paths if contents else (),
        contents.relied_on_globs if contents else (),
        contents.disk_checks if contents else None,
    )


def short_view(request: Request, config: Config) -> RequestView:
    """For reviewers, with no more of the contents than history keeps: enough to recognise it, and not to decide on."""
    view = requester_view(replace(request, contents=None), config)
    return replace(view, action_digest=None) if request.brief.conceals else view


def reviewer_view(request: Request, config: Config, shown: Shown) -> RequestView:
    """The whole action, secrets aside."""
    if request.question:  # history keeps all of it
        return replace(short_view(request, config), action={"tool": request.brief.tool, "args": request.brief.args})
    view = requester_view(request, config)
    return replace(
        view,
        action=shown.action,
        call=_masked_destination(request, shown),
        title=filled_title(config.tool(view.tool).title, shown.action["args"]),
        # With the rest of the action in view, its plain hash would let a masked secret be guessed offline.
        action_digest=None if shown.masks_action else view.action_digest,
        summary=shown.texts.summary,
        evidence=shown.texts.evidence,
        impact=shown.texts.impact,
        attachments=shown.attachments,
        metadata=None,
        relied_on_paths=(),
        relied_on_globs=(),
        disk_checks=None,
        previous_action=shown.previous_action,
        previous_attachments=shown.previous_attachments,
        previous_texts=shown.previous_texts,
        sent_back=request.contents.sent_back if request.contents else None,
        hidden_changes=shown.hidden_changes,
        revealable=shown.has_guesses,
        bounds=_bounds(request, config, shown),
    )


def editable_args(request: Request, config: Config) -> dict[str, str]:
    if request.contents is None or request.question:
        return {}
    action = request.contents.action
    return {name: bound.source for name, bound in config.tool(action.tool).editable.items() if name in action.args}


def _masked_destination(request: Request, shown: Shown) -> Destination | None:
    if request.contents is None:
        return None
    destination = request.contents.destination
    if not (destination and destination.template and shown.masks_action):
        return destination
    url = filled_with_masks(destination.template, request.contents.action.args, shown.action["args"])
    return replace(destination, url=url)


def _bounds(request: Request, config: Config, shown: Shown) -> dict[str, str]:
    if request.contents is None or not (editable := editable_args(request, config)):
        return {}
    action, asked = request.contents.action, request.contents.unedited
    tool = config.tool(action.tool)
    amounts = amounts_in_bounds(tool, action.args | asked)
    return {name: in_words(tool.editable[name], name, asked, shown.action["args"], amounts) for name in editable}


def _next_asked(request: Request, config: Config) -> list[str]:
    number = staffed_from(config, request, request.stage + 1, request.due_at or request.expires_at)
    voters = config.route(request.route).voters_of(number, config.principals(request))
    return [name for name in config.stage_asked(request, number).reviewers if name in voters]
