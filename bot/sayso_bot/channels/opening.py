"""Starts the chat channels that are configured.

A channel is a folder here with two modules. `settings` holds its configuration table as `Settings` and is cheap to
import. `channel` holds `open_channel(settings, services)`, and is imported only when that table is present.
It may add `setup`, for `sayso init`, and `checkup`, for `sayso doctor`. Nothing outside the folder lists it.
"""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from importlib import import_module

from aiohttp import web

from sayso_bot.channels.commands.menu import Commands
from sayso_gate.engine.clock import Clock
from sayso_gate.engine.leases import Leases
from sayso_gate.engine.tasks import Supervisor
from sayso_gate.features.cards.channel import Channel
from sayso_gate.features.cards.form_state import FormState
from sayso_gate.features.cards.interactions import Interactions
from sayso_gate.features.cards.pacer import Pacer
from sayso_gate.features.cards.redrawing import Redrawing
from sayso_gate.services import Services
from sayso_storage.channel_status import ChannelStatus
from sayso_storage.chats import ChannelMemory


@dataclass(frozen=True)
class ChannelServices:
    """What a channel may use."""

    interactions: Interactions
    commands: Commands
    form_state: FormState
    redrawing: Redrawing
    pacer: Pacer
    leases: Leases
    tasks: Supervisor
    memory: ChannelMemory
    status: ChannelStatus
    clock: Clock
    router: web.UrlDispatcher


@asynccontextmanager
async def open_channels(services: Services, router: web.UrlDispatcher) -> AsyncIterator[dict[str, Channel]]:
    async with AsyncExitStack() as stack:
        channels = {}
        for name, settings in services.rights.config.channels.items():
            memory = ChannelMemory(services.database, name)
            given = ChannelServices(
                interactions=services.interactions(name),
                commands=Commands(services, name),
                form_state=FormState(memory, services.keys),
                redrawing=Redrawing(services.database, services.requests, services.outbox, name),
                pacer=Pacer(services.database, name),
                leases=services.leases,
                tasks=services.tasks,
                memory=memory,
                status=ChannelStatus(services.database, name),
                clock=services.clock,
                router=router,
            )
            opened = import_module(f"sayso_bot.channels.{name}.channel").open_channel(settings, given)
            channels[name] = await stack.enter_async_context(opened)
        yield channels
