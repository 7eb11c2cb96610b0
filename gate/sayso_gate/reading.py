"""Reading, listing and waiting, each within what the caller may see. Nothing here changes a request."""

import asyncio
from collections.abc import Collection

from sayso_gate.config import Caller, Config
from sayso_gate.core import Core, no_such_request
from sayso_gate.views import RequestView, requester_view
from sayso_storage import request_search
from sayso_storage.records import Request, Status


def view_for(core: Core, caller: Caller, request: Request) -> RequestView:
    return requester_view(request, core.config) if caller.role == "requester" else core.masked(request)


async def read(core: Core, caller: Caller, request_id: str) -> Request:
    request = await core.load(request_id)
    if caller.role == "requester":
        visible = request.requester == caller.name
    else:
        visible = request.route in first_stages(core.config, caller.name)
    if not visible:
        raise no_such_request()
    return request


async def wait(core: Core, caller: Caller, request_id: str, seconds: float) -> Request:
    """The request, as soon as it is not pending or the time is up."""
    # Watching starts before the read, so that an answer between the two is not missed.
    with core.waiters.watch(request_id, seconds) as wakeup:
        request = core.requests.recent(request_id)
        is_own = request and caller.role == "requester" and caller.name == request.requester
        if request and is_own and request.status is Status.PENDING and seconds and not core.waiters.closing:
            core.waiters.doubt(request_id)  # saves a read: if this copy is old, the next pulse ends the wait
        else:
            request = await read(core, caller, request_id)
            if request.status is not Status.PENDING or not seconds or core.waiters.closing:
                return request
        del request  # it may be megabytes, and the wait is long
        return await wakeup or await read(core, caller, request_id)


async def page(
    core: Core, caller: Caller, statuses: Collection[Status], limit: int, after: str | None = None
) -> tuple[list[Request], str | None]:
    """The newest requests, and where the next page starts. A reviewer gets those that have reached their stage."""
    ids, more = await request_search.newest(
        core.database,
        statuses=statuses,
        limit=limit,
        after=after,
        requester=caller.name if caller.role == "requester" else None,
        from_stage=first_stages(core.config, caller.name) if caller.role == "reviewer" else None,
    )
    found = await asyncio.gather(*map(core.requests.get, ids))
    return [request for request in found if request and request.status in statuses], ids[-1] if more else None


def first_stages(config: Config, reviewer: str) -> dict[str, int]:
    stages = {name: route.first_stage_of(reviewer) for name, route in config.all_routes.items()}
    return {name: stage for name, stage in stages.items() if stage is not None}
