"""A revision: one action, what reviewers are shown of it, and the digest that binds the two.

A vote names the digest, and every revision has a new one, so no vote carries over. A revision always goes to people,
even if policy would allow it as a new request. If policy would deny it, it is refused and the request stays as it was.
"""

from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import asdict, replace

from sayso_gate.model.action import Action
from sayso_gate.model.change import Change
from sayso_gate.model.errors import Conflict, Invalid
from sayso_gate.model.lifecycle import Move, advance, readable_contents, require
from sayso_gate.model.request import Contents, Request, Texts
from sayso_gate.rules.calls import destination_of
from sayso_gate.rules.dangers import dangers_of
from sayso_gate.rules.masking.contents import mask_contents
from sayso_gate.rules.masking.history import brief_of, full_of
from sayso_gate.rules.params import require_fit
from sayso_gate.rules.policy.assess import Assessment, assess
from sayso_gate.rules.policy.limits import charges_of
from sayso_gate.rules.policy.routing import obstacle_on, quorum_on, route_now
from sayso_gate.rules.transitions.context import Context, record
from sayso_gate.rules.transitions.limits import charges_today, exceeded, if_they_fit, limited
from sayso_gate.rules.transitions.stages import open_stage

MOST_REVISIONS = 50


@dataclass(frozen=True, kw_only=True)
class Revision:
    """Texts and attachments that are not given stay as they were."""

    replaces: int
    action: Action
    texts: Texts = field(default_factory=Texts)
    attachments: dict[str, str] | None = None


def describe(context: Context, contents: Contents, assessment: Assessment) -> dict[str, Any]:
    """The fields of a request that follow from its contents."""
    # A requester who may not use a tool learns nothing of it, such as its schema.
    is_barred = assessment.cause == "credential_not_allowed"
    if not is_barred and (destination := destination_of(context.config, contents.action)) != contents.destination:
        contents = replace(contents, destination=destination)
    plain_digest, shown = contents.action.digest(), mask_contents(contents, context.masker)
    return {
        "contents": contents,
        "action_digest": plain_digest,
        "action_hash": context.keys.lookup_hash("action", plain_digest),
        "brief": brief_of(contents, shown, high_sensitivity=assessment.tool.sensitivity == "high"),
        "full": full_of(shown) if assessment.tool.keep == "full" else None,
        "rule": assessment.rule,
        "reasons": assessment.reasons,
        "over_limits": assessment.over_limits,
        "release": assessment.tool.release,
        "high_stakes": assessment.tool.reversible is False or assessment.tool.sensitivity == "high",
    }


def signed(context: Context, request: Request) -> Request:
    """With a digest over all that a reviewer is shown, so that a vote cannot be carried over to anything else."""
    contents = request.contents
    digest = context.keys.lookup_hash(
        "digest",
        request.action_digest,
        request.id,
        request.revision,
        request.requester,
        request.on_behalf_of,
        request.workflow,
        contents and (contents.texts, contents.attachments),
        request.reasons,
        request.release,
        request.route,
        request.expires_at,
        *([contents.destination] if contents and contents.destination else []),
    )
    return replace(request, digest=digest.hex())


def put_to_people(context: Context, request: Request, up_to_stage: int) -> Request:
    known = len(request.cards)
    for number in range(up_to_stage + 1):
        request = open_stage(context, request, number)
    if len(request.cards) - known < 2:
        return request
    one_a_chat = {(card.channel, card.chat): card for card in request.cards[known:]}
    return replace(request, cards=(*request.cards[:known], *one_a_chat.values()))


def next_revision(context: Context, request: Request, move: Move, contents: Contents, **fields: Any) -> Request:
    """Goes through policy again, never onto a laxer route or an automatic approval, and voids every vote."""
    config = context.config
    if request.revision >= MOST_REVISIONS:
        raise Invalid("too_many_revisions", f"A request has {MOST_REVISIONS} revisions at most. Send a new one.")
    require_fit(config.tool(contents.action.tool).params, contents.action.args)
    assessment = assess(config, request.requester, contents.action, request.on_behalf_of, request.risk, for_people=True)
    charges = charges_of(config, request.requester, contents.action, request.on_behalf_of, request.risk)
    assessment = limited(config, assessment, exceeded(context, charges), held=context.totals.held)
    if assessment.verdict == "deny":
        raise Invalid("denied", f"Policy would deny this. {assessment.reasons[0]}.")
    name = route_now(config, request, assessment)
    route = config.route(name)
    if obstacle := obstacle_on(config, request, name):
        raise Invalid("denied", f"Policy would deny this. {obstacle}. It can be sent as a new request.")

    texts_before = readable_contents(request).texts
    contents = replace(
        contents,
        previous_texts=None if texts_before == contents.texts else texts_before,
        sent_back=None,
        relied_on_paths=(),
        relied_on_globs=(),
        disk_checks=None,
    )
    described = describe(context, contents, assessment)
    if name != assessment.route or assessment.verdict != "ask":
        risks = assessment.reasons if assessment.verdict == "ask" else ()
        described |= {"rule": request.rule, "reasons": ("It was changed after it was first asked", *risks)}
    # Whoever has been asked so far is asked again, so that a later stage can approve its own edit.
    stage = min(request.stage, len(route.stages) - 1) if name == request.route else 0
    expires_at = context.now + route.time_allowed(stage, request.expires_in)
    if name == request.route:  # never sooner than people were told
        expires_at = max(expires_at, request.expires_at)
    if move is Move.EDIT and request.expires_in:  # only the requester may extend its own deadline
        expires_at = min(expires_at, request.expires_at)
    after = advance(
        request,
        move,
        revision=request.revision + 1,
        route=name,
        quorum=quorum_on(config, request, name),
        revised_at=context.now,
        dangers=dangers_of(assessment.tool, contents.action),
        teaches=(),
        offers=(),
        always=None,
        grounds=(),
        votes=(),
        decided_by=(),
        expires_at=expires_at,
        **described,
        **fields,
    )
    return put_to_people(context, signed(context, after), stage)


def revised(context: Context, request: Request, revision: Revision) -> Change:
    action, texts, attachments = revision.action, revision.texts, revision.attachments
    require(request, Move.REVISE)
    if revision.replaces != request.revision:
        raise Conflict("wrong_revision", f"The request is at revision {request.revision}.")
    before = readable_contents(request)
    if action.tool != before.action.tool:
        raise Invalid("tool_changed", "A revision cannot change the tool. Withdraw this request and send a new one.")
    contents = replace(
        before,
        action=action,
        previous_action=before.action,
        previous_attachments=before.attachments,
        texts=replace(before.texts, **{name: text for name, text in asdict(texts).items() if text is not None}),
        attachments=before.attachments if attachments is None else attachments,
        unedited={
            name: value
            for name, value in before.unedited.items()
            if action.args.get(name) == before.action.args.get(name)
        },
    )
    after = next_revision(context, request, Move.REVISE, contents, edited_by=None, comment=None)
    change = record(context, request, after, Move.REVISE)
    return if_they_fit(context, change, charges_today(context.config, after))
