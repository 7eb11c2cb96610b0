"""The one decide function, for every channel and the API."""

from functools import partial

from sayso_gate.engine.refusals import Refusals
from sayso_gate.engine.requests import Requests
from sayso_gate.engine.workers import size_of
from sayso_gate.model.errors import NotFound, Refusal
from sayso_gate.model.request import Request
from sayso_gate.rules.transitions.decide import Decision, decide


class Decisions:
    def __init__(self, requests: Requests, refusals: Refusals) -> None:
        self._requests = requests
        self._refusals = refusals

    async def decide(self, request_id: str, decision: Decision) -> Request:
        """Returns once the decision is committed. A refusal is audited too."""
        try:
            return await self._requests.apply(
                request_id, partial(decide, decision=decision), reads_contents=True, adds=size_of(decision.args)
            )
        except NotFound:
            raise
        except Refusal as refusal:
            await self._refusals.record(request_id, refusal, **decision.facts())
            raise
