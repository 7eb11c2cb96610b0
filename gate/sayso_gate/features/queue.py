"""What waits for a reviewer, most urgent first: by the next deadline, be that an escalation or the expiry."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from sayso_gate.engine.requests import Requests
from sayso_gate.engine.rights import Rights
from sayso_gate.model.batch import item_ids
from sayso_gate.model.request import Request, Status
from sayso_storage.db.database import Database
from sayso_storage.requests import queues as request_queues
from sayso_storage.requests import unknown_outcomes
from sayso_storage.requests.queues import Place, Queue

_LOOKS_AHEAD = (2, 50, 500)  # the first request is nearly always one that the reviewer can answer


class Filters(NamedTuple):
    """Each part that is given must hold."""

    risky: bool = False
    requester: str = ""
    tool: str = ""
    route: str = ""

    def admit(self, queue: Queue) -> bool:
        pairs = (self.requester, queue.requester), (self.tool, queue.tool), (self.route, queue.route)
        fits = all(wanted.casefold() == found.casefold() for wanted, found in pairs if wanted and found)
        return fits and (queue.risky or not self.risky)


class QueuePage(NamedTuple):
    requests: list[Request]  # in outline; of a batch, only the most urgent item
    next: Place | None  # where the next page starts
    fitting: int  # how many fit the filters
    queues: list[Queue]  # all that have reached the reviewer, whatever the filters


class ReviewQueue:
    def __init__(self, database: Database, rights: Rights, requests: Requests) -> None:
        self._database = database
        self._rights = rights
        self._requests = requests

    async def page(self, reviewer: str, filters: Filters, limit: int, after: Place | None = None) -> QueuePage:
        queues = await request_queues.reached(self._database, self._rights.config.first_stages(reviewer))
        admitted = [queue for queue in queues if filters.admit(queue)]
        places = await request_queues.most_urgent(self._database, admitted, limit + 1, after)
        return QueuePage(
            await self.still_waiting(reviewer, (place.id for place in places[:limit])),
            places[limit - 1] if len(places) > limit else None,
            sum(queue.waiting for queue in admitted),
            queues,
        )

    async def still_waiting(self, reviewer: str, ids: Iterable[str]) -> list[Request]:
        """Those of these requests that are pending and have reached the reviewer's stage."""
        found, stages = await self._requests.outlines(ids), self._rights.config.first_stages(reviewer)
        pending = (request for request in found if request.status is Status.PENDING and request.route in stages)
        return [request for request in pending if request.stage >= stages[request.route]]

    async def still_listed(self, reviewer: str, ids: Collection[str]) -> list[Request]:
        """As `still_waiting`, where the id of a batch gives one of its items."""
        found = await self.still_waiting(reviewer, (each for listed in ids for each in (listed, *item_ids(listed))))
        return list({request.batch or request.id: request for request in found}.values())

    async def waiting_with(self, reviewer: str, request: Request) -> list[Request]:
        """All that the place of this request in the queue stands for."""
        return (request.batch and await self.still_waiting(reviewer, item_ids(request.batch))) or [request]

    async def of_unknown_outcome(self, reviewer: str, limit: int) -> list[Request]:
        """The calls that wait for someone to record what happened, newest first."""
        ids = await unknown_outcomes.newest(self._database, self._rights.config.first_stages(reviewer), limit)
        return await self._requests.outlines(ids)

    async def first_answerable(self, reviewer: str, filters: Filters, after: Place | None) -> Request | None:
        """Passes over those that wait only for others, such as one that has this reviewer's vote already."""
        for limit in _LOOKS_AHEAD:
            page = await self.page(reviewer, filters, limit, after)
            for request in page.requests:
                items = await self.waiting_with(reviewer, request)
                if any(reviewer in self._rights.short(item).waiting_for for item in items):
                    return request
            if not (after := page.next):
                break
        return None
