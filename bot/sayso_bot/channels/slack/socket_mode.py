"""Keeps a Socket Mode connection open, and hands its envelopes to Bolt.

This module stores nothing, and Slack never sends a tap again. So an envelope is acknowledged only after its handler has
returned. Without an acknowledgement, Slack shows the reviewer that the tap failed.

The SDK's own client closes a socket before it opens the next, and a tap in that gap is lost. Here the old socket is
read until Slack closes it, while its successor connects. A failed connection is tried again for ever, with growing
pauses, and `SocketReport` makes the fault known.
"""

import asyncio
import json
import random
import time
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

import aiohttp
from slack_bolt.async_app import AsyncApp
from slack_bolt.request.async_request import AsyncBoltRequest

from sayso_bot.channels.slack.api import FIXES, SlackApi, translated_failures
from sayso_bot.channels.slack.socket_report import SocketReport
from sayso_gate.engine.tasks import spawn
from sayso_gate.model.errors import TryAgain, Undeliverable

_PING_SECONDS = 10
_OVERLAP_SECONDS = 15  # Slack warns about ten seconds before it closes a socket
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 15.0
_FIRST_PAUSE_IF_REFUSED, _LONGEST_PAUSE_IF_REFUSED = 2.0, 60.0
_ROUTINE_REASONS = ("warning", "refresh_requested")
_CHECK_THE_APP = "check the network, Slack's status, and Socket Mode in the app's settings"
_STEADY_SECONDS = 5  # a socket that lasted this long is replaced without a pause

Socket = aiohttp.ClientWebSocketResponse


class _TurnedAway(Exception):
    """Slack does not want this socket, or the next. The text is its reason."""


class SocketMode:
    def __init__(self, api: SlackApi, app: AsyncApp, app_token: str, report: SocketReport) -> None:
        self._api = api
        self._app = app
        self._app_token = app_token
        self._report = report
        self._dropped = 0  # sockets that broke since the last one opened; Slack counts them until it notices
        self._tasks: set[asyncio.Task[object]] = set()
        self.first_url: str | None = None

    async def new_url(self) -> str:
        """An address that is good for one connection."""
        with translated_failures():
            return str((await self._api.client.apps_connections_open(app_token=self._app_token))["url"])

    async def listen(self) -> None:
        """Until it is cancelled. Slack then sends its taps to the other replicas."""
        url, self.first_url = self.first_url, None
        self._spawn(self._report.keep_published())
        try:
            await self._stay_connected(url)
        finally:
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)
            await self._report.withdraw()

    async def _stay_connected(self, url: str | None) -> None:
        backoff = _FIRST_PAUSE
        while True:
            pause, longest = backoff * random.uniform(0.5, 1), _LONGEST_PAUSE
            try:
                if await self._hold_one(url or await self.new_url()) > _STEADY_SECONDS:
                    pause = backoff = 0
            except _TurnedAway as refusal:
                await self._report.failed(f"Slack ended it with {refusal}", FIXES.get(str(refusal), _CHECK_THE_APP))
                backoff, longest = max(backoff, _FIRST_PAUSE_IF_REFUSED), _LONGEST_PAUSE_IF_REFUSED
                pause = backoff * random.uniform(0.5, 1)
            except (TryAgain, Undeliverable) as failure:
                await self._report.failed(str(failure), _CHECK_THE_APP)
                if isinstance(failure, TryAgain) and failure.after:
                    pause = failure.after
            url, backoff = None, min(max(2 * backoff, _FIRST_PAUSE), longest)
            await asyncio.sleep(pause)

    async def _hold_one(self, url: str) -> float:
        """Open a socket, and return its age as soon as it is known to be on its way out."""
        self._report.connections += 1
        own = self._report.connections + self._dropped
        try:
            await self._report.publish()  # first, so that no other replica takes this socket for a stranger's
            with translated_failures():
                socket = await self._api.session.ws_connect(url, heartbeat=_PING_SECONDS, proxy=self._api.client.proxy)
        except BaseException:
            self._report.connections -= 1
            raise
        self._dropped = 0
        opened, ending = time.monotonic(), asyncio.Queue[str | None]()
        self._spawn(self._read(socket, own, ending))
        reason = await ending.get()
        if reason and reason not in _ROUTINE_REASONS:
            raise _TurnedAway(reason[:50])
        return time.monotonic() - opened

    async def _read(self, socket: Socket, own: int, ending: asyncio.Queue[str | None]) -> None:
        """`own` is how many of the app's sockets this replica accounts for. `ending` gets Slack's reason, if any."""
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(None) as lifetime:
                    async for frame in socket:
                        envelope = frame.json() if frame.type is aiohttp.WSMsgType.TEXT else {}
                        if "envelope_id" in envelope:
                            self._spawn(self._dispatch(socket, envelope))
                        elif envelope.get("type") == "hello":
                            self._spawn(self._report.greeted(envelope.get("num_connections", 0), own))
                        elif envelope.get("type") == "disconnect":
                            ending.put_nowait(reason := envelope.get("reason"))
                            if reason and reason not in _ROUTINE_REASONS:
                                break
                            lifetime.reschedule(asyncio.get_running_loop().time() + _OVERLAP_SECONDS)
        finally:
            self._report.connections -= 1
            self._dropped += socket.close_code == aiohttp.WSCloseCode.ABNORMAL_CLOSURE
            ending.put_nowait(None)
            await socket.close()

    async def _dispatch(self, socket: Socket, envelope: dict[str, Any]) -> None:
        response = await self._app.async_dispatch(AsyncBoltRequest(mode="socket_mode", body=envelope["payload"]))
        if response.status != 200:
            return  # with no acknowledgement, Slack shows the user that the tap failed
        payload = {"payload": json.loads(response.body)} if response.body else {}
        with suppress(ConnectionError):
            await socket.send_json({"envelope_id": envelope["envelope_id"]} | payload)

    def _spawn(self, work: Coroutine[None, None, None]) -> None:
        task = spawn(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
