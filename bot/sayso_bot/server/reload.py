"""Puts a changed configuration file in force in a running gate."""

import asyncio
import logging
from pathlib import Path

from sayso_bot.server.settings import read_config
from sayso_bot.server.state import with_local_requester
from sayso_gate.model.change import Event
from sayso_gate.rules.config import Config, ConfigError
from sayso_gate.services import Services
from sayso_storage.audit import events as audit
from sayso_storage.db.errors import DatabaseUnavailable

_FIXED_AT_START = ("listen", "database", "secret_keys")

log = logging.getLogger(__name__)


async def reload_when(asked: asyncio.Event, services: Services, path: Path, home: Path) -> None:
    """Wait to be asked, and reload once. A reload may take rights away, so it stays due while the database is down."""
    await asked.wait()
    asked.clear()
    try:
        await reload(services, path, home)
    except DatabaseUnavailable:
        log.warning("the reload of %s waits for the database", path)
        asked.set()
        raise


async def reload(services: Services, path: Path, home: Path) -> None:
    running = services.rights.config
    try:
        written = with_local_requester(read_config(path), home)
    except ConfigError as error:
        await _audit(services, "reload_refused")
        log.error("not reloaded; the old configuration stays in force:\n%s", error)
        return
    fixed = {name: getattr(running, name) for name in (*_FIXED_AT_START, "channels")}
    await services.rights.configure(written.model_copy(update=fixed))
    waiting = _needing_restart(running, written)
    await _audit(services, "reloaded", previous_policy=running.policy_hash, needs_restart=waiting)
    if waiting:
        log.warning("these changes need a restart, and the rest is in force: %s", ", ".join(waiting))
    print(f"Reloaded {path}; the policy is {services.rights.config.policy_hash}", flush=True)


def _needing_restart(running: Config, written: Config) -> list[str]:
    keys = [name for name in _FIXED_AT_START if getattr(running, name) != getattr(written, name)]
    channels = running.channels | written.channels
    return keys + [f"[{name}]" for name in channels if running.channels.get(name) != written.channels.get(name)]


async def _audit(services: Services, kind: str, **facts: object) -> None:
    event = Event(kind=kind, request_id=None, content={"policy": services.rights.config.policy_hash, **facts})
    await audit.append(services.database, event, services.clock.now())
