"""Applies a reviewer's decision, from any channel or the API.

The `decide` transition makes every check, and a decision counts only once it is committed. A refusal changes nothing,
but is audited. After a standing grant, the waiting requests that it covers are approved, each in a commit of its own.
If that fails, they go on waiting for a person.
"""

import asyncio
import logging
from functools import partial

from sayso_gate.engine.refusals import Refusals
from sayso_gate.engine.requests import Requests
from sayso_gate.engine.rights import Rights
from sayso_gate.engine.workers import offload, size_of
from sayso_gate.model.errors import NotFound, Refusal
from sayso_gate.model.learning import Entries
from sayso_gate.model.request import Request, Status, Verb
from sayso_gate.rules.transitions.decide import Decision, decide
from sayso_gate.rules.transitions.learning import patterns_today, settle
from sayso_storage.db.database import Database
from sayso_storage.db.errors import DatabaseUnavailable
from sayso_storage.learning import EntryStore
from sayso_storage.requests import search

MOST_SETTLED = 200  # by one grant, so that the reviewer's tap is answered in time

log = logging.getLogger(__name__)


class Decisions:
    def __init__(
        self, database: Database, rights: Rights, requests: Requests, entries: EntryStore, refusals: Refusals
    ) -> None:
        self._database = database
        self._rights = rights
        self._requests = requests
        self._entries = entries
        self._refusals = refusals

    async def decide(self, request_id: str, decision: Decision) -> Request:
        """Returns once the decision is committed. A refusal is audited too."""
        try:
            entries = await self._entries_on(request_id) if decision.verb.grants else {}
            decided = await self._requests.apply(
                request_id,
                partial(decide, decision=decision, entries=entries),
                reads_contents=True,
                adds=size_of(decision.args) if decision.args else 0,
            )
        except NotFound:
            raise
        except Refusal as refusal:
            await self._refusals.record(request_id, refusal, **decision.facts())
            raise
        if decision.verb in (Verb.ALLOW_ALWAYS, Verb.TRUST_PROJECT):
            await self._settle_waiting(decided.requester)
        return decided

    async def _settle_waiting(self, requester: str) -> None:
        """The grant stands whatever happens here: a request that is missed only goes on waiting for a person."""
        try:
            ids, _ = await search.newest(
                self._database, statuses=[Status.PENDING], limit=MOST_SETTLED, requester=requester
            )
            waiting = [request.id for request in await self._requests.outlines(ids) if request.offers]
            await asyncio.gather(*map(self._settle, waiting))
        except (Refusal, DatabaseUnavailable) as error:
            log.warning("a grant could not settle all that it covers: %s", error)

    async def _settle(self, request_id: str) -> None:
        step = partial(settle, entries=await self._entries_on(request_id))
        await self._requests.apply(request_id, step, reads_contents=True)

    async def _entries_on(self, request_id: str) -> Entries:
        request = await self._requests.load(request_id)
        if request.contents is None:
            return {}
        matched = await offload(size_of(request.contents), patterns_today, self._rights.context(), request)
        return await self._entries.look_up(matched.keys if matched else ())
