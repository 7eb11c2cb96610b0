"""Putting a request to the gate, revising it, and taking it back."""

import asyncio
from typing import NamedTuple

from msgspec.structs import replace

from sayso_gate.engine.requests import Requests
from sayso_gate.engine.rights import Rights
from sayso_gate.model.errors import KeyReused, TooMany
from sayso_gate.model.keys import Keys
from sayso_gate.model.learning import Entries
from sayso_gate.model.request import Request, Status
from sayso_gate.rules.learning.matching import PatternMatch
from sayso_gate.rules.transitions.callbacks import callback_jobs, require_allowed
from sayso_gate.rules.transitions.claim import claim_at_birth, withdraw
from sayso_gate.rules.transitions.context import Context
from sayso_gate.rules.transitions.create import REJECTION_MEMORY, Asked, assess_asked, create, draft, repeat_rejection
from sayso_gate.rules.transitions.learning import judge_of, patterns_in, with_learning
from sayso_gate.rules.transitions.revise import Revision, revised
from sayso_storage.db.database import Database
from sayso_storage.learning import EntryStore
from sayso_storage.requests import search


class _Past(NamedTuple):
    """What the past says about a new request that policy would put to people."""

    entries: Entries
    rejection: Request | None = None  # of the same action, a moment ago
    rejoinable: str | None = None  # the id of an equal call that can be taken up
    replayed: Request | None = None  # what the Idempotency-Key names; looked for only by a call that may rejoin


class Submissions:
    def __init__(self, database: Database, rights: Rights, requests: Requests, entries: EntryStore, keys: Keys) -> None:
        self._database = database
        self._rights = rights
        self._requests = requests
        self._entries = entries
        self._keys = keys

    async def submit(self, asked: Asked, idempotency_key: str | None = None) -> tuple[Request, bool]:
        """The request, and whether it is new. With a `claim_key`, one that is born approved is stored claimed."""
        requester, store = asked.requester, self._requests.store
        if asked.contents.callback_url is not None:
            require_allowed(self._rights.config, requester, asked.contents.callback_url)
        key_hash = self._keys.lookup_hash("idempotency", requester, idempotency_key) if idempotency_key else None
        while True:
            context = self._rights.context()
            request, past, rejoin_hash = await self._consider(context, asked, key_hash)
            if past.replayed:  # A replay gets its own request, never a later call's approval.
                return _same_work(past.replayed, request), False
            if rejoin_hash and past.rejoinable:
                if key_hash:
                    await store.add_key(past.rejoinable, key_hash)
                return await self._requests.load(past.rejoinable), False
            change = create(context, request)
            # A request that is settled at birth may have lost its contents already, so its callback is added here.
            jobs = change.jobs + callback_jobs(context.keys, context.now, change.after, asked.contents)
            change = replace(change, jobs=jobs, idempotency_hash=key_hash, rejoin_hash=rejoin_hash)
            if asked.claim_key and request.status is Status.APPROVED:
                change = claim_at_birth(context, change, asked.claim_key, past.entries)
            if await store.commit(change):
                return change.after, True
            if earlier := await self._made_by_key(key_hash):
                return _same_work(earlier, request), False
            most = context.config.requesters[requester].max_open
            if await store.count_open(requester) >= most:
                raise TooMany("too_many_open", f"{requester} already has {most} open requests, which is its max_open.")

    async def revise(self, requester: str, request_id: str, revision: Revision) -> Request:
        return await self._requests.apply_own(
            requester, request_id, lambda context, own: revised(context, own, revision)
        )

    async def withdraw(self, requester: str, request_id: str) -> Request:
        return await self._requests.apply_own(requester, request_id, withdraw)

    async def _consider(
        self, context: Context, asked: Asked, key_hash: bytes | None
    ) -> tuple[Request, _Past, bytes | None]:
        """Policy first; then spare people a question that they have answered already. Last is the hash to rejoin by."""
        assessment = assess_asked(context, asked)
        request = draft(context, asked, assessment)
        if request.status is not Status.PENDING:
            return request, _Past({}), None
        # A learned approval can go stale and be put to people after all, so it too must be found again.
        rejoin_hash = self._rejoin_hash(asked, request) if asked.rejoin else None
        matched = patterns_in(context, request, assessment)
        past = await self._look_back(context, request, matched, rejoin_hash, key_hash)
        if past.rejection:
            return repeat_rejection(request, past.rejection), past, None
        if matched:
            request = with_learning(context, request, judge_of(context, request, matched, past.entries))
        return request, past, rejoin_hash

    def _rejoin_hash(self, asked: Asked, request: Request) -> bytes:
        """With the route, so that a repeat that needs other reviewers cannot take up the approval of the first ones."""
        call = request.first_call_hash, asked.contents.action.target, asked.on_behalf_of, request.route
        return self._keys.lookup_hash("rejoin", asked.requester, asked.workflow, call)

    async def _look_back(
        self,
        context: Context,
        request: Request,
        matched: PatternMatch | None,
        rejoin_hash: bytes | None,
        key_hash: bytes | None,
    ) -> _Past:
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
        rejected = await search.rejected_since(self._database, request, context.now - REJECTION_MEMORY)
        return await self._requests.get(rejected) if rejected else None


def _same_work(earlier: Request, repeat: Request) -> Request:
    if earlier.first_action_hash != repeat.first_action_hash:
        raise KeyReused(earlier.id if earlier.first_call_hash == repeat.first_call_hash else None)
    return earlier
