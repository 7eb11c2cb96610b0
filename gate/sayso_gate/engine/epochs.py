"""Keeps every replica on the same rights.

Postgres holds the truth: the latest epoch names the rights in force, by their fingerprint. Every change carries the
fingerprint that it was judged by, and the commit refuses any other. So once an epoch is open, nothing lands under the
rights before it, whatever a replica still believes.

A replica that finds itself behind reads its own file again. If that is not the one in force either, it is outdated:
it refuses every call and pauses its background work until the two match.

The rights are the requesters, reviewers, their keys, groups, routes, tools, rules, learning and credentials. Settings
such as `listen` and `log_level` may differ between replicas.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress

import msgspec

from sayso_gate.engine.clock import Clock
from sayso_gate.engine.rights import Rights
from sayso_gate.engine.tasks import Supervisor
from sayso_gate.model.change import Event
from sayso_gate.model.errors import Outdated
from sayso_gate.model.halt import ALL_REQUESTERS
from sayso_gate.model.keys import Cipher, Keys
from sayso_gate.rules.config import Config, ConfigError
from sayso_gate.rules.config.rights import Settings, changes_between, fingerprint_of, settings_of
from sayso_gate.rules.masking.policy import masked_policy, policy_name
from sayso_gate.rules.sign_on import admission_digests
from sayso_storage import epochs
from sayso_storage.audit import policies
from sayso_storage.db.batcher import Batcher
from sayso_storage.db.database import Database
from sayso_storage.epochs import NO_EPOCH, Epoch, LockedEpochs
from sayso_storage.people.sign_ins import Allowed
from sayso_storage.requests.store import enrol

RIGHTS_CHANGED = "rights_changed"

log = logging.getLogger(__name__)


class Overtaken(Exception):
    """The rights have changed since a reload began, so finishing it could undo a later one."""


class Epochs:
    def __init__(self, database: Database, rights: Rights, tasks: Supervisor, keys: Keys, clock: Clock) -> None:
        self._database = database
        self._rights = rights
        self._tasks = tasks
        self._keys = keys
        self._clock = clock
        self._cipher = Cipher([keys.lookup_hash("epochs")])  # it outlasts a rotation of `secret_keys`
        self._own = NO_EPOCH  # the last one that this replica was on
        self._changing = asyncio.Lock()
        self._confirmations: Batcher[None, Epoch] = Batcher(self._latest_for_all)
        self._read_file: Callable[[], Config] | None = None
        self.outdated = False
        self.halted = frozenset[str]()  # as of the last `confirm`, for answers that no commit guards

    def is_halted(self, requester: str) -> bool:
        return not self.halted.isdisjoint((requester, ALL_REQUESTERS))

    def fingerprint(self, config: Config) -> bytes:
        return fingerprint_of(settings_of(config, self._keys), self._keys)

    async def join(self, read_file: Callable[[], Config], others_live: Callable[[], Awaitable[bool]]) -> None:
        """Start as a replica, with the configuration that `Rights` holds."""
        self._read_file = read_file
        config = self._rights.config
        self._rights.configure(config, self.fingerprint(config))
        changes = await self.offer(config, others_live, by="start")
        if changes is None:
            self._set_outdated(True)
        elif changes:
            log.warning(
                "This start brings a changed configuration, for every replica. The audit trail lists the changes."
            )

    async def offer(self, config: Config, others_live: Callable[[], Awaitable[bool]], *, by: str) -> list[str] | None:
        """Put a file in force that may just have been left behind. None if that would roll other replicas back."""
        seen = await epochs.latest(self._database)
        changes = await self._open(config, by, may_go_back=lambda latest: False)
        if changes is None and not await others_live():
            changes = await self._open(config, by, may_go_back=lambda latest: latest == seen)
        return changes

    async def latest_number(self) -> int:
        return (await epochs.latest(self._database)).number

    async def put_in_force(self, config: Config, *, by: str = "reload", since: int | None = None) -> list[str]:
        """On the operator's word, even if these rights have been in force before. Returns what changed.

        Raises `Overtaken` if that would replace any epoch but `since`.
        """
        return await self._open(config, by, may_go_back=lambda latest: True, since=since) or []

    async def confirm(self) -> None:
        """Raise unless this replica is on the epoch that is in force as of this call."""
        if self._read_file and not self.outdated and await self._confirmations.submit(None) != self._own:
            await self.follow()
        if self.outdated:
            raise Outdated

    async def follow(self) -> None:
        """Get on the latest epoch, or become outdated."""
        async with self._changing:
            latest = await epochs.latest(self._database)
            if latest.number < self._own.number:
                latest = await self._reinstate()
            await self._rights.refresh()  # a deactivation opens an epoch too
            if latest.fingerprint == self._rights.epoch:
                self._own = latest
            elif self._read_file:
                with suppress(ConfigError):
                    if self.fingerprint(config := self._read_file()) == latest.fingerprint:
                        await self._prepare(config)
                        self._adopt(config, latest)
            self._set_outdated(self._own != latest)

    async def _latest_for_all(self, callers: list[None]) -> list[Epoch]:
        latest, self.halted = await epochs.latest_with_halts(self._database)
        return [latest] * len(callers)

    async def _open(
        self, config: Config, by: str, may_go_back: Callable[[Epoch], bool], since: int | None = None
    ) -> list[str] | None:
        """`may_go_back` says whether an epoch may give way to rights that are old, or that leave no reviewer."""
        fingerprint, changes = self.fingerprint(config), list[str]()
        await self._prepare(config)
        async with self._changing:
            async with epochs.locked(self._database) as locked:
                epoch, before = await locked.latest()
                if epoch.fingerprint != fingerprint:
                    if since not in (None, epoch.number):
                        raise Overtaken
                    if (not config.reviewers or await locked.has_seen(fingerprint)) and not may_go_back(epoch):
                        return None
                    epoch = epoch.next(fingerprint, self._clock.now())
                    changes = await self._write(locked, epoch, config, before, by)
                elif since == epoch.number:  # a reload that changes nothing must still overtake earlier ones
                    epoch = await locked.reopen(self._clock.now())
            await self._rights.refresh()
            self._adopt(config, epoch)
        return changes

    async def _reinstate(self) -> Epoch:
        """The database has been rewound. Each replica puts its epoch back under its number, so the latest wins."""
        config = self._rights.config
        await self._prepare(config)
        async with epochs.locked(self._database) as locked:
            latest, before = await locked.latest()
            if latest.number >= self._own.number:
                return latest
            await self._write(locked, self._own, config, before, "recovery")
        return self._own

    async def _write(
        self, locked: LockedEpochs, epoch: Epoch, config: Config, before: bytes | None, by: str
    ) -> list[str]:
        settings = settings_of(config, self._keys)
        plain = before and self._cipher.decrypt(before, RIGHTS_CHANGED)
        changes = changes_between(msgspec.msgpack.decode(plain, type=Settings), settings) if plain else []
        facts = {"by": by, "policy": policy_name(config, self._keys), "changes": changes}
        event = Event(RIGHTS_CHANGED, None, facts) if before else None  # the first epoch changes nothing
        encrypted = self._cipher.encrypt(msgspec.msgpack.encode(settings), RIGHTS_CHANGED)
        allowed = Allowed(config.reviewers, config.allows_links, admission_digests(config, self._keys).values())
        await locked.open(epoch, encrypted, allowed, event, self._clock.now())
        return changes

    async def _prepare(self, config: Config) -> None:
        """Store what must be there before a change is judged by this configuration."""
        await enrol(self._database, config.requesters)
        await policies.keep(self._database, policy_name(config, self._keys), masked_policy(config))

    def _adopt(self, config: Config, epoch: Epoch) -> None:
        self._rights.configure(config, epoch.fingerprint)
        self._own = epoch
        self._set_outdated(False)

    def _set_outdated(self, outdated: bool) -> None:
        if outdated and not self.outdated:
            log.error(
                "This gate's configuration is not the one in force, so it refuses every call. "
                "Give it the same file as the other replicas, or put its own in force with `sayso reload`."
            )
            self._tasks.pause()
        elif self.outdated and not outdated:
            log.warning("This gate's configuration is in force, and it serves again.")
            self._tasks.resume()
        self.outdated = outdated
