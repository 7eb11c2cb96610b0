"""Receives Telegram's updates by long polling, on the one replica that holds the lease.

Telegram keeps an update until a poll asks for later ones, so it holds the truth about what is still to be handled. The
offset moves past an update only once that update and all before it are committed.

After a failure or a crash, Telegram therefore sends the rest again, and a repeated tap does no harm. Telegram keeps a
tap only for a short time, so after a long outage `gaps` asks reviewers to tap again.
"""

import logging
from itertools import takewhile

from sayso_bot.channels.opening import ChannelServices
from sayso_bot.channels.telegram.api import Api, RawUpdate
from sayso_bot.channels.telegram.gaps import GapWatch
from sayso_bot.channels.telegram.inbound import Inbound
from sayso_bot.channels.telegram.ordering import handle_updates
from sayso_bot.channels.telegram.retry import Retry
from sayso_gate.model.errors import TryAgain
from sayso_storage.channel_status import Fault, Status

log = logging.getLogger(__name__)

_LONG_POLL = 25
_RIVAL = Fault(
    "another program polls with this bot's token, and takes some of its taps",
    "stop it, or give it a bot of its own",
    deaf=False,
)


class Polling:
    def __init__(self, api: Api, inbound: Inbound, services: ChannelServices) -> None:
        self._api = api
        self._inbound = inbound
        self._services = services
        self._offset: int | None = None
        self._committed: set[int] = set()  # of the last poll; those behind a failed update come again

    async def prepare(self) -> None:
        await self._api.me()

    async def listen(self) -> None:
        gaps, retry = GapWatch(self._services), Retry("poll Telegram")
        timeout = 0  # the first poll returns at once, so that a gap is made known without delay
        while True:
            async with retry.attempt():
                wait, timeout = timeout, 0
                await self._poll(wait)
                await gaps.listening()
                timeout = _LONG_POLL

    async def _poll(self, timeout: int) -> None:
        try:
            updates = await self._api.updates(self._offset, timeout)
        except TryAgain as failure:
            if "other getUpdates request" in str(failure):
                await self._services.status.publish(Status(connections=1, fault=_RIVAL))  # it lapses by itself
            if "webhook is active" not in str(failure):
                raise
            log.warning("removing the bot's webhook, since telegram.webhook_url is not set")
            await self._api.call(lambda bot: bot.delete_webhook())
            return
        # The offset has done its work. Kept, it could skip updates: after an idle week their ids start anew at random.
        self._offset = None
        self._committed &= {update["update_id"] for update in updates}
        try:
            await handle_updates(updates, self._receive)
        finally:
            for update in takewhile(lambda update: update["update_id"] in self._committed, updates):
                self._offset = update["update_id"] + 1

    async def _receive(self, update: RawUpdate) -> None:
        if update["update_id"] not in self._committed:
            await self._inbound.receive(update)
            self._committed.add(update["update_id"])
