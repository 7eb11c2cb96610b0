"""A second tap on a button that removes something finds it gone. It gets the first tap's answer, and not an error."""

from collections.abc import Awaitable, Callable
from datetime import datetime
from functools import wraps
from typing import TypeAlias

from aiohttp import web

from sayso_bot.inbox.addresses import MOMENT
from sayso_bot.inbox.page import Visit, see_other
from sayso_gate.model.errors import NotFound

_Handler: TypeAlias = Callable[[Visit], Awaitable[web.Response]]


def repeatable(handler: _Handler) -> _Handler:
    """For a handler that redirects. It always runs, so a tap that has something to remove is never passed over."""
    recent: dict[frozenset[tuple[str, str]], tuple[datetime, web.Response]] = {}

    @wraps(handler)
    async def serve(visit: Visit) -> web.Response:
        form, now = frozenset(visit.form.items()), visit.services.clock.now()  # its token names the sign-in
        for old in [key for key, (at, _) in recent.items() if now - at > MOMENT]:
            del recent[old]
        try:
            response = await handler(visit)
        except NotFound:
            if form not in recent:
                raise
            return _copy(recent[form][1])
        recent[form] = now, _copy(response)
        return response

    return serve


def _copy(redirect: web.Response) -> web.Response:
    response = see_other(redirect.headers["Location"])
    response.cookies.update(redirect.cookies)
    return response
