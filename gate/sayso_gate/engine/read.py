"""Reading, listing and waiting, each within what the caller may see. Nothing here changes a request."""

from collections.abc import Collection, Iterable

from sayso_gate.engine.requests import Requests
from sayso_gate.engine.rights import Rights
from sayso_gate.engine.tasks import Work
from sayso_gate.engine.waiters import Waiters
from sayso_gate.model.errors import no_such_request
from sayso_gate.model.request import REQUEST_ID, Request, Status
from sayso_gate.model.view import RequestView, ShortRequest
from sayso_gate.rules.config import Caller
from sayso_gate.rules.views import minimal_view, requester_view
from sayso_storage.db.database import Database
from sayso_storage.requests import search as request_search
from sayso_storage.requests import unknown_outcomes


class Reader:
    def __init__(self, database: Database, rights: Rights, requests: Requests, waiters: Waiters) -> None:
        self._database = database
        self._rights = rights
        self._requests = requests
        self._waiters = waiters

    async def view_for(self, caller: Caller, request: Request) -> RequestView:
        if caller.role == "requester":
            return requester_view(request, self._rights.config)
        return await self._rights.masked(request)

    async def minimal_view_for(self, caller: Caller, request: Request) -> ShortRequest:
        if caller.role == "requester":
            return minimal_view(request, is_own=True)
        return minimal_view(request, is_own=False, hides_digest=await self._rights.hides_digest(request))

    async def read(self, caller: Caller, request_id: str) -> Request:
        request = await self._requests.load(request_id)
        if not self.visible(caller, [request]):
            raise no_such_request()
        return request

    def visible(self, caller: Caller, requests: Iterable[Request]) -> list[Request]:
        if caller.role == "requester":
            return [request for request in requests if request.requester == caller.name]
        routes = self._rights.config.stages_reviewed_by(caller)
        return [request for request in requests if request.route in routes]

    async def wait(self, caller: Caller, request_id: str, seconds: float, confirm: Work | None = None) -> Request:
        """The request, as soon as it is not pending or the time is up. `confirm` runs before each read of it."""
        if not REQUEST_ID.fullmatch(request_id):  # the poll sends all that are watched to the database
            raise no_such_request()
        # Watching starts before the read, so that an answer between the two is not missed.
        with self._waiters.watch(request_id, seconds) as wakeup:
            request = self._requests.store.recent(request_id)
            is_own = request and caller.role == "requester" and caller.name == request.requester
            if request and is_own and request.status is Status.PENDING and seconds and not self._waiters.closing:
                self._waiters.recheck(request_id)  # saves a read: if this copy is old, the next poll ends the wait
            else:
                request = await self._read_after(confirm, caller, request_id)
                if request.status is not Status.PENDING or not seconds or self._waiters.closing:
                    return request
            del request  # it may be megabytes, and the wait is long
            return await wakeup or await self._read_after(confirm, caller, request_id)

    async def _read_after(self, confirm: Work | None, caller: Caller, request_id: str) -> Request:
        if confirm:
            await confirm()
            self._rights.config.require(caller)
        return await self.read(caller, request_id)

    async def whole(self, outline: Request) -> Request | None:
        """One of a page, with the contents that were left out. None if it has moved on since."""
        if outline.action_digest:
            return outline
        found = await self._requests.get_each([outline.id])
        return next((each for each in found if (each.status, each.route) == (outline.status, outline.route)), None)

    async def page(
        self, caller: Caller, statuses: Collection[Status], limit: int, after: str | None = None
    ) -> tuple[list[Request], str | None]:
        """The newest requests in outline, and where the next page starts. A reviewer gets those at their stage."""
        ids, more = await request_search.newest(
            self._database,
            statuses=statuses,
            limit=limit,
            after=after,
            requester=caller.name if caller.role == "requester" else None,
            from_stage=None if caller.role == "requester" else self._rights.config.stages_reviewed_by(caller),
        )
        found = await self._requests.outlines(ids)
        return [request for request in found if request.status in statuses], ids[-1] if more else None

    async def page_of_unknown_outcomes(
        self, caller: Caller, statuses: Collection[Status], limit: int, after: str | None = None
    ) -> tuple[list[Request], str | None]:
        """As `page`, of the calls that wait for someone to record what happened."""
        requester = caller.name if caller.role == "requester" else None
        stages = self._rights.config.stages_reviewed_by(caller)
        ids = await unknown_outcomes.newest(self._database, stages, limit + 1, requester=requester, after=after)
        found = await self._requests.outlines(ids[:limit])
        return [request for request in found if request.status in statuses], ids[limit - 1] if ids[limit:] else None
