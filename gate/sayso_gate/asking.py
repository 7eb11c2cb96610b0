"""What a requester can do."""

from functools import partial

from msgspec.structs import replace

from sayso_gate import precedents, reading
from sayso_gate.callbacks.jobs import callback_jobs, require_allowed
from sayso_gate.config import Caller
from sayso_gate.core import Core, Step, no_such_request
from sayso_gate.errors import Conflict, KeyReused, TooMany, Unauthenticated
from sayso_gate.lifecycle import Move, require
from sayso_gate.precedents import Precedents
from sayso_gate.steps import claim as steps
from sayso_gate.steps.context import Context
from sayso_gate.steps.create import Asked, assess_asked, create, draft, repeat_rejection
from sayso_gate.steps.learning import BY_LEARNING, assess_again, judge_of, lesson_in, with_learning
from sayso_gate.steps.revise import Revision, revised
from sayso_storage.marks import Marks
from sayso_storage.records import BY_POLICY, Change, Request, Status


async def submit(core: Core, asked: Asked, idempotency_key: str | None = None) -> tuple[Request, bool]:
    """The request, and whether it is new. With a `claim_key`, one that is born approved is stored claimed."""
    requester = asked.requester
    if asked.contents.callback_url is not None:
        require_allowed(core.config, requester, asked.contents.callback_url)
    idempotency_hash = core.keys.lookup_hash("idempotency", requester, idempotency_key) if idempotency_key else None
    while True:
        context = core.context()
        request, past, rejoin_hash = await _consider(core, context, asked, idempotency_hash)
        if past.replayed:  # A replay gets its own request, never a later call's approval.
            return _same_work(past.replayed, request), False
        if rejoin_hash and past.rejoinable:
            if idempotency_hash:
                await core.requests.add_key(past.rejoinable, idempotency_hash)
            return await core.load(past.rejoinable), False
        change = create(context, request)
        # A request that is settled at birth may have lost its contents already, so its callback is added here.
        jobs = change.jobs + callback_jobs(core.keys, context.now, change.after, asked.contents)
        change = replace(change, jobs=jobs, idempotency_hash=idempotency_hash, rejoin_hash=rejoin_hash)
        if asked.claim_key and request.status is Status.APPROVED:
            change = steps.claim_at_birth(context, change, asked.claim_key, past.marks)
        if await core.requests.commit(change):
            return change.after, True
        if earlier := await precedents.made_by_key(core, idempotency_hash):
            return _same_work(earlier, request), False
        max_open = context.config.requesters[requester].max_open
        if await core.requests.count_open(requester) >= max_open:
            raise TooMany("too_many_open", f"{requester} already has {max_open} open requests, which is its max_open.")


def _same_work(earlier: Request, repeat: Request) -> Request:
    if earlier.first_action_hash != repeat.first_action_hash:
        raise KeyReused(earlier.id if earlier.first_call_hash == repeat.first_call_hash else None)
    return earlier


def _rejoin_hash(core: Core, asked: Asked, request: Request) -> bytes:
    """With the route, so that a repeat that needs other reviewers cannot take up the approval of the first ones."""
    call = request.first_call_hash, asked.contents.action.get("target"), asked.on_behalf_of, request.route
    return core.keys.lookup_hash("rejoin", asked.requester, asked.workflow, call)


async def _consider(
    core: Core, context: Context, asked: Asked, idempotency_hash: bytes | None
) -> tuple[Request, Precedents, bytes | None]:
    """Policy first; then spare people a question that they have answered already. Last is the hash to rejoin by."""
    assessment = assess_asked(context, asked)
    request = draft(context, asked, assessment)
    if request.status is not Status.PENDING:
        return request, Precedents({}), None
    # A learned approval can go stale and be put to people after all, so it too must be found again.
    rejoin_hash = _rejoin_hash(core, asked, request) if asked.rejoin else None
    lesson = lesson_in(context, request, assessment)
    past = await precedents.look_up(core, context, request, lesson, rejoin_hash, idempotency_hash)
    if past.rejection:
        return repeat_rejection(request, past.rejection), past, None
    if lesson:
        request = with_learning(context, request, judge_of(context, request, lesson, past.marks))
    return request, past, rejoin_hash


async def _marks_behind(core: Core, request: Request) -> Marks:
    """For a learned approval: what people say of its patterns now. They may have changed their minds."""
    if request.decided_by != BY_LEARNING or request.contents is None:
        return {}
    context = core.context()
    return await precedents.marks_on(core, lesson_in(context, request, assess_again(context, request)))


async def revise(core: Core, requester: str, request_id: str, revision: Revision) -> Request:
    return await _apply_own(core, requester, request_id, lambda context, own: revised(context, own, revision))


async def claim(core: Core, requester: str, request_id: str, attempt: steps.Claim) -> Request:
    known = _remembered(core, request_id, attempt.revision) or await core.load(request_id)
    # A rewound database could hold an approval that has been spent. What passed unasked would pass again anyway.
    if core.rule_out_rewind and known.decided_by not in (BY_POLICY, BY_LEARNING):
        await core.rule_out_rewind()
    marks = await _marks_behind(core, known)
    try:
        request = await _apply_own(core, requester, request_id, partial(steps.claim, attempt=attempt, marks=marks))
    except Conflict as refusal:
        await core.audit_refusal(request_id, refusal, requester=requester, verb="claim", channel="api")
        raise
    if request.status is Status.STALE:
        raise Conflict("stale", f"The approval is void ({request.reason}). Revise the request to ask again.")
    return request


async def hold_claim(core: Core, caller: Caller, request_id: str, revision: int, seconds: float) -> None:
    """Wait while this revision is pending. If it still is at the end, raise: that is no attempt to be audited.

    The server cancels the call of a caller that hangs up, so no claim follows for one that has gone. Nor does one
    follow for a key that a reload has taken away in the meantime.
    """
    key = _key_of(core, caller)
    if _remembered(core, request_id, revision) or (await reading.read(core, caller, request_id)).revision == revision:
        request = await reading.wait(core, caller, request_id, seconds)
        if request.status is Status.PENDING:
            require(request, Move.CLAIM)
    if key is None or key != _key_of(core, caller):
        raise Unauthenticated("bad_key", "The key was revoked while the claim waited.")


def _key_of(core: Core, caller: Caller) -> object:
    requester = core.config.requesters.get(caller.name)
    return requester.key if requester else None


def _remembered(core: Core, request_id: str, revision: int) -> Request | None:
    """A copy of another revision says nothing of who decided this one."""
    known = core.requests.recent(request_id)
    return known if known and known.revision == revision else None


async def withdraw(core: Core, requester: str, request_id: str) -> Request:
    return await _apply_own(core, requester, request_id, steps.withdraw)


async def report(core: Core, requester: str, request_id: str, ok: bool, note: str | None) -> Request:
    return await _apply_own(core, requester, request_id, lambda context, own: steps.report(context, own, ok, note))


async def _apply_own(core: Core, requester: str, request_id: str, step: Step) -> Request:
    def if_own(context: Context, request: Request) -> Change | None:
        if request.requester != requester:
            raise no_such_request()
        return step(context, request)

    return await core.apply(request_id, if_own)
