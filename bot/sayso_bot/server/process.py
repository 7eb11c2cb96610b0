"""The wiring of a running gate: its port, its database, its rules, and the services around them."""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module
from pathlib import Path

from sayso_bot.server.state import master_keys, write_private
from sayso_gate.engine.clock import Clock
from sayso_gate.engine.keyring import unlock_keys
from sayso_gate.features.audit.head import HEAD_FILE, HeadFile
from sayso_gate.features.recovery import Recovery
from sayso_gate.rules.config import Config, ConfigError
from sayso_gate.services import Services
from sayso_storage.db.database import open_database
from sayso_storage.embedded import embedded_postgres
from sayso_storage.requests import search as request_search

DRAIN_SECONDS = 5


@asynccontextmanager
async def open_services(
    config: Config, home: Path, clock: Clock, *, beside_gate: bool = False
) -> AsyncIterator[Services]:
    """The rules on their database, with nothing running. `beside_gate` shares a running gate's embedded Postgres."""
    async with (
        database_url(config, home, beside_gate=beside_gate) as url,
        services_on(url, config, home, clock) as services,
    ):
        yield services


@asynccontextmanager
async def database_url(config: Config, home: Path, *, beside_gate: bool = False) -> AsyncIterator[str]:
    if config.database:
        yield config.database.get_secret_value()
    else:
        async with embedded_postgres(home / "postgres", share=beside_gate) as url:
            yield url


@asynccontextmanager
async def services_on(url: str, config: Config, home: Path, clock: Clock) -> AsyncIterator[Services]:
    async with open_database(url) as database:
        services = Services(database, await unlock_keys(database, master_keys(config, home)), clock)
        clock.set((await request_search.poll(database))[0])
        await services.rights.configure(config)
        yield services


@asynccontextmanager
async def run_gate(config: Config, home: Path, listener: socket.socket, clock: Clock) -> AsyncIterator[Services]:
    # The import takes as long as Postgres takes to start, so it is done during the first wait for the database.
    asyncio.get_running_loop().call_soon(import_module, "sayso_bot.server.serving")
    async with open_services(config, home, clock) as services:
        from sayso_bot.server.serving import serving

        async with serving(services, home, listener, local_url(listener), DRAIN_SECONDS):
            yield services


def head_file(services: Services, home: Path) -> HeadFile:
    return HeadFile(home / HEAD_FILE, services.keys, write_private)


def recovery_of(services: Services, home: Path) -> Recovery:
    head = head_file(services, home)
    return Recovery(services.database, services.rights, services.requests, services.clock, services.keys, head)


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
