"""Passes messages between a client and a server, and holds each tool call in a task of its own."""

import asyncio
from collections.abc import Awaitable, Callable
from itertools import count

from sayso.mcp import messages
from sayso.mcp.approvals import Approvals
from sayso.mcp.messages import BadMessage, Id, ToolCall, as_id, encode, notification, object_in
from sayso.mcp.notes import with_note, with_room_for_notes
from sayso.mcp.rounds import Rounds, is_next_round
from sayso.records import Json
from sayso.ruling import Ruling
from sayso.submission import random_key

Send = Callable[[bytes], Awaitable[None]]

_SECONDS_BETWEEN_PROGRESS = 1.0
_PROGRESS_STEP = 1e-6  # Progress may only grow, and the server's own comes after ours.


class Relay:
    def __init__(self, approvals: Approvals, to_client: Send, to_server: Send) -> None:
        self._approvals = approvals
        self._to_client = to_client
        self._to_server = to_server
        self._rounds = Rounds()
        self._tasks: set[asyncio.Task[None]] = set()
        self._unanswered: dict[Id, asyncio.Task[None]] = {}
        # Calls go to the server under ids that the client cannot know, so no other answer can pass for theirs.
        self._id_prefix = f"sayso-{random_key()}-"
        self._numbers = count()
        self._server_ids: dict[Id, str] = {}
        self._answers: dict[str, asyncio.Future[Json]] = {}

    async def from_client(self, line: bytes) -> None:
        try:
            message = messages.read_from_client(line)
            if message.get("method") == messages.CALL:
                self._start(ToolCall.read(message))
            elif message.get("method") == messages.CANCELLED:
                await self._cancel(message)
            else:
                await self._to_server(encode(message))  # Never the line itself, which a server might read otherwise.
        except BadMessage as bad:
            await self._to_client(encode(bad.answer))

    async def from_server(self, line: bytes) -> None:
        message = messages.read_from_server(line)
        server_id = message.get("id")
        if isinstance(server_id, str) and server_id.startswith(self._id_prefix) and "method" not in message:
            if (answer := self._answers.pop(server_id, None)) and not answer.cancelled():
                answer.set_result(message)
        else:
            self._approvals.note_annotations(message)
            widened = with_room_for_notes(message)
            await self._to_client(line if widened == message else encode(widened))

    def drop_held_calls(self) -> None:
        for call_id in self._unanswered.keys() - self._server_ids.keys():
            self._unanswered.pop(call_id).cancel()

    async def finish(self) -> None:
        """Once the server is gone: let withdrawals and reports reach the gate."""
        self.drop_held_calls()
        for answer in self._answers.values():
            answer.cancel()
        await asyncio.gather(self._approvals.withdraw_leftovers(), *self._tasks, return_exceptions=True)

    def _start(self, call: ToolCall) -> None:
        if call.id in self._unanswered:
            raise BadMessage(messages.INVALID_REQUEST, "A call with this id is still under way.", call.id)
        task = self._unanswered[call.id] = asyncio.create_task(self._carry_out(call))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _cancel(self, message: Json) -> None:
        params = object_in(message, "params")
        call_id = as_id(params.get("requestId"))
        if call_id is None or call_id not in self._unanswered:
            await self._to_server(encode(message))
            return
        self._unanswered.pop(call_id).cancel()  # A cancelled wait withdraws its request.
        if server_id := self._server_ids.pop(call_id, None):
            self._answers.pop(server_id, None)
            await self._to_server(encode(message | {"params": params | {"requestId": server_id}}))

    async def _carry_out(self, call: ToolCall) -> None:
        ruling, next_round = self._rounds.resume(call) if is_next_round(call) else (await self._hold(call), {})
        if ruling.claim is None:
            await self._answer(call, call.refusal(ruling.message or ruling.status))
            return
        answer = await self._forward(call, ruling.claim.args, next_round)
        result = object_in(answer, "result")
        if result.get("resultType") == "input_required":
            await self._answer(call, answer | {"result": self._rounds.pause(call, ruling, result)})
            return
        await self._answer(call, with_note(answer, ruling.message) if ruling.message else answer)
        if result.get("resultType") != "task" and "task" not in result:  # A task has only begun.
            await self._approvals.report(ruling.claim, ok="result" in answer and not result.get("isError"))

    async def _hold(self, call: ToolCall) -> Ruling:
        is_pending = asyncio.Event()
        progress = asyncio.create_task(self._show_progress(call, is_pending))
        try:
            return await self._approvals.rule_on(call, lambda _: is_pending.set())
        finally:
            progress.cancel()

    async def _show_progress(self, call: ToolCall, is_pending: asyncio.Event) -> None:
        token = object_in(call.params, "_meta").get("progressToken")
        if token is None:
            return
        await is_pending.wait()
        for step in count(1):
            progress = {"progressToken": token, "progress": step * _PROGRESS_STEP, "message": "Waiting for approval"}
            await self._to_client(encode(notification("notifications/progress", **progress)))
            await asyncio.sleep(_SECONDS_BETWEEN_PROGRESS)

    async def _forward(self, call: ToolCall, approved_args: Json, next_round: Json) -> Json:
        server_id = self._server_ids[call.id] = f"{self._id_prefix}{next(self._numbers)}"
        answer = self._answers[server_id] = asyncio.Future[Json]()
        await self._to_server(encode(call.for_server(server_id, approved_args, next_round)))
        return await answer

    async def _answer(self, call: ToolCall, answer: Json) -> None:
        self._unanswered.pop(call.id, None)
        self._server_ids.pop(call.id, None)
        await self._to_client(encode(answer | {"id": call.id}))
