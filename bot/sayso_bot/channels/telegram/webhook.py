"""Receives updates by webhook. Telegram repeats an update until it gets a 200, so that waits for the commit."""

import asyncio
import hmac
from urllib.parse import unquote, urlsplit

from aiohttp import web

from sayso_bot.channels.opening import ChannelServices
from sayso_bot.channels.telegram.api import ALLOWED_UPDATES, Api, TokenRejected
from sayso_bot.channels.telegram.gaps import GapWatch
from sayso_bot.channels.telegram.inbound import NOT_HANDLED, Inbound
from sayso_bot.channels.telegram.retry import Retry
from sayso_gate.model.errors import Undeliverable
from sayso_gate.rules.config import ConfigError

_SECRET_HEADER = "X-Telegram-Bot-Api-Secret-Token"
_HEARTBEAT = 20
_BETWEEN_REGISTRATIONS = 1  # Telegram throttles faster ones


class Webhook:
    def __init__(self, api: Api, inbound: Inbound, services: ChannelServices, url: str, token: str) -> None:
        self._api = api
        self._inbound = inbound
        self._services = services
        self._url = url
        # Derived, so that every replica knows it and nobody can forget to set it.
        self._secret = hmac.digest(token.encode(), b"sayso telegram webhook", "sha256").hex()
        services.router.add_post(unquote(urlsplit(url).path) or "/", self._receive)

    async def prepare(self) -> None:
        await self._api.me()
        try:
            await self._register()
        except TokenRejected:
            raise
        except Undeliverable as refusal:
            fix = "give a public https URL on port 443, 80, 88 or 8443, or remove the key to use long polling"
            raise ConfigError(f"telegram.webhook_url: {refusal}; {fix}") from None

    async def listen(self) -> None:
        gaps, retry = GapWatch(self._services), Retry("listen for Telegram's webhook")
        registered = False  # start-up may have failed to, or the last leader polled and removed the webhook
        while True:
            async with retry.attempt():
                await gaps.listening()
                if not registered:
                    await asyncio.sleep(_BETWEEN_REGISTRATIONS)
                    await self._register()
                    registered = True
                await asyncio.sleep(_HEARTBEAT)

    async def _register(self) -> None:
        await self._api.call(
            lambda bot: bot.set_webhook(self._url, allowed_updates=ALLOWED_UPDATES, secret_token=self._secret)
        )

    async def _receive(self, request: web.Request) -> web.Response:
        offered = request.headers.get(_SECRET_HEADER, "").encode(errors="replace")
        if not hmac.compare_digest(offered, self._secret.encode()):
            return web.Response(status=401, text="The secret token is missing or wrong.")
        try:
            update = await request.json()
        except (ValueError, LookupError, RecursionError):  # LookupError: an unknown charset
            return web.Response(status=400, text="The body is not JSON.")
        try:
            await self._inbound.receive(update)
        except NOT_HANDLED:
            return web.Response(status=503, text="Not committed; send it again.")
        return web.Response()
