"""Tells the gate that the hook still waits. One that is killed cannot withdraw its request, so the gate then does."""

import json
from contextlib import suppress
from threading import Thread
from time import monotonic, sleep

from sayso.errors import NotApproved
from sayso.hook import transport
from sayso.link import Link

_SECONDS = 6
_RENEW_EVERY = 1.5


class Lease:
    def __init__(self, waiter: str, wait_until: float) -> None:
        self._waiter = waiter
        self._ends_at = wait_until - 2 * _RENEW_EVERY  # A request that outlasts the wait stays open for a repeat.
        self.first_seconds = _SECONDS if monotonic() < self._ends_at else None  # to be sent with the request
        self._request: str | None = None

    def hold(self, request: str) -> None:
        is_new, self._request = self._request is None, request
        if is_new and self.first_seconds:
            Thread(target=self._keep_renewing, daemon=True).start()

    def _keep_renewing(self) -> None:
        while True:
            is_last = monotonic() >= self._ends_at
            body = json.dumps({"waiter": self._waiter, "seconds": None if is_last else _SECONDS}).encode()
            with suppress(NotApproved):
                transport.run(
                    Link(None, None, _RENEW_EVERY).exchange("POST", f"/v1/requests/{self._request}/lease", body)
                )
            if is_last:
                return
            sleep(_RENEW_EVERY)
