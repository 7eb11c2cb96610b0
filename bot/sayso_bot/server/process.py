"""The wiring of a running gate: its port, its database, its rules, and the services around them."""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module
from pathlib import Path

from sayso_bot.server.reload import Reloader
from sayso_bot.server.state import master_keys, write_private
from sayso_gate.engine.clock import Clock
from sayso_gate.engine.keyring import unlock_keys
from sayso_gate.features.audit.head import HEAD_FILE, HeadFile
from sayso_gate.features.halts.file import HALTS_FILE, HaltFile
from sayso_gate.features.recovery import Recovery
from sayso_gate.features.tracing.tracing import exporting
from sayso_gate.rules.config import Config, ConfigError
from sayso_gate.services import Services
from sayso_storage.backup.witness import Witness
from sayso_storage.db.database import open_database
from sayso_storage.db.errors import DatabaseUnused
from sayso_storage.embedded import embedded_postgres

DRAIN_SECONDS = 5


@asynccontextmanager
async def open_services(config: Config, home: Path, clock: Clock) -> AsyncIterator[Services]:
    """For an operator's command, beside a running gate or with none. Nothing runs, and nothing is migrated."""
    async with database_url(config, home, beside_gate=True) as url, services_on(url, config, home, clock) as services:
        yield services


@asynccontextmanager
async def database_url(config: Config, home: Path, *, beside_gate: bool = False) -> AsyncIterator[str]:
    if config.database:
        yield config.database.get_secret_value()
    elif beside_gate and not (home / "postgres").exists():
        raise DatabaseUnused
    else:
        async with embedded_postgres(home / "postgres", share=beside_gate) as url:
            yield url


@asynccontextmanager
async def services_on(
    url: str, config: Config, home: Path, clock: Clock, *, upgrade: bool = False
) -> AsyncIterator[Services]:
    folder = None if config.database else home / "postgres"
    async with open_database(url, upgrade=upgrade, folder=folder) as database:
        services = Services(database, await unlock_keys(database, master_keys(config, home)), clock)
        services.rights.configure(config, epoch=None)
        services.halts.file = HaltFile(home / HALTS_FILE, database.data_key, write_private)
        await services.waiters.poll()  # sets the clock, and reads the roster
        yield services


@asynccontextmanager
async def run_gate(
    config: Config,
    home: Path,
    listener: socket.socket,
    clock: Clock,
    *,
    path: Path | None = None,
    hangup: asyncio.Event | None = None,
    listen: str | None = None,
) -> AsyncIterator[Services]:
    """`path` is where `config` was read, `hangup` asks for a reload, and `listen` stands in for the file's."""
    # The import takes as long as Postgres takes to start, so it is done during the first wait for the database.
    asyncio.get_running_loop().call_soon(import_module, "sayso_bot.server.serving")
    running, own_url = config.model_copy(update={"listen": listen or config.listen}), local_url(listener)
    async with (
        exporting(config.telemetry) as export,
        database_url(config, home) as url,
        services_on(url, running, home, clock, upgrade=True) as services,
        Reloader(services, config, path, home, own_url).running(hangup or asyncio.Event()),
    ):
        from sayso_bot.server.serving import serving

        if export:
            services.tracing.start(export)
        for written in {config.listen, running.listen}:  # a command beside the gate knows only the file's
            await services.sign_ins.note_address(written, own_url)
        async with serving(services, home, listener, DRAIN_SECONDS):
            yield services


def head_file(services: Services, home: Path) -> HeadFile:
    return HeadFile(home / HEAD_FILE, services.keys, write_private)


def recovery_of(services: Services, home: Path) -> Recovery:
    head = head_file(services, home)
    witness = None if services.rights.config.database else Witness(home / "postgres" / "witness")
    return Recovery(
        services.database,
        services.rights,
        services.requests,
        services.eraser,
        services.hold,
        services.halts,
        services.limits,
        services.clock,
        services.keys,
        head,
        witness,
    )


def bind(config: Config) -> socket.socket:
    """Take the port first, so that a second gate fails before it touches anything."""
    host, port = config.bind
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((host, port))
    except OSError as error:
        listener.close()
        raise ConfigError(f"listen: cannot use {config.listen}: {error.strerror}; is another gate running?") from None
    return listener


def local_url(listener: socket.socket) -> str:
    return url_from_here(*listener.getsockname()[:2])


def url_from_here(host: str, port: int) -> str:
    """Where this machine reaches a gate that is bound to that address."""
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
