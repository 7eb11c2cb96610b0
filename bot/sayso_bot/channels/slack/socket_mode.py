"""Keeps a Socket Mode connection open and hands its envelopes to Bolt.

The SDK's client closes a socket before it opens the next, and a tap in that gap is lost. Here the old socket is read
until Slack closes it, while its successor connects.
"""

import asyncio
import json
import logging
import random
import time
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

import aiohttp
from slack_bolt.async_app import AsyncApp
from slack_bolt.request.async_request import AsyncBoltRequest

from sayso_bot.channels.slack.api import SlackApi, translated_failures
from sayso_gate.engine.tasks import spawn
from sayso_gate.model.errors import TryAgain, Undeliverable

log = logging.getLogger(__name__)

_PING_SECONDS = 10
_OVERLAP_SECONDS = 15  # Slack warns about ten seconds before it closes a socket
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 15.0
_STEADY_SECONDS = 5  # a socket that lasted this long is replaced without a pause

Socket = aiohttp.ClientWebSocketResponse


class SocketMode:
    def __init__(self, api: SlackApi, app: AsyncApp, app_token: str) -> None:
        self._api = api
        self._app = app
        self._app_token = app_token
        self._tasks: set[asyncio.Task[object]] = set()
        self.first_url: str | None = None

    async def new_url(self) -> str:
        """An address that is good for one connection."""
        with translated_failures():
            return str((await self._api.client.apps_connections_open(app_token=self._app_token))["url"])

    async def listen(self) -> None:
        """Until it is cancelled. Slack then sends its taps to the other replicas."""
        url, self.first_url = self.first_url, None
        try:
            await self._stay_connected(url)
        finally:
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _stay_connected(self, url: str | None) -> None:
        backoff = _FIRST_PAUSE
        while True:
            pause = backoff * random.uniform(0.5, 1)
            backoff = min(2 * backoff, _LONGEST_PAUSE)
            try:
                socket = await self._connect(url or await self.new_url())
            except (TryAgain, Undeliverable) as failure:
                log.warning("No Socket Mode connection, so taps in Slack may be lost: %s", failure)
                if isinstance(failure, TryAgain) and failure.after:
                    pause = failure.after
            else:
                opened, ending = time.monotonic(), asyncio.Event()
                self._spawn(self._read(socket, ending))
                await ending.wait()
                if time.monotonic() - opened > _STEADY_SECONDS:
                    pause, backoff = 0, _FIRST_PAUSE
            url = None
            await asyncio.sleep(pause)

    async def _connect(self, url: str) -> Socket:
        with translated_failures():
            return await self._api.session.ws_connect(url, heartbeat=_PING_SECONDS, proxy=self._api.client.proxy)

    async def _read(self, socket: Socket, ending: asyncio.Event) -> None:
        """Sets `ending` as soon as the socket is known to be on its way out."""
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(None) as lifetime:
                    async for frame in socket:
                        envelope = frame.json() if frame.type is aiohttp.WSMsgType.TEXT else {}
                        if "envelope_id" in envelope:
                            self._spawn(self._dispatch(socket, envelope))
                        elif envelope.get("type") == "disconnect":
                            lifetime.reschedule(asyncio.get_running_loop().time() + _OVERLAP_SECONDS)
                            ending.set()
        finally:
            ending.set()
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
