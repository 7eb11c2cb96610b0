"""What all routes share: who is calling, in which order a call is refused, and how it is answered."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Literal

import msgspec
from aiohttp import web

from sayso_gate import reading
from sayso_gate.api.body import as_model, read_json
from sayso_gate.api.limits import KEYED_ROOM, Share
from sayso_gate.config import Caller
from sayso_gate.core import Core
from sayso_gate.errors import Forbidden, Invalid, Malformed, Unauthenticated
from sayso_gate.lifecycle import Move, require
from sayso_gate.steps.decide import require_entitled
from sayso_gate.views import RequestView
from sayso_storage.records import Request


@dataclass(slots=True)
class Call:
    core: Core
    caller: Caller
    http: web.Request
    sent: Any = None  # the body as it came, with no defaults added
    status: int = 200

    @property
    def id(self) -> str:
        return self.http.match_info["id"]

    def view(self, request: Request) -> RequestView:
        return reading.view_for(self.core, self.caller, request)


@dataclass(frozen=True)
class Endpoint:
    """A route. Its handler takes the call and then, if there is one, `takes`: a GET's query or a POST's body."""

    method: Literal["GET", "POST"]
    path: str
    handler: Callable[..., Awaitable[object]]
    takes: type | None = None
    role: Literal["requester", "reviewer"] | None = None
    move: Move | None = None  # what the request must be able to do, whatever the body says
    creates: bool = False  # it answers 201, or 200 to a repeated Idempotency-Key
    looks_up: bool = False  # its body names something that may not exist

    async def serve(self, core: Core, http: web.Request) -> web.Response:
        call = Call(core, _authenticate(core, http), http)
        if self.role not in (None, call.caller.role):
            await _require_visible(call)
            refusal = Forbidden("wrong_role", f"This needs a {self.role}'s key, and yours is a {call.caller.role}'s.")
            if self.role == "reviewer":
                await core.audit_refusal(http.match_info.get("id"), refusal, requester=call.caller.name, channel="api")
            raise refusal
        if self.method == "GET":  # it may wait for long, so it holds nothing that it can do without
            answer = await self.handler(call, *await self._read(call))
        else:
            with Share(http.app[KEYED_ROOM]) as share:
                answer = await self.handler(call, *await self._read(call, share))
        return json_response(answer, call.status)

    async def _raise_earlier_refusal(self, call: Call) -> None:
        """404, 403 and 409 come before 422. With a valid body, the transition itself checks them."""
        if self.role != "reviewer":
            await _require_visible(call)
        if self.move:
            request = await call.core.load(call.id)
            if self.role == "reviewer":
                require_entitled(call.core.context(), request, call.caller.name)
            require(request, self.move)

    async def _read(self, call: Call, share: Share | None = None) -> tuple[object, ...]:
        """The body, within `share`, or without one the query."""
        if self.takes is None:
            return ()
        try:
            if share is None:
                query = {name: value for name, value in call.http.query.items() if value}
                return (as_model(query, self.takes, strict=False),)
            call.sent = await read_json(call.http, share)
            return (as_model(call.sent, self.takes),)
        except Malformed:
            await _require_visible(call)
            raise
        except Invalid:
            await self._raise_earlier_refusal(call)
            raise


def json_response(value: object, status: int = 200, content_type: str = "application/json") -> web.Response:
    """Never to be cached: an answer may hold an action, a receipt or a credential."""
    headers = {"Content-Type": content_type, "Cache-Control": "no-store"}
    return web.Response(body=msgspec.json.encode(value), status=status, headers=headers)


def _authenticate(core: Core, http: web.Request) -> Caller:
    scheme, _, key = http.headers.get("Authorization", "").partition(" ")
    caller = core.config.caller(key.strip()) if scheme.lower() == "bearer" else None
    if caller is None:
        raise Unauthenticated("bad_key", "The key is missing or unknown. Send it as `Authorization: Bearer KEY`.")
    return caller


async def _require_visible(call: Call) -> None:
    """404 comes first, so that no other refusal gives away that a request exists."""
    if "id" in call.http.match_info:
        await reading.read(call.core, call.caller, call.id)
