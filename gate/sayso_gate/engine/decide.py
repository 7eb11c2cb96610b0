"""The one decide function, for every channel and the API."""

from functools import partial

from sayso_gate.engine.refusals import Refusals
from sayso_gate.engine.requests import Requests
from sayso_gate.engine.rights import Rights
from sayso_gate.engine.workers import offload, size_of
from sayso_gate.model.errors import NotFound, Refusal
from sayso_gate.model.learning import Entries
from sayso_gate.model.request import Request
from sayso_gate.rules.transitions.decide import Decision, decide
from sayso_gate.rules.transitions.learning import patterns_today
from sayso_storage.learning import EntryStore


class Decisions:
    def __init__(self, rights: Rights, requests: Requests, entries: EntryStore, refusals: Refusals) -> None:
        self._rights = rights
        self._requests = requests
        self._entries = entries
        self._refusals = refusals

    async def decide(self, request_id: str, decision: Decision) -> Request:
        """Returns once the decision is committed. A refusal is audited too."""
        try:
            entries = await self._entries_on(request_id) if decision.verb.grants else {}
            return await self._requests.apply(
                request_id,
                partial(decide, decision=decision, entries=entries),
                reads_contents=True,
                adds=size_of(decision.args),
            )
        except NotFound:
            raise
        except Refusal as refusal:
            await self._refusals.record(request_id, refusal, **decision.facts())
            raise

    async def _entries_on(self, request_id: str) -> Entries:
        request = await self._requests.load(request_id)
        if request.contents is None:
            return {}
        matched = await offload(size_of(request.contents), patterns_today, self._rights.context(), request)
        return await self._entries.look_up(matched.keys if matched else ())
