"""The routes that need no key."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from aiohttp import web

from sayso_gate.api.endpoint import json_response
from sayso_gate.api.models import Health
from sayso_gate.model.errors import Busy
from sayso_gate.rules import receipts
from sayso_gate.services import Services


@dataclass(frozen=True)
class Probe:
    """A GET that tells about the gate itself, and nothing about any request."""

    path: str
    handler: Callable[[Services], Awaitable[object]]

    async def serve(self, services: Services, http: web.Request) -> web.Response:
        return json_response(await self.handler(services))


async def check_alive(services: Services) -> Health:
    """Answers 200 while the process is up and none of its background tasks is failing."""
    if services.tasks.failing:
        names = ", ".join(sorted(services.tasks.failing))
        raise Busy("task_failing", f"These background tasks are failing: {names}. The gate's log says where.")
    return Health("ok")


async def check_ready(services: Services) -> Health:
    """Answers 200 while the database takes writes, and this gate's configuration is the one in force."""
    await services.epochs.confirm()
    await services.database.writability.require()
    return Health("ok")


async def read_receipt_keys(services: Services) -> receipts.KeySet:
    """The public keys that verify receipts."""
    return receipts.key_set(services.keys)


PROBES = (
    Probe("/healthz", check_alive),
    Probe("/readyz", check_ready),
    Probe("/.well-known/jwks.json", read_receipt_keys),
)
