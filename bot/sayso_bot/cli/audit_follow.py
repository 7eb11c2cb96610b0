"""`sayso audit export --after` and `--follow`: sealed events from a position on, across restarts of the database."""

import asyncio
import select
import sys
from collections.abc import AsyncGenerator
from contextlib import aclosing
from pathlib import Path

from sayso_bot.cli.terminal import Failure, say
from sayso_bot.server.process import open_services, services_on
from sayso_gate.engine.clock import Clock
from sayso_gate.features.audit.export import Filter
from sayso_gate.features.audit.feed import read_page
from sayso_gate.features.audit.sealer import POLL_SECONDS
from sayso_gate.model.errors import Conflict
from sayso_gate.model.json import Json
from sayso_gate.rules.config import Config
from sayso_storage.db.database import Database
from sayso_storage.db.errors import DatabaseUnavailable, StorageError
from sayso_storage.embedded import running_gates_url


class Follower:
    def __init__(self, config: Config, home: Path, wanted: Filter, after: int) -> None:
        self._config = config
        self._home = home
        self._wanted = wanted
        self._after = after
        self._last: tuple[object, ...] | None = None  # what tells the event at `_after` from any other
        self._trouble: str | None = None

    async def rows(self, *, follow: bool) -> AsyncGenerator[Json, None]:
        try:
            async with open_services(self._config, self._home, Clock()) as services:
                try:
                    async for row in self._up_to_head(services.database):
                        yield row
                except DatabaseUnavailable:
                    if not follow:
                        raise
            while follow:
                async with aclosing(self._while_connected()) as rows:
                    async for row in rows:
                        yield row
                await _pause()
        except Conflict as refusal:
            raise Failure(str(refusal)) from None

    async def _while_connected(self) -> AsyncGenerator[Json, None]:
        try:
            async with services_on(self._url(), self._config, self._home, Clock()) as services:
                await self._require_same_trail(services.database)
                self._tell(None)
                while True:
                    async for row in self._up_to_head(services.database):
                        yield row
                    await _pause()
        except StorageError as error:
            self._tell(str(error))

    def _url(self) -> str:
        """It starts no embedded server, since the gate could not start for as long as that one ran."""
        if self._config.database:
            return self._config.database.get_secret_value()
        if url := running_gates_url(self._home / "postgres"):
            return url
        raise DatabaseUnavailable("no gate is running")

    async def _up_to_head(self, database: Database) -> AsyncGenerator[Json, None]:
        while (page := await read_page(database, self._after)).items:
            self._after, self._last = page.next, _identity(page.items[-1])
            for row in filter(self._wanted.admits, page.items):
                yield row

    async def _require_same_trail(self, database: Database) -> None:
        """A restored trail may have grown past the position again, with other events."""
        if self._last:
            page = await read_page(database, self._after - 1, limit=1)
            if self._last not in map(_identity, page.items):
                raise Failure(
                    f"The trail no longer holds the event that was read at position {self._after}. "
                    "If its database was restored, read on from a position that the backup held."
                )

    def _tell(self, trouble: str | None) -> None:
        if trouble != self._trouble:
            say(f"Waiting at position {self._after}: {trouble}" if trouble else "Following again.")
        self._trouble = trouble


def _identity(row: Json) -> tuple[object, ...]:
    return row["id"], row["at"], row["kind"], row["request_id"]


async def _pause() -> None:
    """It also notices that the reader has gone, which on a quiet gate no write would show for hours."""
    await asyncio.sleep(POLL_SECONDS)
    output = select.poll()
    output.register(sys.stdout, select.POLLERR)
    if any(state & (select.POLLERR | select.POLLHUP) for _, state in output.poll(0)):
        raise BrokenPipeError
