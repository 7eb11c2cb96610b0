"""A reviewer's decision. Every channel ends here, so these checks are the only ones.

1. The key or chat account that answered is still the reviewer's.
2. The reviewer is entitled by today's configuration, their stage has opened, and the request is not their own.
3. The request is still pending; for a revocation, approved; for a finding, of unknown outcome. The commit checks again
   its version, its deadline, and that the configuration is in force. So of a revocation and a claim, only one lands.
4. The decision names the digest of the current revision.
"""

from msgspec import Struct
from msgspec.structs import replace

from sayso_gate.model.change import Change, Job
from sayso_gate.model.errors import Conflict, Forbidden, Invalid
from sayso_gate.model.execution import OUTCOME_RECORDED, CallState, Execution
from sayso_gate.model.json import Json
from sayso_gate.model.learning import Entries, EntryKind
from sayso_gate.model.lifecycle import Move, advance, amend, readable_contents, require
from sayso_gate.model.request import REVOKED, Request, Status, Verb, Vote, joint_comment
from sayso_gate.rules.config import Caller, Config
from sayso_gate.rules.edits import apply_edit
from sayso_gate.rules.learning.patterns import NOT_BY_APPROVALS
from sayso_gate.rules.masking.contents import mask_contents
from sayso_gate.rules.policy.routing import quorum_on
from sayso_gate.rules.transitions.context import Context, record
from sayso_gate.rules.transitions.learning import learn_from, require_grant_counts
from sayso_gate.rules.transitions.limits import charges_today, if_they_fit
from sayso_gate.rules.transitions.revise import next_revision

UNLOCK_JOB = "unlock"


_ENDINGS = {Verb.REJECT: Move.REJECT, Verb.REPLAN: Move.REPLAN, Verb.REVOKE: Move.REVOKE}
_STANDS_WHILE = {
    Verb.APPROVE: {Status.PENDING, Status.APPROVED, Status.CLAIMED, Status.SUCCEEDED, Status.FAILED},
    Verb.REJECT: {Status.REJECTED},
    Verb.REPLAN: {Status.REPLAN},
    Verb.REVOKE: {Status.REJECTED},
}


class Decision(Struct, frozen=True, kw_only=True):
    reviewer: str
    verb: Verb
    digest: str
    channel: str
    platform_id: str | None = None
    key_hash: str | None = None  # of the bearer key, through the API
    comment: str | None = None
    args: Json | None = None  # of an edit: the changed ones

    def facts(self) -> Json:
        return {"reviewer": self.reviewer, "verb": self.verb, "channel": self.channel, "platform_id": self.platform_id}

    def vote(self) -> Vote:
        if self.verb.grants:
            return Vote(reviewer=self.reviewer, verb=Verb.APPROVE, grant=self.verb)
        return Vote(reviewer=self.reviewer, verb=self.verb)


def decide(context: Context, request: Request, decision: Decision, entries: Entries) -> Change | None:
    """`entries` are those on the request's patterns, which only a grant needs."""
    require_identity(context.config, decision.reviewer, decision.channel, decision.platform_id, decision.key_hash)
    require_entitled(context, request, decision.reviewer)
    comment = context.masker.remark((decision.comment or "").replace("\0", "").strip(), request.contents) or None
    if decision.verb.resolves:
        return _resolve(context, request, decision, comment)
    vote = decision.vote()
    if request.votes and _repeats(request, vote, decision.digest) and not decision.args:
        if vote.grant and vote not in (replace(cast, comment=None) for cast in request.votes):
            raise Conflict(
                "grant_too_late",
                "You have already approved this request, so nothing was allowed for the future. "
                "Allow it on the next request instead.",
            )
        return _add_reason(context, request, decision, comment)
    require_answerable(request, decision.digest, _ENDINGS.get(decision.verb, Move.APPROVE))
    if decision.verb.approves and request.requester not in context.config.requesters:
        raise Conflict(
            "no_requester", f"{request.requester} is no longer a requester, so nothing would run. Reject it."
        )
    change = _answer(context, request, decision, vote, comment)
    change = learn_from(context, change, request, decision.reviewer, decision.verb, comment)
    if decision.verb.grants:
        require_grant_counts(context, request, decision.reviewer, decision.verb, entries)
    if not change.entries:
        return change
    return replace(change, jobs=change.jobs + _unlock_jobs(context.config, change, decision))


def _answer(context: Context, request: Request, decision: Decision, vote: Vote, comment: str | None) -> Change:
    if decision.verb is Verb.EDIT:
        return _edit(context, request, decision, comment)
    if decision.args:
        raise Invalid("args_without_edit", f"Only an edit takes args; with {decision.verb} they would be ignored.")
    votes = (*request.votes, replace(vote, comment=comment) if decision.verb.approves else vote)
    if decision.verb.approves:
        move, after = _approve(context, request, votes)
    else:
        move = _ENDINGS[decision.verb]
        after = advance(request, move, votes=votes, decided_by=(vote.reviewer,), comment=comment)
        if move is Move.REVOKE:
            after = replace(after, reason=REVOKED, grounds=())
    granted = request.always if decision.verb is Verb.ALLOW_ALWAYS else None
    return record(context, request, after, move, comment=comment, always=granted, **decision.facts())


def _resolve(context: Context, request: Request, decision: Decision, note: str | None) -> Change | None:
    """A reviewer's word on a call of unknown outcome. It teaches nothing, and gives no charge back."""
    took_effect = decision.verb is Verb.TOOK_EFFECT
    recorder = request.execution and request.execution.recorded_by
    if recorder == decision.reviewer and took_effect == (request.status is Status.SUCCEEDED):
        return None
    execution = replace(
        require_unknown(request), state=CallState.RECORDED, recorded_by=decision.reviewer, recorded_at=context.now
    )
    if decision.digest != request.digest:
        raise Conflict("wrong_digest", "This request is not the one that you saw. Read its newest card first.")
    if note is None:
        raise Invalid("no_note", "Nothing was recorded. First write how you know what happened.")
    after = advance(request, Move.SUCCEED if took_effect else Move.FAIL, execution=execution)
    return record(context, request, after, OUTCOME_RECORDED, comment=note, **decision.facts())


def require_unknown(request: Request) -> Execution:
    execution = request.execution
    if execution and execution.recorded_by:
        raise Conflict("already_recorded", f"What happened has already been recorded, by {execution.recorded_by}.")
    if not (execution and execution.is_unknown):
        raise Conflict("not_unknown", "Nothing was recorded: this request has no call whose outcome is unknown.")
    return execution


def require_identity(
    config: Config, reviewer: str, channel: str, platform_id: str | None, key_hash: str | None
) -> None:
    if key_hash:
        config.require(Caller("reviewer", reviewer, key_hash))
    if platform_id and config.reviewer_in_chat(channel, platform_id) != reviewer:
        raise Forbidden("not_reviewer", "This account is no longer a reviewer's.")


def require_entitled(context: Context, request: Request, reviewer: str) -> None:
    route = context.config.route(request.route)
    first_stage = route.first_stage_of(reviewer)
    if first_stage is None:
        raise Forbidden("not_entitled", "You are not a reviewer of this request.")
    if first_stage > request.stage:
        raise Forbidden("stage_not_open", "You can answer this request only once it has escalated to you.")
    if reviewer not in route.voters(first_stage, context.config.principals(request)):
        raise Forbidden("own_request", "This request is made on your behalf, so someone else must answer it.")


def require_answerable(request: Request, digest: str, move: Move = Move.APPROVE) -> None:
    require(request, move)
    if digest != request.digest:
        # An edit whose reply was lost is sent again, and its author must learn that it has counted.
        cause = f": an edit by {request.edited_by} has replaced it" if request.edited_by else ""
        raise Conflict("wrong_digest", f"This request is not the one that you saw{cause}. Read its newest card first.")
    readable_contents(request)


def _repeats(request: Request, vote: Vote, digest: str) -> bool:
    """Whether this vote has been counted, with or without a grant, and still stands."""
    counted = any((cast.reviewer, cast.verb) == (vote.reviewer, vote.verb) for cast in request.votes)
    return counted and digest == request.digest and request.status in _STANDS_WHILE[vote.verb]


def _add_reason(context: Context, request: Request, decision: Decision, comment: str | None) -> Change | None:
    """One tap approves or rejects, so the reason may come afterwards."""
    if comment is None or decision.verb is Verb.REPLAN:
        return None
    if decision.verb in (Verb.REJECT, Verb.REVOKE):
        votes, said = request.votes, comment
    else:
        votes = tuple(
            replace(vote, comment=comment) if vote.reviewer == decision.reviewer else vote for vote in request.votes
        )
        said = joint_comment(votes) or comment
    if said == request.comment:
        return None
    after = amend(request, votes=votes, comment=said)
    return record(context, request, after, "commented", comment=comment, **decision.facts())


def _approve(context: Context, request: Request, votes: tuple[Vote, ...]) -> tuple[Move, Request]:
    route = context.config.route(request.route)
    entitled = route.voters(request.stage, context.config.principals(request))
    approvers = tuple([vote.reviewer for vote in votes if vote.reviewer in entitled])
    comment = joint_comment(votes) or request.comment
    if len(approvers) < quorum_on(context.config, request, request.route):
        return Move.VOTE, advance(request, Move.VOTE, votes=votes, comment=comment)
    due_at = context.now + route.claim_within
    return Move.APPROVE, advance(
        request, Move.APPROVE, votes=votes, decided_by=approvers, comment=comment, due_at=due_at, reason=None
    )


def _edit(context: Context, request: Request, decision: Decision, comment: str | None) -> Change:
    """Casts no vote: the edited action is a new revision, which needs its own approval."""
    before = readable_contents(request)
    args = before.action.args
    shown = mask_contents(before, context.masker).action["args"]
    edited = apply_edit(context.config.tool(before.action.tool), args, before.unedited, decision.args or {}, shown)
    contents = replace(
        before,
        action=replace(before.action, args=edited),
        previous_action=before.action,
        previous_attachments=before.attachments,
        unedited={name: args[name] for name in args if edited[name] is not args[name]} | before.unedited,
    )
    after = next_revision(
        context, request, Move.EDIT, contents, edited_by=decision.reviewer, comment=comment, reason=None
    )
    change = record(context, request, after, Move.EDIT, comment=comment, replaces=request.digest, **decision.facts())
    return if_they_fit(context, change, charges_today(context.config, after))


def _unlock_jobs(config: Config, change: Change, decision: Decision) -> tuple[Job, ...]:
    """A job for the reviewer's direct chat, if their decision counts towards unlocking anything."""
    counted = [
        entry for entry in change.entries if entry.kind is EntryKind.APPROVED and entry.family not in NOT_BY_APPROVALS
    ]
    if not counted or config.route(change.after.route).first_stage_of(decision.reviewer) != 0:
        return ()
    chats = config.reviewers[decision.reviewer].chat_ids
    if not chats:
        return ()
    channel = decision.channel if decision.channel in chats else next(iter(chats))
    payload = {
        "request_id": change.after.id,
        "reviewer": decision.reviewer,
        "tool": counted[0].tool,
        "keys": [entry.key.hex() for entry in counted],
    }
    return (Job(kind=UNLOCK_JOB, lane=f"{channel}:{chats[channel]}", flow=UNLOCK_JOB, payload=payload),)
