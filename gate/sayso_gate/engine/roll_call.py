"""Asks the replicas through Postgres whether they are alive, or to reload. It needs neither a key nor their ports.

A replica that stays silent for `ANSWER_SECONDS` counts as gone and is struck off the list. If it was only slow, it puts
itself back. A call that it had in flight may by then be recorded as of unknown outcome, but is never sent again.
"""

import asyncio
import secrets
from collections.abc import Awaitable, Callable
from contextlib import suppress

import msgspec

from sayso_gate.model.json import to_json
from sayso_storage import epochs
from sayso_storage.db.database import Database
from sayso_storage.db.errors import DatabaseUnavailable
from sayso_storage.epochs import Reply

ANSWER_SECONDS = 4  # a replica looks for calls twice a second
_LOOK_SECONDS = 0.05


class Reload(msgspec.Struct, frozen=True):
    """Asks each replica to put its file in force, if that has these rights."""

    fingerprint: bytes
    even_if_outdated: bool
    since: int  # the epoch in force when it was asked for, since a slow replica may hear of it after a later reload


class Answer(msgspec.Struct, frozen=True, kw_only=True):
    """How a replica stands, and what it made of a reload."""

    serving: bool = True
    refusal: str | None = None  # why it left everything as it was
    changes: list[str] = []
    needs_restart: list[str] = []


class RollCall:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.replica = secrets.token_hex(8)
        self._asked: dict[str, asyncio.Task[list[Reply]]] = {}

    async def attend(self, address: str, answer: Callable[[Reload | None], Awaitable[Answer]]) -> None:
        """Be listed as a replica, and answer the calls that wait."""
        for call, text in await epochs.attend(self._database, self.replica, address):
            reload = msgspec.json.decode(text, type=Reload) if text else None
            await epochs.answer(self._database, call, self.replica, to_json(await answer(reload)))

    async def leave(self) -> None:
        with suppress(DatabaseUnavailable):
            await epochs.leave(self._database, self.replica)

    async def others_live(self) -> bool:
        """An outdated replica does not count, or a rolling return to earlier rights would stop them all."""
        replies = await self._call(None, lambda replies: all(reply.answer for reply in replies))
        return any(msgspec.json.decode(text, type=Answer).serving for _, text in replies if text)

    async def is_present(self, replica: str) -> bool:
        """Whether another replica is alive. All who ask within a second of its answer share one roll call."""
        if replica not in self._asked:
            self._asked[replica] = asked = asyncio.create_task(
                self._call(None, lambda replies: not _silent(replies), only=replica)
            )
            asked.add_done_callback(lambda _: asked.get_loop().call_later(1, self._asked.pop, replica))
        return any(reply.answer for reply in await asyncio.shield(self._asked[replica]))

    async def reload(self, reload: Reload) -> list[tuple[str, Answer | None]]:
        """Each replica's address, with its answer if it gave one."""
        replies = await self._call(to_json(reload), lambda replies: not _silent(replies))
        answers = [(address, msgspec.json.decode(text, type=Answer)) for address, text in replies if text]
        return [*answers, *((address, None) for address in sorted(_silent(replies)))]

    async def _call(
        self, reload: str | None, is_over: Callable[[list[Reply]], bool], only: str | None = None
    ) -> list[Reply]:
        call = secrets.token_hex(8)
        await epochs.begin_call(self._database, call, reload, but=self.replica, only=only)
        try:
            for _ in range(int(ANSWER_SECONDS / _LOOK_SECONDS)):
                if is_over(await epochs.replies(self._database, call)):
                    break
                await asyncio.sleep(_LOOK_SECONDS)
        finally:
            replies = await epochs.end_call(self._database, call)
        return replies


def _silent(replies: list[Reply]) -> set[str]:
    """A gate that was killed leaves its row behind. If its successor has answered, that address is not silent."""
    return {reply.address for reply in replies} - {reply.address for reply in replies if reply.answer}
