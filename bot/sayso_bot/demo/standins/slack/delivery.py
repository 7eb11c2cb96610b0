"""The two ways in which Slack hands an interaction to an app. Neither sends it twice."""

import asyncio
import hmac
import json
import secrets
import time
from urllib.parse import urlencode

import aiohttp
from aiohttp import web

from sayso_bot.demo.standins.chat import StandInChat
from sayso_bot.demo.standins.slack.blocks import Json

SIGNING_SECRET = "stand-in-signing-secret"

_PATIENCE = 20  # Slack waits 3 s, but a busy test machine is not a fault of the bot
_MOST_SOCKETS = 10


class NotAcknowledged(Exception):
    """The person who tapped sees an error. Slack does not try again."""

    def __init__(self, status: int | None = None) -> None:
        super().__init__(f"the bot answered {status}" if status else "the bot did not answer")
        self.status = status


class Sockets:
    """Socket Mode."""

    def __init__(self, chat: StandInChat) -> None:
        self.open: list[web.WebSocketResponse] = []  # oldest first
        self.enabled = True  # Socket Mode's switch in the app's settings
        self.of_others = 0  # sockets that another program holds with the same app
        self._chat = chat
        self._tickets: set[str] = set()
        self._awaited: dict[web.WebSocketResponse, dict[str, asyncio.Future[Json]]] = {}
        self._sent = 0

    def new_url(self, server_url: str) -> str:
        ticket = secrets.token_hex(8)
        self._tickets.add(ticket)
        return f"{server_url.replace('http', 'ws', 1)}/socket/{ticket}"

    async def serve(self, request: web.Request) -> web.WebSocketResponse:
        if request.match_info["ticket"] not in self._tickets:
            raise web.HTTPForbidden
        self._tickets.remove(request.match_info["ticket"])
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        connections = len(self.open) + self.of_others + 1
        if not self.enabled or connections > _MOST_SOCKETS:
            await _disconnect(socket, "too_many_websockets" if self.enabled else "link_disabled")
            return socket
        await socket.send_json({"type": "hello", "num_connections": connections})
        awaited = self._awaited[socket] = {}
        self.open.append(socket)
        self._chat.changed()
        try:
            async for frame in socket:
                if frame.type is aiohttp.WSMsgType.TEXT:
                    ack = frame.json()
                    if (waiter := awaited.pop(ack["envelope_id"], None)) and not waiter.done():
                        waiter.set_result(ack.get("payload") or {})
        finally:
            self.open.remove(socket)
            for waiter in self._awaited.pop(socket).values():
                if not waiter.done():
                    waiter.set_exception(NotAcknowledged())
            self._chat.changed()
        return socket

    async def deliver(self, payload: Json) -> Json:
        """Send to each open socket in turn, and return what the acknowledgement carried."""
        while not self.open:
            await self._chat.until(lambda: self.open, _PATIENCE)
        socket = self.open[self._sent % len(self.open)]
        self._sent += 1
        envelope_id = secrets.token_hex(8)
        ack: asyncio.Future[Json] = asyncio.get_running_loop().create_future()
        self._awaited[socket][envelope_id] = ack
        kind = "slash_commands" if "command" in payload else "events_api" if "event" in payload else "interactive"
        envelope = {"type": kind, "envelope_id": envelope_id, "payload": payload}
        takes_answer = "command" in payload or payload["type"] == "view_submission"
        try:
            await socket.send_json(envelope | {"accepts_response_payload": takes_answer})
            return await asyncio.wait_for(ack, _PATIENCE)
        except (ConnectionError, TimeoutError):
            ack.cancel()
            raise NotAcknowledged from None

    async def announce_refresh(self) -> None:
        for socket in list(self.open):
            await socket.send_json({"type": "disconnect", "reason": "warning"})

    async def switch_off(self) -> None:
        self.enabled = False
        await asyncio.gather(*(_disconnect(socket, "link_disabled") for socket in self.open))

    async def close(self) -> None:
        await asyncio.gather(*(socket.close() for socket in self.open))


async def _disconnect(socket: web.WebSocketResponse, reason: str) -> None:
    await socket.send_json({"type": "disconnect", "reason": reason})
    await socket.close()


async def deliver_signed(url: str, payload: Json, *, secret: str = SIGNING_SECRET, age: int = 0) -> Json:
    """POST once the bot is listening, with a signature made `age` seconds ago."""
    body = urlencode(payload if "command" in payload else {"payload": json.dumps(payload)})
    timestamp = str(int(time.time()) - age)
    signature = hmac.digest(secret.encode(), f"v0:{timestamp}:{body}".encode(), "sha256").hex()
    headers = {
        "Content-Type": "application/x-www-form-urlencoded",
        "X-Slack-Request-Timestamp": timestamp,
        "X-Slack-Signature": f"v0={signature}",
    }
    try:
        async with asyncio.timeout(_PATIENCE), aiohttp.ClientSession() as session:
            while True:
                try:
                    response = await session.post(url, data=body, headers=headers)
                    break
                except aiohttp.ClientConnectorError:
                    await asyncio.sleep(0.05)
            answer = await response.read()
    except (aiohttp.ClientError, TimeoutError):
        raise NotAcknowledged from None
    if response.status != 200:
        raise NotAcknowledged(response.status)
    acknowledgement: Json = json.loads(answer or "{}")
    return acknowledgement
