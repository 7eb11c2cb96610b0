"""One `tools/call`: submitted, held for a while, and made by the gate if it is approved in that time."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from sayso_gate.api.mcp import results
from sayso_gate.features.calls.execution import RESULT_GONE
from sayso_gate.model.errors import Busy, Conflict, Refusal
from sayso_gate.model.execution import CallState
from sayso_gate.model.json import Json
from sayso_gate.model.request import Request, Status
from sayso_gate.rules.transitions.create import Asked
from sayso_gate.services import Services

WAITER = "mcp"  # all equal calls are one waiter, since nothing tells a repeat from another caller
SECONDS_TO_REPEAT = 600  # for a model that was told to
SECONDS_TO_RECONNECT = 60  # for a host that gave up during the hold
_SECONDS_TO_SEND = 0.5  # beyond the hold, so that even the shortest one lets an approved call start


class HeldCall:
    def __init__(self, services: Services, asked: Asked, hold: float) -> None:
        self._services = services
        self._asked = asked
        self._hold = hold
        self._ends_at = asyncio.get_running_loop().time() + hold
        self._timeout: asyncio.Timeout | None = None
        self.cancelled = False
        self.result_of: str | None = None  # the request whose result is the answer, or would be if it were still kept

    def cancel(self) -> None:
        """The host will discard the answer. The call itself goes on, for a repeat to take up."""
        self.cancelled = True
        if self._timeout and not self._timeout.expired():
            self._timeout.reschedule(0)

    async def answer(self) -> Json:
        request, result = await self._attempt()
        if request.status is Status.STALE:  # a model cannot revise, so ask afresh for it
            request, result = await self._attempt()
        if request.status is Status.PENDING and not self.cancelled:
            await self._lease(request, SECONDS_TO_REPEAT)
        return result

    async def _attempt(self) -> tuple[Request, Json]:
        # A host that hangs up halfway must not leave a card that has no lease.
        request = await asyncio.shield(self._submit())
        refusal: Refusal | None = None
        try:
            async with self._holding():
                request = await self._decided(request)
                if not self.cancelled and (request.status is Status.APPROVED or request.execution):
                    return request, await self._execute(request)
        except (Conflict, Busy) as error:
            refusal = error
        if request.status is Status.APPROVED or request.execution:
            request = await self._services.reader.read(self._asked.caller, request.id)
        may_have_run = request.execution and request.execution.state is not CallState.NOT_SENT
        note = results.reviewers_note(request, self._asked.contents.action.args) if may_have_run else None
        if refusal and refusal.code == RESULT_GONE:
            self.result_of = request.id
            return request, results.noted(results.gone(request, refusal), note, results.REJOINED)
        return request, results.noted(results.unanswered(request, refusal), note)

    @asynccontextmanager
    async def _holding(self) -> AsyncIterator[None]:
        """Leaves its block quietly when the time is up, or the host cancels."""
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(self._time_left() + _SECONDS_TO_SEND) as self._timeout:
                    yield
        finally:
            self._timeout = None

    async def _submit(self) -> Request:
        request, _ = await self._services.equal_calls.submit(self._asked)
        if request.status is Status.PENDING:
            await self._lease(request, self._hold + SECONDS_TO_RECONNECT)
        return request

    async def _decided(self, request: Request) -> Request:
        if request.status is not Status.PENDING or self.cancelled:
            return request
        request = await self._services.reader.wait(self._asked.caller, request.id, self._time_left())
        self._services.rights.config.require(self._asked.caller)
        return request

    async def _execute(self, request: Request) -> Json:
        executed = await self._services.calls.execute(self._asked.caller, request.id)
        action, self.result_of = self._asked.contents.action, request.id
        # The earlier copy may still have the contents, which are dropped when a request is over.
        ran = request if request.revision == executed.request.revision else executed.request
        by_mcp_server = self._services.rights.config.upstream_of(action.tool) is not None
        return results.noted(
            results.answered(executed.result, by_mcp_server=by_mcp_server),
            results.reviewers_note(ran, action.args),
            results.REJOINED if request.execution else None,
        )

    async def _lease(self, request: Request, seconds: float) -> None:
        await self._services.waiter_leases.renew(self._asked.caller, request.id, WAITER, seconds)

    def _time_left(self) -> float:
        return max(self._ends_at - asyncio.get_running_loop().time(), 0)
