"""Puts a request to the gate, revises it, and takes it back.

A new request is judged from memory, as if its requester were not halted, its limits had room and its key were new. The
commit checks each of these. If one does not hold, `submit` learns the truth and judges again, so the usual request
costs a single write.
"""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from sayso_gate.engine.epochs import Epochs
from sayso_gate.engine.requests import MOST_ATTEMPTS, Requests
from sayso_gate.engine.rights import Rights
from sayso_gate.engine.workers import offload, size_of
from sayso_gate.model.change import Change, Result
from sayso_gate.model.charge import NO_TOTALS
from sayso_gate.model.errors import Halted, KeyReused, TooMany, contended
from sayso_gate.model.halt import HALTED
from sayso_gate.model.keys import Keys
from sayso_gate.model.learning import Entries
from sayso_gate.model.lifecycle import readable_contents
from sayso_gate.model.request import OPEN, Request, Status
from sayso_gate.rules.config import Caller
from sayso_gate.rules.dangers import dangers_of
from sayso_gate.rules.learning.matching import PatternMatch
from sayso_gate.rules.transitions.claim import claim_at_birth
from sayso_gate.rules.transitions.context import Context
from sayso_gate.rules.transitions.create import REJECTION_MEMORY, Asked, create
from sayso_gate.rules.transitions.drafts import Draft, considered, drafted, grants_used, guarded_if_call, with_call_key
from sayso_gate.rules.transitions.halt import denied_by_halt
from sayso_gate.rules.transitions.limits import if_they_fit
from sayso_gate.rules.transitions.replans import as_new_plan
from sayso_gate.rules.transitions.revise import Revision, revised
from sayso_gate.rules.transitions.waiters import join, withdraw
from sayso_storage import limits
from sayso_storage.db.database import Database
from sayso_storage.learning import EntryStore
from sayso_storage.requests import search

_REPLAN_MEMORY = 100  # requests of a workflow


class _Past(Struct, frozen=True):
    """What the past says about a new request that policy would put to people."""

    entries: Entries
    rejection: Request | None = None  # of the same action, a moment ago
    rejoinable: str | None = None  # the id of an equal call that can be taken up
    replayed: Request | None = None  # what the Idempotency-Key names; looked for only by a call that may rejoin


_NO_PAST = _Past({})


class Submissions:
    def __init__(
        self,
        database: Database,
        rights: Rights,
        epochs: Epochs,
        requests: Requests,
        entries: EntryStore,
        keys: Keys,
        look_up: Callable[[str], Awaitable[None]],
    ) -> None:
        self._database = database
        self._rights = rights
        self._epochs = epochs
        self._requests = requests
        self._entries = entries
        self._keys = keys
        self._look_up = look_up  # asks an MCP server for a tool that is not known yet

    async def submit(
        self, asked: Asked, idempotency_key: str | None = None, *, chain: bytes | None = None
    ) -> tuple[Request, bool]:
        """The request, and whether it is new. With a `claim_key`, one that is born approved is stored claimed.

        It can be found again by its `chain`, however it is settled.
        """
        requester = asked.caller.name
        key_hash = self.key_hash(requester, idempotency_key)
        size, totals = size_of(asked.contents), NO_TOTALS
        halted = False
        await self._look_up(asked.contents.action.tool)
        for _ in range(MOST_ATTEMPTS):
            context = self._rights.context(totals)
            judged = await offload(size, drafted, context, asked)
            request, past, rejoin_hash = await self._consider(context, asked, judged, key_hash)
            if halted:
                request, past, rejoin_hash = denied_by_halt(request), replace(past, rejoinable=None), None
            if request.status is Status.PENDING and not (past.replayed or past.rejoinable):
                request = await self._for_people(context, request, size)
            if context.config is not self._rights.config:  # the people have changed meanwhile
                continue
            if past.replayed:  # A replay gets its own request, never a later call's approval.
                return await self._repeat(asked, past.replayed, request), False
            if past.rejoinable:
                joined = await self._join(asked, past.rejoinable)
                # An answer from before a halt is no answer during it. Joining a closed request has just confirmed that.
                halted = joined.status not in OPEN and self._epochs.is_halted(requester)
                # Its last waiter may have just left, or a halt may have ended it.
                if halted or joined.status is Status.WITHDRAWN or joined.reason == HALTED:
                    continue
                if key_hash:
                    await self._requests.store.add_key(joined.id, key_hash)
                return joined, False
            request = request if chain else with_call_key(request, key_hash)
            change = replace(
                create(context, asked, request), idempotency_hash=key_hash, rejoin_hash=chain or rejoin_hash
            )
            change = await self._claimed_or_guarded(context, asked, judged, past, change, size)
            match await self._requests.store.commit(change):
                case Result.LANDED:
                    for grant, renewed in grants_used(context, judged, request, past.entries):
                        await self._entries.renew(grant, renewed)
                    return change.after, True
                case Result.DUPLICATE if earlier := await self._made_by_key(key_hash):
                    return await self._repeat(asked, earlier, request), False
                case Result.TOO_MANY_OPEN:
                    cause = f"{requester} already has {change.guards.max_open} open requests, which is its max_open."
                    raise TooMany("too_many_open", cause)
                case Result.OVER_TOTAL:
                    totals = totals.updated(await self._rights.totals(change.guards.must_fit))
                case Result.REWOUND:
                    totals = replace(totals, held=await self.has_lost_history())
                case Result.HALTED if asked.is_question:
                    raise Halted
                case Result.HALTED:
                    halted = True
                case Result.OUTDATED:
                    await self._epochs.confirm()
        raise contended()

    async def revise(self, caller: Caller, request_id: str, revision: Revision) -> Request:
        step = partial(revised, revision=revision)
        return await self._requests.apply_own(caller, request_id, step, reads_contents=True, adds=size_of(revision))

    async def withdraw(self, caller: Caller, request_id: str, waiter: str | None = None) -> Request:
        return await self._requests.apply_own(caller, request_id, partial(withdraw, name=waiter))

    def key_hash(self, requester: str, idempotency_key: str | None) -> bytes | None:
        """One key names one request, whether it was sent alone or as an item of a batch."""
        return self._keys.lookup_hash("idempotency", requester, idempotency_key) if idempotency_key else None

    async def has_lost_history(self) -> bool:
        """And the operator has yet to acknowledge it. Any call may then repeat one that the database has forgotten."""
        if self._requests.rule_out_rewind:
            await self._requests.rule_out_rewind()
        return await limits.is_held(self._database)

    async def _claimed_or_guarded(
        self, context: Context, asked: Asked, judged: Draft, past: _Past, change: Change, size: int
    ) -> Change:
        """A new request's change, with the claim that may go with it and all that its commit must check."""
        request = change.after
        if asked.claim_key and request.status is Status.APPROVED and not readable_contents(request).destination:
            change = await offload(size, claim_at_birth, context, change, asked.claim_key, past.entries, judged.charges)
            if change.guards.spends:  # or the totals could lack charges
                change = change.guarded(unrewound=True)
        elif request.status in OPEN:
            change = if_they_fit(context, change, judged.charges)
        return guarded_if_call(context, judged, change)

    async def _repeat(self, asked: Asked, earlier: Request, repeat: Request) -> Request:
        """The request that an Idempotency-Key has made. A caller whose target has drifted is told its id, and waits."""
        if earlier.first_action_hash == repeat.first_action_hash:
            repeats_claim = bool(asked.claim_key) and earlier.status is Status.CLAIMED and not earlier.execution
            return await self._join(asked, earlier.id, permits=repeats_claim)
        if earlier.first_call_hash == repeat.first_call_hash:
            raise KeyReused((await self._join(asked, earlier.id)).id)
        raise KeyReused(None)

    async def _join(self, asked: Asked, request_id: str, *, permits: bool = False) -> Request:
        step = partial(join, name=asked.waiter)
        return await self._requests.apply_own(asked.caller, request_id, step, permits=permits)

    async def _consider(
        self, context: Context, asked: Asked, judged: Draft, key_hash: bytes | None
    ) -> tuple[Request, _Past, bytes | None]:
        """The request in the light of the past, that past, and the hash by which a repeat can rejoin the request."""
        request = judged.request
        if request.status is not Status.PENDING:
            return request, _NO_PAST, None
        # A learned approval can go stale and be put to people after all, so it too must be found again.
        rejoin_hash = self._rejoin_hash(asked, request) if asked.rejoin else None
        past = await self._look_back(context, request, judged.matched, rejoin_hash, key_hash)
        request = considered(context, asked, judged, past.rejection, past.entries)
        return request, past, None if past.rejection else rejoin_hash

    async def _for_people(self, context: Context, request: Request, size: int) -> Request:
        """With what only a reviewer needs, so that an automatic approval does not pay for it."""
        if request.question:
            return request
        action = readable_contents(request).action
        request = replace(request, dangers=await offload(size, dangers_of, context.config.tool(action.tool), action))
        earlier = await self.since_replan(request)
        return as_new_plan(request, earlier[0], earlier[1:]) if earlier else request

    async def since_replan(self, like: Request) -> list[Request]:
        """The last request of its workflow that was sent back for a new plan, and then those after it."""
        if not (like.workflow and (ids := await search.since_replan(self._database, like, _REPLAN_MEMORY))):
            return []
        earlier = await self._requests.outlines(ids)
        return earlier if earlier and earlier[0].id == ids[0] else []

    def _rejoin_hash(self, asked: Asked, request: Request) -> bytes:
        """With the route, so that a repeat that needs other reviewers cannot take up the approval of the first ones."""
        call = request.first_call_hash, asked.contents.action.target, asked.on_behalf_of, request.route
        run = (asked.workflow, asked.subagent) if asked.subagent else asked.workflow
        return self._keys.lookup_hash("rejoin", asked.caller.name, run, call)

    async def _look_back(
        self,
        context: Context,
        request: Request,
        matched: PatternMatch | None,
        rejoin_hash: bytes | None,
        key_hash: bytes | None,
    ) -> _Past:
        if not (matched or rejoin_hash or request.workflow):
            return _NO_PAST
        entries = self._entries.look_up(matched.keys if matched else ())
        if rejoin_hash:
            rejoinable = search.to_rejoin(self._database, rejoin_hash, context.now - REJECTION_MEMORY)
            rejection, replayed = self._rejection(context, request), self._made_by_key(key_hash)
            return _Past(*await asyncio.gather(entries, rejection, rejoinable, replayed))
        if matched and request.workflow:
            return _Past(*await asyncio.gather(entries, self._rejection(context, request)))
        return _Past(await entries, await self._rejection(context, request))  # at most one of them reads

    async def _made_by_key(self, key_hash: bytes | None) -> Request | None:
        return await self._requests.store.by_idempotency(key_hash) if key_hash else None

    async def _rejection(self, context: Context, request: Request) -> Request | None:
        if not request.workflow:
            return None
        rejected = await search.rejected_since(self._database, [request], context.now - REJECTION_MEMORY)
        return await self._requests.get(rejected[0]) if rejected else None
