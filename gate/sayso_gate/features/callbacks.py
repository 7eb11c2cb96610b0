"""Sends one callback from the outbox. No failure's text quotes the URL, which may carry a signature."""

from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from http import HTTPStatus

import aiohttp
import msgspec

from sayso_gate.engine.clock import Clock
from sayso_gate.engine.rights import Rights
from sayso_gate.model.change import Job
from sayso_gate.model.errors import Invalid, TryAgain, Undeliverable
from sayso_gate.model.keys import Keys
from sayso_gate.rules import callbacks
from sayso_gate.rules.transitions.callbacks import Callback, callback_in, require_allowed

ANSWER_WITHIN = aiohttp.ClientTimeout(total=15)
GIVE_UP_AFTER = timedelta(days=1)
LONGEST_PAUSE_SECONDS = 3600


class CallbackDelivery:
    def __init__(self, rights: Rights, keys: Keys, clock: Clock) -> None:
        self._rights = rights
        self._keys = keys
        self._clock = clock

    async def __call__(self, job: Job) -> None:
        callback = callback_in(job, self._keys)
        if callback is None:
            raise Undeliverable("it was stored under a key that has been retired")
        try:
            require_allowed(self._rights.config, callback.requester, callback.url)
        except Invalid:
            raise Undeliverable("its URL is no longer under callback_urls") from None
        try:
            await self._send(callback)
        except TryAgain as failure:
            if self._clock.now() - callback.body.timestamp > GIVE_UP_AFTER:
                raise Undeliverable(f"after a day of attempts, {failure}") from None
            raise

    async def _send(self, callback: Callback) -> None:
        body = msgspec.json.encode(callback.body)
        secret = self._rights.config.requesters[callback.requester].callback_secret
        now = self._clock.now()
        headers = callbacks.headers(secret, callback.id, now, body) | {"Content-Type": "application/json"}
        try:
            async with aiohttp.request(
                "POST",
                callbacks.parse(callback.url),
                data=body,
                headers=headers,
                allow_redirects=False,
                timeout=ANSWER_WITHIN,
            ) as response:
                status, retry_after = response.status, response.headers.get("Retry-After", "")
        except (aiohttp.ClientError, TimeoutError) as error:
            raise TryAgain(f"the receiver gave no answer ({type(error).__name__})") from None
        if status == HTTPStatus.GONE:
            raise Undeliverable("the receiver answered 410")
        if not 200 <= status < 300:
            raise TryAgain(f"the receiver answered {status}", after=_pause(retry_after, self._clock.now()))


def _pause(retry_after: str, now: datetime) -> float | None:
    """Retry-After holds seconds or a date. Anything else leaves the pause to the outbox."""
    if retry_after.isdecimal():
        seconds = float(retry_after)
    else:
        try:
            seconds = (parsedate_to_datetime(retry_after).replace(tzinfo=UTC) - now).total_seconds()
        except (ValueError, OverflowError):
            return None
    return min(seconds, LONGEST_PAUSE_SECONDS) if seconds >= 1 else None
