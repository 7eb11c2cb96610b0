"""Starts and stops the Telegram channel."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager

from sayso_bot.channels.opening import ChannelServices
from sayso_bot.channels.telegram.addresses import Migrations
from sayso_bot.channels.telegram.answers import Answers
from sayso_bot.channels.telegram.api import TokenRejected, open_api
from sayso_bot.channels.telegram.commands import publish_menu
from sayso_bot.channels.telegram.inbound import Inbound
from sayso_bot.channels.telegram.outbound import TelegramChannel
from sayso_bot.channels.telegram.polling import Polling
from sayso_bot.channels.telegram.settings import Settings
from sayso_bot.channels.telegram.webhook import Webhook
from sayso_gate.engine.tasks import in_background
from sayso_gate.features.cards.channel import Channel
from sayso_gate.model.errors import TryAgain, Undeliverable
from sayso_gate.rules.config import ConfigError

log = logging.getLogger(__name__)

_START_WITHIN = 3


@asynccontextmanager
async def open_channel(settings: Settings, services: ChannelServices) -> AsyncIterator[Channel]:
    async with open_api(settings, services.pacer) as api, aclosing(Answers(api)) as answers:
        migrations = Migrations(services)
        inbound = Inbound(api, services, answers, migrations)
        transport = (
            Webhook(api, inbound, services, settings.webhook_url, settings.token.get_secret_value())
            if settings.webhook_url
            else Polling(api, inbound, services)
        )
        await _prepare(transport)
        async with (
            services.tasks.running(telegram=lambda: services.leases.lead("telegram:listen", transport.listen)),
            in_background(publish_menu(api)),
        ):
            yield TelegramChannel(api, migrations)


async def _prepare(transport: Polling | Webhook) -> None:
    """A mistake in the configuration stops the gate. An outage does not: other channels and the API still work."""
    try:
        await asyncio.wait_for(transport.prepare(), _START_WITHIN)
    except TokenRejected as refusal:
        raise ConfigError(f"telegram.token: {refusal}; copy the current one from @BotFather") from None
    except (TryAgain, Undeliverable, TimeoutError) as failure:
        log.warning("cannot reach Telegram, and will keep trying: %s", str(failure) or "no answer")
