"""Reads a `tools/call`, and notes whether its result has reached the host. Until it has, a repeat runs nothing."""

import asyncio

from aiohttp import web
from msgspec.structs import asdict

from sayso.mcp.messages import INVALID_PARAMS, BadMessage, ToolCall
from sayso.traceparent import TRACEPARENT
from sayso_gate.api.body import as_model
from sayso_gate.api.endpoint import ApiCall, json_response
from sayso_gate.api.mcp import results
from sayso_gate.api.mcp.ask_human import HeldQuestion
from sayso_gate.api.mcp.held_call import WAITER, HeldCall
from sayso_gate.api.mcp.protocol import Message, RpcError
from sayso_gate.api.mcp.tools import is_operators
from sayso_gate.api.models import LONGEST_WAIT_SECONDS, NewRequest, WaitQuery
from sayso_gate.api.questions import NewQuestion, Wording
from sayso_gate.engine.tasks import spawn
from sayso_gate.model.errors import Busy, Conflict, Invalid, TooMany
from sayso_gate.model.json import Json
from sayso_gate.model.question import ASK_HUMAN
from sayso_gate.model.request import Contents
from sayso_gate.rules.transitions.create import Asked
from sayso_gate.services import Services

HOLD_SECONDS = 20  # hosts give up after 30 to 60


class ToolCalls:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._held: dict[str, set[HeldCall]] = {}  # by the name that a cancellation would give
        self._deliveries: set[asyncio.Task[object]] = set()
        services.requests.listener.subscribe(self._cancel_here)

    async def serve(self, call: ApiCall, message: Message) -> web.Response:
        tool_call = self._read(message)
        if self._deliveries:  # or a call that follows an equal one's result at once would be given that result again
            await asyncio.wait(self._deliveries)
        try:
            held = self._held_call(call, _asked(call, message, tool_call))
            result = await self._hold(held, self._name_of(call.caller.name, tool_call.id))
        except (Invalid, TooMany) as refusal:
            return json_response(message.answer(results.error(f"This call was not run. {refusal}")))
        except (Busy, Conflict) as refusal:
            return json_response(message.answer(results.error(str(refusal))))
        response = json_response(message.answer(result))
        if held.result_of and not held.cancelled:
            await self._deliver(call.http, response, held.result_of)
        return response

    def cancel(self, requester: str, message_id: object) -> None:
        """Hosts that share a key may use the same id. One that is hit by mistake is only told to repeat its call."""
        name = self._name_of(requester, message_id)
        self._cancel_here(name)
        self._services.requests.listener.announce(name)

    def _cancel_here(self, name: str) -> None:
        for held in self._held.get(name, ()):
            held.cancel()

    def _name_of(self, requester: str, message_id: object) -> str:
        return self._services.keys.lookup_hash("held call", requester, message_id)[:8].hex()

    def _held_call(self, call: ApiCall, asked: Asked) -> HeldCall:
        action, hold = asked.contents.action, _hold_of(call.http)
        if action.tool != ASK_HUMAN or is_operators(self._services.rights.config, ASK_HUMAN):
            return HeldCall(self._services, asked, hold)
        question = NewQuestion(**asdict(as_model(action.args, Wording)), workflow=asked.workflow)
        return HeldQuestion(self._services, question.asked_by(call.caller, WAITER, asked.traceparent), hold)

    async def _hold(self, held: HeldCall, name: str) -> Json:
        namesakes = self._held.setdefault(name, set())
        namesakes.add(held)
        try:
            return await held.answer()
        finally:
            namesakes.remove(held)
            if not namesakes:
                del self._held[name]

    def _read(self, message: Message) -> ToolCall:
        try:
            tool_call = ToolCall.read({"id": message.id, "params": message.params})
        except BadMessage as bad:
            raise RpcError(INVALID_PARAMS, bad.text, status=200) from None
        if tool_call.tool != ASK_HUMAN and not is_operators(self._services.rights.config, tool_call.tool):
            raise RpcError(INVALID_PARAMS, "The gate serves no such tool. List the tools again.", status=200)
        return tool_call

    async def _deliver(self, http: web.Request, response: web.Response, request_id: str) -> None:
        """It is written first and noted after, so a crash in between repeats a result, never a call."""
        try:
            await response.prepare(http)
            await response.write_eof()
        except ConnectionError:
            return
        noting = spawn(self._services.equal_calls.delivered(request_id))
        self._deliveries.add(noting)
        noting.add_done_callback(self._deliveries.discard)
        await asyncio.wait([noting])  # it goes on if the host hangs up, now that it has its result


def _asked(call: ApiCall, message: Message, tool_call: ToolCall) -> Asked:
    headers, meta = call.http.headers, message.meta
    person = headers.get("Sayso-On-Behalf-Of") or None
    if person and meta.get("sayso/on_behalf_of", person) != person:
        raise Invalid("invalid", "The person in _meta differs from the one in the header Sayso-On-Behalf-Of.")
    fields = {
        "action": {"tool": tool_call.tool, "args": tool_call.args},
        "workflow": meta.get("sayso/workflow") or headers.get("Sayso-Workflow") or None,
        "on_behalf_of": person or meta.get("sayso/on_behalf_of") or None,
    }
    if not all(headers.get(name, "").isprintable() for name in ("Sayso-Workflow", "Sayso-On-Behalf-Of")):
        raise Invalid("invalid", "Sayso-Workflow and Sayso-On-Behalf-Of must be printable text in UTF-8.")
    body = as_model(fields, NewRequest)
    return Asked(
        caller=call.caller,
        contents=Contents(action=body.action),
        workflow=body.workflow,
        on_behalf_of=body.on_behalf_of,
        waiter=WAITER,
        traceparent=call.services.tracing.parent_among(meta.get(TRACEPARENT), headers.get(TRACEPARENT)),
    )


def _hold_of(http: web.Request) -> float:
    query = as_model({"wait": http.query.get("wait") or HOLD_SECONDS}, WaitQuery, strict=False)
    return min(query.wait, LONGEST_WAIT_SECONDS)
