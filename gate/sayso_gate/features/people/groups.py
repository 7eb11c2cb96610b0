"""Keeps the stored members of chat platforms' groups up to date. One replica asks, and all read what it stores."""

import asyncio
import logging
from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Protocol, runtime_checkable

from sayso_gate.engine.clock import Clock
from sayso_gate.engine.leases import RETRY_SECONDS, Leases
from sayso_gate.engine.rights import Rights
from sayso_gate.features.cards.channel import Channel
from sayso_gate.model.change import Event
from sayso_gate.model.errors import TryAgain, Undeliverable
from sayso_storage.db.database import Database
from sayso_storage.people import roster
from sayso_storage.people.roster import Members

REFRESH_EVERY = timedelta(minutes=1)
RETRY_AFTER = timedelta(seconds=15)
POLL_SECONDS = 1
START_SECONDS = 3

log = logging.getLogger(__name__)


@runtime_checkable
class Directory(Protocol):
    """A channel whose platform has groups of users."""

    async def users_in(self, group: str) -> Collection[str]:
        """Their user ids. Raises `Undeliverable` or `TryAgain`."""


class GroupRefresher:
    def __init__(
        self, database: Database, rights: Rights, leases: Leases, clock: Clock, channels: Mapping[str, Channel]
    ) -> None:
        self._database = database
        self._rights = rights
        self._leases = leases
        self._clock = clock
        self._directories = {name: channel for name, channel in channels.items() if isinstance(channel, Directory)}
        self._failed_at: dict[str, datetime] = {}

    async def catch_up(self) -> None:
        """At the start, so that no request escalates past a group that only has not been checked yet."""
        with suppress(TimeoutError):
            async with asyncio.timeout(START_SECONDS):
                while self._due():
                    await self._refresh()
                    await self._rights.refresh()
                    await asyncio.sleep(RETRY_SECONDS if self._due() else 0)

    async def keep_fresh(self) -> None:
        async with self._clock.then_sleep(POLL_SECONDS):
            await self._refresh()

    async def _refresh(self) -> None:
        """Check the groups that are due, if there are any, unless another replica is doing so."""
        if self._due():
            await self._leases.run("groups", self._check_due)

    def _due(self) -> list[str]:
        has_passed, stored = self._clock.has_passed, self._rights.stored.groups
        return [
            address
            for address in self._addresses()
            if (address not in stored or has_passed(REFRESH_EVERY, stored[address].checked_at))
            and (address not in self._failed_at or has_passed(RETRY_AFTER, self._failed_at[address]))
        ]

    def _addresses(self) -> list[str]:
        named = dict.fromkeys(group.address for group in self._rights.config.groups.values())
        return [address for address in named if address and address.partition(":")[0] in self._directories]

    async def _check_due(self) -> None:
        await self._rights.refresh()  # another replica may just have done it
        for address in self._due():
            await self._check(address)
        if abandoned := self._abandoned():
            await roster.drop_groups(self._database, abandoned)

    def _abandoned(self) -> list[str]:
        """Groups that no replica's configuration can name any longer, since none has checked them."""
        lapsed = self._rights.stored.groups.keys() - self._rights.config.roster.users.keys()
        return [*lapsed.difference(self._addresses())]

    async def _check(self, address: str) -> None:
        channel, _, group = address.partition(":")
        try:
            await self._store(address, frozenset(await self._directories[channel].users_in(group)))
        except Undeliverable as refusal:
            log.warning("the group %s counts as empty: %s", address, refusal)
            await self._store(address, frozenset(), cause=str(refusal))
        except TryAgain as failure:
            log.warning("cannot check the members of the group %s: %s", address, failure)
            self._failed_at[address] = self._clock.now()
            if address not in self._rights.config.roster.users:  # it has lapsed already; this puts that on record
                await self._store(address, frozenset(), cause=str(failure))

    async def _store(self, address: str, users: frozenset[str], **facts: str) -> None:
        config = self._rights.config
        known = self._rights.stored.groups.get(address)
        before = config.reviewers_among(address, known.users if known else ())
        after = config.reviewers_among(address, users)
        # An event for each person, so that one person's history can be erased without another's.
        events = [
            Event(kind=kind, request_id=None, content={"reviewer": name, "group": address, **facts})
            for kind, names, others in (("left_group", before, after), ("joined_group", after, before))
            for name in names
            if name not in others
        ]
        await roster.set_members(self._database, address, Members(users, self._clock.now()), events)
        await self._rights.refresh()
