"""The rights in force on this replica: the configuration, joined to who is away, in which group, or deactivated.

This is a copy, and the database holds the truth. Each `Context` carries the epoch of that copy, so the commit refuses a
change that was judged by an old configuration or an old list of deactivated accounts. Absences and groups follow by
polling. A group that could not be checked for a while counts as empty, so an outage takes rights away and gives none.
"""

import asyncio
from collections.abc import Sequence
from datetime import datetime, timedelta

from msgspec.structs import replace

from sayso_gate.engine.clock import Clock
from sayso_gate.engine.masked_contents import MaskedContents
from sayso_gate.engine.workers import offload, size_of
from sayso_gate.model.charge import NO_TOTALS, Charge, LimitUse, Totals
from sayso_gate.model.keys import Keys
from sayso_gate.model.request import OPEN, Request, Status
from sayso_gate.model.upstream import Listing, Listings
from sayso_gate.model.view import RequestView
from sayso_gate.rules.config import Config, Roster
from sayso_gate.rules.masking.contents import Shown
from sayso_gate.rules.masking.masker import Masker
from sayso_gate.rules.masking.policy import policy_name
from sayso_gate.rules.questions import as_shown
from sayso_gate.rules.transitions.context import Context
from sayso_gate.rules.transitions.limits import shown_owners
from sayso_gate.rules.views import reviewer_view, short_view
from sayso_storage import limits
from sayso_storage.db.database import Database
from sayso_storage.people import roster
from sayso_storage.people.roster import StoredRoster

MEMBERS_TRUSTED_FOR = timedelta(minutes=15)  # a group that has gone unchecked for longer counts as empty


class Rights:
    masker: Masker
    policy: str  # its name in the trail
    _config: Config
    _masked: MaskedContents

    def __init__(self, database: Database, keys: Keys, clock: Clock) -> None:
        self._database = database
        self._keys = keys
        self._clock = clock
        self._next_lapse: datetime | None = None
        self._reading = asyncio.Lock()  # so that an older read of the roster cannot overtake a newer one
        self._listings = Listings()
        self.stored = StoredRoster()
        self.epoch: bytes | None = None  # the configuration's fingerprint
        self.changed = asyncio.Event()  # set when a stage may have other people to ask

    @property
    def config(self) -> Config:
        """The configuration as it applies at this moment."""
        self._apply_lapses()
        return self._config

    def context(self, totals: Totals = NO_TOTALS) -> Context:
        guard = self.epoch and self.epoch + self.stored.deactivated_digest
        return Context(self.config, self._keys, self.masker, self._clock.now(), guard, totals, self.policy)

    async def totals(self, charges: Sequence[Charge]) -> Totals:
        return await limits.totals(self._database, charges, self._clock.now())

    async def masked(self, request: Request) -> RequestView:
        """The whole request, for a reviewer. Lists and notices take `short`."""
        while request.contents:
            masked = self._masked
            shown = await masked.of(request.digest, request.contents)
            uses = await self.limit_uses(request, shown)
            if masked is self._masked:  # or a reload has come between, perhaps with a new secret
                return replace(reviewer_view(as_shown(request, self.masker), self.config, shown), limits=uses)
        return self.short(request)

    async def hides_digest(self, request: Request) -> bool:
        """Whether `masked` leaves out the action's digest. An action that history keeps whole hides nothing."""
        if not request.brief.conceals or request.question or not request.contents:
            return request.brief.conceals
        return (await self._masked.of(request.digest, request.contents)).masks_action

    async def masked_together(self, items: Sequence[Request]) -> list[RequestView]:
        """As `masked`, for items of a batch in their order. Each one's limits count the open ones before it."""
        while True:
            masked, config = self._masked, self.config
            shown = {item.id: await masked.of(item.digest, item.contents) for item in items if item.contents}
            counted = [item for item in items if item.status in OPEN and item.contents]
            has_limits = config.limits and any(item.status is Status.PENDING for item in counted)
            uses = await self._running_uses(counted, shown) if has_limits else {}
            if masked is self._masked:
                return [
                    replace(reviewer_view(item, config, shown[item.id]), limits=uses.get(item.id, ()))
                    if item.contents
                    else self.short(item)
                    for item in items
                ]

    async def _running_uses(self, items: Sequence[Request], shown: dict[str, Shown]) -> dict[str, tuple[LimitUse, ...]]:
        owners = [
            await offload(size_of(item.contents), shown_owners, self.config, item, shown[item.id].action)
            for item in items
        ]
        totals, uses = await self.totals([charge for owned in owners for charge in owned]), {}
        for item, owned in zip(items, owners, strict=True):
            if item.status is Status.PENDING:
                uses[item.id] = tuple(LimitUse.of(charge, per, totals) for charge, per in owned.items())
            totals = totals.plus(owned)
        return uses

    async def limit_uses(self, request: Request, shown: Shown) -> tuple[LimitUse, ...]:
        if request.status is not Status.PENDING or request.question or not self.config.limits:
            return ()
        owners = await offload(size_of(request.contents), shown_owners, self.config, request, shown.action)
        totals = await self.totals(list(owners)) if owners else NO_TOTALS
        return tuple(LimitUse.of(charge, per, totals) for charge, per in owners.items())

    def short(self, request: Request) -> RequestView:
        return short_view(as_shown(request, self.masker), self.config)

    def configure(self, config: Config, epoch: bytes | None) -> None:
        """For this process alone. `Epochs` puts a configuration in force."""
        self._config, self.epoch = config.with_roster(self._current()).with_listings(self._listings), epoch
        self.masker = Masker(config.secret_values(), config.secret_args)
        self._masked = MaskedContents(self.masker)
        self.policy = policy_name(config, self._keys)
        self.changed.set()

    def note_listing(self, server: str, listing: Listing) -> None:
        if listing != self._listings.by_server.get(server):
            self._listings = Listings({**self._listings.by_server, server: listing})
            self._config = self._config.with_listings(self._listings)

    async def refresh(self) -> None:
        async with self._reading:
            self.stored = await roster.read(self._database)
        self._apply()

    async def follow(self, version: int) -> None:
        """Catch up with the database's version, and with the time."""
        if version != self.stored.version:
            await self.refresh()
        self._apply_lapses()

    def _apply_lapses(self) -> None:
        if self._next_lapse and self._next_lapse <= self._clock.now():
            self._apply()

    def _apply(self) -> None:
        if (current := self._current()) != self._config.roster:
            self._config = self._config.with_roster(current)
            self.changed.set()

    def _current(self) -> Roster:
        """What still holds of the stored roster. Also notes when that will next change by itself."""
        now, groups = self._clock.now(), self.stored.groups
        away = {name: end for name, end in self.stored.absences.items() if end > now}
        trusted = {key: end for key, group in groups.items() if (end := group.checked_at + MEMBERS_TRUSTED_FOR) > now}
        claimed = {member: end for member, end in self.stored.claimed.items() if end > now}
        self._next_lapse = min([*away.values(), *trusted.values(), *claimed.values()], default=None)
        users = {address: groups[address].users for address in trusted}
        return Roster(frozenset(away), users, frozenset(self.stored.deactivated), frozenset(claimed))
