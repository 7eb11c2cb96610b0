"""Takes a reviewer's rights away when their chat account is deactivated.

The chat platform holds the truth about an account. One replica asks it each minute, and all replicas read what that one
stores. The deactivation is one commit, after which no decision or claim that rests on the reviewer can land. Their
votes, approvals and learned records are cleared afterwards, and always before they get their rights back.

If the platform gives no clear answer, nothing changes. Clearing that was cut short goes on in the next round.
"""

import logging
from collections.abc import Mapping
from datetime import datetime, timedelta
from functools import partial
from typing import Protocol, runtime_checkable

from sayso_gate.engine.clock import Clock
from sayso_gate.engine.leases import Leases
from sayso_gate.engine.requests import Requests
from sayso_gate.engine.rights import Rights
from sayso_gate.features.cards.channel import Channel
from sayso_gate.model.change import Event
from sayso_gate.model.errors import TryAgain, Undeliverable
from sayso_gate.rules.transitions.leavers import strike_vote
from sayso_storage.chats import ChannelMemory
from sayso_storage.db.database import Database
from sayso_storage.people import leavers

CHECK_EVERY = timedelta(minutes=1)
POLL_SECONDS = 5
REQUESTS_AT_ONCE = 100
_CHECKED_AT = "checked_at"

log = logging.getLogger(__name__)


@runtime_checkable
class Accounts(Protocol):
    """A channel whose platform can deactivate a user."""

    async def is_active(self, user: str) -> bool:
        """Raises `Undeliverable` or `TryAgain` unless the platform has said one or the other."""


class LeaverWatch:
    def __init__(
        self,
        database: Database,
        rights: Rights,
        requests: Requests,
        leases: Leases,
        clock: Clock,
        channels: Mapping[str, Channel],
    ) -> None:
        self._database = database
        self._rights = rights
        self._requests = requests
        self._leases = leases
        self._clock = clock
        self._platforms = {name: channel for name, channel in channels.items() if isinstance(channel, Accounts)}
        self._memory = ChannelMemory(database, "leavers")
        self._logged: set[str] = set()  # why checks failed in the last round

    async def watch(self) -> None:
        async with self._clock.then_sleep(POLL_SECONDS):
            if (self._platforms or self._rights.stored.deactivated) and await self._is_due():
                await self._leases.run("leavers", self._check_all)

    async def _is_due(self) -> bool:
        last = await self._memory.get(_CHECKED_AT)
        return last is None or self._clock.has_passed(CHECK_EVERY, datetime.fromisoformat(last))

    async def _check_all(self) -> None:
        if not await self._is_due():  # another replica has just done it
            return
        began = self._clock.now()
        await self._rights.refresh()
        owners = self._rights.config.account_owners
        try:
            await self._check_each(owners)
            for address, cleared in self._rights.stored.deactivated.items():
                if address not in owners:
                    await self._store(address, None, active=True)
                elif not cleared:
                    await self._clear(address, owners[address])
        finally:  # so that a failure here does not become a flood of calls to the platform
            await self._memory.set(_CHECKED_AT, began.isoformat())

    async def _check_each(self, owners: Mapping[str, str]) -> None:
        failures = set[str]()
        for address, reviewer in owners.items():
            try:
                await self._check(address, reviewer)
            except (Undeliverable, TryAgain) as failure:
                failures.add(str(failure))
        for cause in failures - self._logged:
            log.warning("cannot check whether a reviewer has been deactivated, so nothing has changed: %s", cause)
        self._logged = failures

    async def _check(self, address: str, reviewer: str) -> None:
        channel, _, user = address.partition(":")
        if channel not in self._platforms:
            return
        active, deactivated = await self._platforms[channel].is_active(user), self._rights.stored.deactivated
        if not active and address not in deactivated:
            await self._store(address, reviewer, active=False)
        elif active and deactivated.get(address):  # only once it has been cleared
            await self._store(address, reviewer, active=True)

    async def _store(self, address: str, reviewer: str | None, *, active: bool) -> None:
        """With no `reviewer`, the account has left the configuration, and the trail already says so."""
        channel, _, user = address.partition(":")
        kind = "reactivated" if active else "deactivated"
        facts = {"reviewer": reviewer, "channel": channel, "platform_id": user}
        events = [Event(kind, None, facts)] if reviewer else []
        await leavers.set_active(self._database, address, active, reviewer, events, self._clock.now())
        await self._rights.refresh()
        if reviewer:  # unnamed, since no erasure reaches a log
            log.warning("A reviewer has been %s in %s. The audit trail says who.", kind, channel)

    async def _clear(self, address: str, reviewer: str) -> None:
        ids, step = await leavers.undecided_or_unclaimed(self._database), partial(strike_vote, reviewer=reviewer)
        for start in range(0, len(ids), REQUESTS_AT_ONCE):
            await self._requests.apply_each(ids[start : start + REQUESTS_AT_ONCE], step)
        await leavers.finish_clearing(self._database, address, reviewer)
        await self._rights.refresh()
