"""Tells the log, the other replicas and `sayso doctor` how this replica's Socket Mode connections stand."""

import asyncio
import logging
from contextlib import suppress
from typing import NoReturn

from sayso_storage.channel_status import RENEW_SECONDS, ChannelStatus, Fault, Status
from sayso_storage.db.errors import DatabaseUnavailable

log = logging.getLogger(__name__)

_STOP_THE_OTHER = "stop the other program, or give it a Slack app of its own; restart the gate to count again"


class SocketReport:
    """No socket waits for a database that is away."""

    def __init__(self, status: ChannelStatus) -> None:
        self.connections = 0  # open, or about to be
        self._status = status
        self._fault: Fault | None = None
        self._writing = asyncio.Lock()

    async def publish(self) -> None:
        with suppress(DatabaseUnavailable):
            async with self._writing:
                await self._status.publish(Status(self.connections, self._fault))

    async def keep_published(self) -> NoReturn:
        while True:
            await asyncio.sleep(RENEW_SECONDS)
            await self.publish()

    async def withdraw(self) -> None:
        with suppress(DatabaseUnavailable):
            await self._status.withdraw()

    async def failed(self, cause: str, fix: str) -> None:
        self._note(Fault(f"no Socket Mode connection, so taps in Slack may be lost: {cause}", fix, deaf=True))
        await self.publish()

    async def greeted(self, counted: int, own: int) -> None:
        """Slack has `counted` the app's connections. It hands each tap to any one of them, whoever holds it."""
        self._fault = None
        with suppress(DatabaseUnavailable):
            ours = own + await self._status.connections_of_others()
            if counted > ours and self._fault is None:
                cause = (
                    f"Slack counted {counted} Socket Mode connections when the gate connected, and its replicas held "
                    f"{ours}, so another program may be taking taps"
                )
                self._note(Fault(cause, _STOP_THE_OTHER, deaf=False))
        await self.publish()

    def _note(self, fault: Fault) -> None:
        self._fault = fault
        log.warning("%s. To fix: %s", fault.cause, fault.mend)
