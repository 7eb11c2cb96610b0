"""The routes that need no key."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from aiohttp import web

from sayso_gate import receipts
from sayso_gate.api.endpoint import json_response
from sayso_gate.api.models import Health
from sayso_gate.core import Core


@dataclass(frozen=True)
class Probe:
    """A GET that tells about the gate itself, and nothing about any request."""

    path: str
    handler: Callable[[Core], Awaitable[object]]

    async def serve(self, core: Core, http: web.Request) -> web.Response:
        return json_response(await self.handler(core))


async def check_alive(core: Core) -> Health:
    """Answers while the process is up."""
    return Health("ok")


async def check_ready(core: Core) -> Health:
    """Answers 200 while the database does."""
    await core.database.ping()
    return Health("ok")


async def read_receipt_keys(core: Core) -> receipts.KeySet:
    """The public keys that verify receipts."""
    return receipts.key_set(core.keys)


PROBES = (
    Probe("/healthz", check_alive),
    Probe("/readyz", check_ready),
    Probe("/.well-known/jwks.json", read_receipt_keys),
)
