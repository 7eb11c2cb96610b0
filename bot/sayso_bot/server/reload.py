"""Reloads a running gate's configuration: on SIGHUP, for `sayso reload`, and when other replicas have moved on.

The file is only a proposal. The epoch in the database holds the truth about which policy, people and keys are in force
(see `sayso_gate.engine.epochs`). A replica whose file is out of date can bring back replaced rights only when the
operator asks for that with `sayso reload`.

A file that is invalid or still being written is refused as a whole. The refusal is audited, and the old configuration
stays in force. A signal that comes while the database is down takes effect once it is back. A reload that a later one
has overtaken is refused. If a signal asked for it, it starts again from the file, as if the signal had come just then.
"""

import asyncio
import logging
import socket
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from sayso_bot.server import logs
from sayso_bot.server.settings import read_config
from sayso_bot.server.state import with_local_requester
from sayso_gate.engine.epochs import Overtaken
from sayso_gate.engine.roll_call import Answer, Reload
from sayso_gate.model.change import Event
from sayso_gate.model.errors import Outdated
from sayso_gate.rules.config import Config, ConfigError
from sayso_gate.rules.config.callers import LOCAL_REQUESTER
from sayso_gate.services import Services
from sayso_storage.audit import events as audit
from sayso_storage.db.errors import DatabaseUnavailable

POLL_SECONDS = 0.5
SETTLE_SECONDS = 0.5  # for which a file must have lain still

_FIXED_AT_START = ("listen", "database", "secret_keys", "telemetry")
_OTHER_SETTINGS = ("public_url", "retention", "log_level", "timezone")  # they give no rights, and apply at once

log = logging.getLogger(__name__)


async def read_settled(path: Path) -> Config:
    """A file that is half written can be valid, and lack a deny rule or half of its people."""
    try:
        before = _state_of(path)
        await asyncio.sleep(min(before[1] / 1e9 + SETTLE_SECONDS - time.time(), SETTLE_SECONDS))
        config = read_config(path)
        after = _state_of(path)
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}") from None
    if before != after:
        raise ConfigError(f"{path} is being written; reload again once it is whole")
    if config.model_fields_set <= {"channels"} and not config.channels:
        raise ConfigError(f"{path} is empty")
    return config


def _state_of(path: Path) -> tuple[bytes, int]:
    return path.read_bytes(), path.stat().st_mtime_ns


class Reloader:
    def __init__(self, services: Services, started_with: Config, path: Path | None, home: Path, url: str) -> None:
        """`started_with` is the file as it was read, before any `--listen`. With no `path` it never changes."""
        self._services = services
        self._started_with = started_with
        self._log_level = started_with.log_level
        self._path = path
        self._home = home
        self._address = f"{socket.gethostname()} ({url})"

    @asynccontextmanager
    async def running(self, hangup: asyncio.Event) -> AsyncIterator[None]:
        services = self._services
        await services.epochs.join(self._read_now, services.roll_call.others_live)
        await services.roll_call.attend(self._address, self._answer)
        try:
            async with services.tasks.always_running(epochs=self._watch, reload=lambda: self._reload_when(hangup)):
                yield
        finally:
            await services.roll_call.leave()

    async def _watch(self) -> None:
        async with self._services.clock.then_sleep(POLL_SECONDS):
            await self._services.roll_call.attend(self._address, self._answer)
            epochs = self._services.epochs
            with suppress(Outdated):  # following reads the whole roster, so only a replica that is behind does
                await (epochs.follow() if epochs.outdated else epochs.confirm())
            self._apply_log_level()

    def _apply_log_level(self) -> None:
        if self._log_level != (level := self._services.rights.config.log_level):
            self._log_level = level
            logs.set_level(level)

    async def _answer(self, asked: Reload | None) -> Answer:
        await self._services.epochs.follow()
        return await self._reload(asked) if asked else Answer(serving=not self._services.epochs.outdated)

    async def _reload_when(self, hangup: asyncio.Event) -> None:
        """A reload may take rights away, so it stays due while the database is down."""
        await hangup.wait()
        hangup.clear()
        try:
            await self._reload(None)
        except Overtaken:
            hangup.set()
        except DatabaseUnavailable:
            log.warning("the reload of %s waits for the database", self._path)
            hangup.set()
            raise

    async def _reload(self, asked: Reload | None) -> Answer:
        """`sayso reload` names the rights that it has read. A signal names none."""
        running, previous_policy = self._services.rights.config, self._services.rights.policy
        since = asked.since if asked else await self._services.epochs.latest_number()
        try:
            written = with_local_requester(await self._read_whole(), self._home)
            changes = await self._put_in_force(self._runnable(written), asked, since)
        except ConfigError as error:
            await self._audit("reload_refused", cause=self._services.rights.masker.text(str(error)))
            log.error("not reloaded; the old configuration stays in force:\n%s", error)
            return Answer(refusal=str(error))
        self._apply_log_level()
        changes += (f"{name}: changed" for name in _OTHER_SETTINGS if getattr(running, name) != getattr(written, name))
        waiting = _needing_restart(self._started_with, written)
        await self._audit("reloaded", previous_policy=previous_policy, needs_restart=waiting)
        if waiting:
            log.warning("these changes need a restart, and the rest is in force: %s", ", ".join(waiting))
        print(f"Reloaded {self._path}; the policy is {self._services.rights.policy}", flush=True)
        return Answer(changes=changes, needs_restart=waiting)

    async def _put_in_force(self, config: Config, asked: Reload | None, since: int) -> list[str]:
        epochs = self._services.epochs
        if asked:
            if asked.fingerprint != epochs.fingerprint(config):
                raise ConfigError(f"it reads {self._path}, where the rights or the `env:` secrets are different")
            if epochs.outdated and not asked.even_if_outdated:
                raise ConfigError(f"{self._path} was not in force, so it may give back rights that were taken away")
            try:
                return await epochs.put_in_force(config, since=since)
            except Overtaken:
                raise ConfigError("a later change has overtaken this reload; check the file and reload") from None
        # Log rotation sends SIGHUP too. On a replica that is behind, the file may simply be the one of yesterday.
        await epochs.follow()
        if not epochs.outdated:
            return await epochs.put_in_force(config, by="signal", since=since)
        changes = await epochs.offer(config, self._services.roll_call.others_live, by="signal")
        if changes is None:
            raise ConfigError(f"{self._path} has rights that were replaced; to go back to them, run `sayso reload`")
        return changes

    async def _read_whole(self) -> Config:
        written = await read_settled(self._path) if self._path else self._started_with
        running = self._services.rights.config
        if running.reviewers and not written.reviewers:
            raise ConfigError(f"{self._path} leaves no reviewer; add one, or restart the gate if that is meant")
        if not written.requesters and list(running.requesters) != [LOCAL_REQUESTER]:
            raise ConfigError(f"{self._path} leaves no requester; add one, or restart the gate if that is meant")
        return written

    def _read_now(self) -> Config:
        """For following other replicas. The epoch's fingerprint proves that the file is whole."""
        written = read_config(self._path) if self._path else self._started_with
        return self._runnable(with_local_requester(written, self._home))

    def _runnable(self, written: Config) -> Config:
        running = self._services.rights.config
        return written.model_copy(update={name: getattr(running, name) for name in (*_FIXED_AT_START, "channels")})

    async def _audit(self, kind: str, **facts: object) -> None:
        event = Event(kind, None, {"policy": self._services.rights.policy, **facts})
        await audit.append(self._services.database, event, self._services.clock.now())


def _needing_restart(running: Config, written: Config) -> list[str]:
    keys = [name for name in _FIXED_AT_START if getattr(running, name) != getattr(written, name)]
    channels = running.channels | written.channels
    return keys + [f"[{name}]" for name in channels if running.channels.get(name) != written.channels.get(name)]
