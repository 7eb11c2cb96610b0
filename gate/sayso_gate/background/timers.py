"""Fires the timers that live in Postgres. Replicas may race: only one version of a request can land."""

import asyncio

from sayso_gate.core import Core
from sayso_storage import request_search

POLL_SECONDS = 1
TIMERS_AT_ONCE = 100


async def sweep(core: Core) -> None:
    """Fire what is due, or sleep until something is."""
    timers = await request_search.next_timers(core.database, TIMERS_AT_ONCE)
    now = core.clock.now()
    if due := [request_id for request_id, due_at in timers if due_at <= now]:
        # Every change starts by firing a timer that is due, so an empty one is enough.
        await asyncio.gather(*(core.apply(request_id, lambda context, request: None) for request_id in due))
    else:
        await core.clock.sleep(min([POLL_SECONDS, *((due_at - now).total_seconds() for _, due_at in timers[:1])]))
