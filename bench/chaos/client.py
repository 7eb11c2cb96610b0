"""The public client, with a way to the routes that it has no method for."""

import json
from contextlib import suppress
from typing import Any

from sayso import AsyncGate
from sayso.errors import Unreachable
from sayso.link import Link
from sayso.submission import random_key

_RECONNECT_FOR = 60


class Client(AsyncGate):
    def __init__(self, url: str, key: str) -> None:
        super().__init__(url, key, reconnect_for=_RECONNECT_FOR)
        self._link = Link(url, key, _RECONNECT_FOR)

    async def send(self, path: str, body: dict[str, Any] | None = None) -> dict[str, Any]:
        """A POST, or with no body a GET. It is repeated, with one `Idempotency-Key`, until the gate answers."""
        method, sent = ("GET", None) if body is None else ("POST", json.dumps(body).encode())
        headers = {"Idempotency-Key": random_key()}
        while True:
            with suppress(Unreachable):
                return await self._run_awaiting(self._link.exchange(method, path, sent, headers=headers))
