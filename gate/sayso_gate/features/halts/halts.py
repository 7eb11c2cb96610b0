"""Halt and resume, for every channel.

A halt is one commit, after which `commit_changes` refuses all that it forbids. Ending the requests that it has struck,
and so closing their cards, comes afterwards: whoever halted starts on it, and any replica finishes it.
"""

import asyncio
import logging
from collections.abc import Collection
from contextlib import suppress
from functools import partial

from sayso_gate.engine.clock import Clock
from sayso_gate.engine.requests import Requests
from sayso_gate.engine.rights import Rights
from sayso_gate.features.halts.file import HaltFile, later_than
from sayso_gate.model.change import Event
from sayso_gate.model.errors import Busy, Conflict, Forbidden, Invalid
from sayso_gate.model.halt import HALTED, RESUMED, Halt, Standing
from sayso_gate.rules.transitions.halt import cut_off
from sayso_storage import halts as stored
from sayso_storage.db.database import Database
from sayso_storage.db.errors import DatabaseUnavailable

POLL_SECONDS = 1
CLOSING_SECONDS = 2  # that the answer to a halt waits for its requests to end; Slack allows three
LONGEST_REASON = 500
REQUESTS_AT_ONCE = 50

log = logging.getLogger(__name__)


class Halts:
    """In `halt` and `resume`, no `requester` stands for all of them, and no `reviewer` for the operator."""

    def __init__(self, database: Database, rights: Rights, requests: Requests, clock: Clock) -> None:
        self._database = database
        self._rights = rights
        self._requests = requests
        self._clock = clock
        self.file: HaltFile | None = None  # set by a process that has a home folder

    async def in_effect(self) -> list[Halt]:
        return [halt for row in await stored.rows(self._database) for halt in row.halts(self._database.data_key)]

    async def halt(self, requester: str | None, reason: str | None, *, reviewer: str | None, channel: str) -> Standing:
        """Each person's halt stands by itself, so nobody lifts a colleague's by halting and resuming."""
        requester, reason = _named(requester, self._rights.config.requesters), " ".join((reason or "").split())
        if len(reason) > LONGEST_REASON:
            raise Invalid("too_long", f"Nothing was halted: a reason may have {LONGEST_REASON} characters at most.")
        halt = Halt(requester, reviewer, self._rights.masker.remark(reason) or None, self._clock.now())
        async with stored.locked(self._database, halt.at) as locked:
            others = [each for each in await locked.in_effect() if each.requester == requester and each.by != reviewer]
            await locked.put(requester, [*others, halt])
            await locked.strike(requester)
            await locked.record(_event(HALTED, requester, reviewer=reviewer, comment=halt.reason, channel=channel))
            standing = Standing(await locked.in_effect())
        log.warning("%s halted", halt.subject)
        with suppress(TimeoutError, Busy, DatabaseUnavailable):  # the halt stands, and `watch` does the rest
            await self.keep()
            async with asyncio.timeout(CLOSING_SECONDS):
                await self._close_struck()
        return standing

    async def resume(self, requester: str | None, *, reviewer: str | None, channel: str) -> Standing:
        """Lift the halts on a requester that this person may lift or, with no requester, all that they may."""
        async with stored.locked(self._database, self._clock.now()) as locked:
            halts = await locked.in_effect()
            halted = {halt.requester for halt in halts if halt.requester}  # it may have left the configuration
            requester = _named(requester, {*self._rights.config.requesters, *halted})
            lifted = _liftable(halts, requester, reviewer)
            left = [halt for halt in halts if halt not in lifted]
            for name in dict.fromkeys(halt.requester for halt in lifted):
                await locked.put(name, [halt for halt in left if halt.requester == name])
                await locked.record(_event(RESUMED, name, reviewer=reviewer, channel=channel))
        with suppress(DatabaseUnavailable):
            await self.keep()
        return Standing(left, lifted)

    async def watch(self) -> None:
        async with self._clock.then_sleep(POLL_SECONDS):
            await self.keep()
            await self._close_struck()

    async def keep(self) -> None:
        """Put back the halts that the database has lost, and copy to the file what it lacks."""
        if self.file is None:
            return
        kept, rows = self.file.read(), await stored.rows(self._database)
        if lost := [row for row in later_than(kept, rows) if row.in_effect]:
            async with stored.locked(self._database, self._clock.now()) as locked:
                for row in lost:
                    if await locked.put_if_later(row):
                        await locked.strike(row.requester)
                        await locked.record(_event(HALTED, row.requester or None, channel="recovery"))
        if later_than(rows, kept):
            try:
                await asyncio.to_thread(self.file.add, rows)
            except OSError as error:
                log.error("Cannot write %s, so a rewind could lift a halt: %s.", self.file.path, error.strerror)

    async def _close_struck(self) -> None:
        for requester, count in await stored.unclosed(self._database):
            ids = await stored.struck(self._database, requester)
            for start in range(0, len(ids), REQUESTS_AT_ONCE):
                await self._requests.apply_each(ids[start : start + REQUESTS_AT_ONCE], partial(cut_off, cause=HALTED))
            await stored.note_closed(self._database, requester, count)


def _named(typed: str | None, known: Collection[str]) -> str | None:
    """A mistyped name must not pass for a halt that worked."""
    if typed is None or typed in known:
        return typed
    alike = [name for name in known if name.casefold() == typed.strip().casefold()]
    if len(alike) != 1:
        names = ", ".join(sorted(known))
        raise Invalid("unknown_requester", f"Nothing changed: no requester has that name. There are: {names}.")
    return alike[0]


def _liftable(halts: list[Halt], requester: str | None, reviewer: str | None) -> list[Halt]:
    """Raises if the requester would stay halted with nothing lifted."""
    binding = [halt for halt in halts if requester is None or halt.requester in (requester, None)]
    theirs = [halt for halt in binding if halt.may_be_lifted_by(reviewer)]
    lifted = [halt for halt in theirs if requester in (None, halt.requester)]
    if lifted or not binding:
        return lifted
    if theirs:
        raise Conflict("all_halted", "Nothing changed: all requesters are halted, and can only be resumed together.")
    who = " or ".join([*dict.fromkeys(halt.by for halt in binding if halt.by), "the operator"])
    raise Forbidden("not_your_halt", f"Nothing changed: only {who} can resume.")


def _event(kind: str, requester: str | None, **facts: str | None) -> Event:
    scope = {"requester": requester} if requester else {"all": True}
    return Event(kind, None, scope | {name: fact for name, fact in facts.items() if fact})
