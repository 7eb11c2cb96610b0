"""The updates that wait for the bot, and their delivery by long polling or webhook."""

import asyncio
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import count

import aiohttp

from sayso_bot.demo.standins.telegram.rules import ApiError, Breach, Json

_TAP_MEMORY = 150
_MESSAGE_MEMORY = 24 * 3600
_WEBHOOK_CONNECTIONS = 40  # Telegram's default for `max_connections`


@dataclass(frozen=True)
class Webhook:
    url: str
    secret: str


class Updates:
    def __init__(self, now: Callable[[], float], changed: Callable[[], None]) -> None:
        self.webhook: Webhook | None = None
        self.allowed: list[str] = []  # empty means all
        self.last_error: Json = {}  # of a delivery to the webhook; a later success does not clear it
        self._now = now
        self._changed = changed
        self._ids = count(700_000)
        self._waiting: dict[int, tuple[float, Json]] = {}  # each with the time at which it is forgotten
        self._poll: asyncio.Future[ApiError | None] | None = None
        self._arrival = asyncio.Event()

    def add(self, kind: str, content: Json) -> int:
        update_id = next(self._ids)
        if not self.allowed or kind in self.allowed:
            memory = _TAP_MEMORY if kind == "callback_query" else _MESSAGE_MEMORY
            self._waiting[update_id] = (self._now() + memory, {"update_id": update_id, kind: content})
            self._arrival.set()
            self.end_poll()
        return update_id

    def waiting(self) -> dict[int, Json]:
        """The updates that the bot has not confirmed, and that are still remembered."""
        self._waiting = {key: entry for key, entry in self._waiting.items() if entry[0] > self._now()}
        return {key: update for key, (_, update) in self._waiting.items()}

    @property
    def polled(self) -> bool:
        return self._poll is not None and not self._poll.done()

    @property
    def webhook_info(self) -> Json:
        url, waiting = self.webhook.url if self.webhook else "", len(self.waiting())
        return {"url": url, "has_custom_certificate": False, "pending_update_count": waiting} | self.last_error

    async def poll(self, offset: int, limit: int, timeout: float) -> list[Json]:
        if self.webhook:
            raise ApiError(409, "can't use getUpdates method while webhook is active; use deleteWebhook first")
        self._confirm([update_id for update_id in self._waiting if update_id < offset])
        if timeout and not self.waiting():
            self.end_poll(ApiError(409, "terminated by other getUpdates request; make sure that only one bot runs"))
            self._poll = asyncio.get_running_loop().create_future()
            self._changed()
            with suppress(TimeoutError):
                if error := await asyncio.wait_for(self._poll, min(timeout, 50)):
                    raise error
        return list(self.waiting().values())[: min(limit, 100)]

    def end_poll(self, error: ApiError | None = None) -> None:
        if self._poll and not self._poll.done():
            self._poll.set_result(error)

    def set_webhook(self, webhook: Webhook | None) -> None:
        if webhook:
            # Telegram insists on HTTPS. The stand-in insists on loopback instead, and so never calls another machine.
            if not re.match(r"http://(127\.0\.0\.1|localhost):\d+(/|$)", webhook.url):
                raise ApiError(400, "bad webhook: Failed to resolve host")
            if not re.fullmatch(r"[A-Za-z0-9_-]{0,256}", webhook.secret):
                raise Breach(400, "secret token contains unallowed characters")
            self.end_poll(ApiError(409, "terminated by setWebhook request"))
        self.webhook = webhook
        self._arrival.set()
        self._changed()

    async def deliver_to_webhook(self) -> None:
        """For ever. The pauses between retries double as Telegram's do, on a shorter scale."""
        pause, connector = 0.0, aiohttp.TCPConnector(limit=_WEBHOOK_CONNECTIONS)
        async with aiohttp.ClientSession(connector=connector, timeout=aiohttp.ClientTimeout(total=60)) as session:
            while True:
                self._arrival.clear()
                if not (webhook := self.webhook) or not (waiting := self.waiting()):
                    await self._arrival.wait()
                elif await self._deliver_all(session, webhook, waiting.values()):
                    pause = 0
                else:
                    await asyncio.sleep(pause)
                    pause = min(pause * 2 or 0.05, 2)

    async def _deliver_all(self, session: aiohttp.ClientSession, webhook: Webhook, updates: Iterable[Json]) -> bool:
        """Those of one chat in turn, and the chats side by side."""

        async def in_turn(queue: list[Json]) -> bool:
            return all([await self._deliver(session, webhook, update) for update in queue])

        queues = defaultdict(list)
        for update in updates:
            queues[_chat_of(update)].append(update)
        return all(await asyncio.gather(*map(in_turn, queues.values())))

    async def _deliver(self, session: aiohttp.ClientSession, webhook: Webhook, update: Json) -> bool:
        headers = {"X-Telegram-Bot-Api-Secret-Token": webhook.secret} if webhook.secret else {}
        with suppress(aiohttp.ClientError, TimeoutError):
            async with session.post(webhook.url, json=update, headers=headers, allow_redirects=False) as response:
                if response.status // 100 == 2:
                    self._confirm([update["update_id"]])
                    return True
        self.last_error = {"last_error_date": int(self._now()), "last_error_message": "Wrong response from the webhook"}
        self._changed()
        return False

    def _confirm(self, update_ids: list[int]) -> None:
        for update_id in update_ids:
            self._waiting.pop(update_id, None)
        self._changed()


def _chat_of(update: Json) -> object:
    message = update.get("callback_query", update).get("message", {})
    return message.get("chat", {}).get("id")
