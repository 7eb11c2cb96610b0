"""Starts and stops the Slack channel."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable
from contextlib import AsyncExitStack, asynccontextmanager
from typing import TypeVar

import aiohttp

from sayso_bot.channels.opening import ChannelServices
from sayso_bot.channels.slack.api import SlackApi
from sayso_bot.channels.slack.directory import SlackChannelWithDirectory
from sayso_bot.channels.slack.inbound import Inbound
from sayso_bot.channels.slack.membership import Membership
from sayso_bot.channels.slack.settings import Settings
from sayso_bot.channels.slack.signed_http import add_events_route
from sayso_bot.channels.slack.socket_mode import SocketMode
from sayso_bot.channels.slack.socket_report import SocketReport
from sayso_gate.features.cards.channel import Channel
from sayso_gate.model.errors import TryAgain, Undeliverable
from sayso_gate.rules.config import ConfigError

log = logging.getLogger(__name__)

_Result = TypeVar("_Result")

_CALL_TIMEOUT = aiohttp.ClientTimeout(total=30, sock_connect=5)
_TOKEN_CHECK_SECONDS = 3


@asynccontextmanager
async def open_channel(settings: Settings, services: ChannelServices) -> AsyncIterator[Channel]:
    async with AsyncExitStack() as stack:
        session = await stack.enter_async_context(aiohttp.ClientSession(timeout=_CALL_TIMEOUT))
        api = SlackApi(settings, session, services.pacer)
        membership = Membership(api)
        await _try_token("bot_token", membership.home())

        inbound = Inbound(api, membership, services)
        stack.push_async_callback(inbound.close)
        if settings.signing_secret:
            add_events_route(services.router, inbound.app, settings.signing_secret.get_secret_value())
        if settings.app_token:
            sockets = SocketMode(api, inbound.app, settings.app_token.get_secret_value(), SocketReport(services.status))
            sockets.first_url = await _try_token("app_token", sockets.new_url())
            await stack.enter_async_context(services.tasks.running(slack=sockets.listen))
        yield SlackChannelWithDirectory(api, membership, services.memory)


async def _try_token(key: str, first_use: Awaitable[_Result]) -> _Result | None:
    """A wrong token stops the gate. An outage at Slack does not."""
    try:
        return await asyncio.wait_for(first_use, _TOKEN_CHECK_SECONDS)
    except Undeliverable as refusal:
        raise ConfigError(f"slack.{key}: {refusal}") from None
    except (TryAgain, TimeoutError) as failure:
        log.warning("Starting with slack.%s unchecked: %s", key, str(failure) or "Slack did not answer")
        return None
