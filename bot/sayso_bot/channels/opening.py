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
from sayso_gate.background.leases import Leases
from sayso_gate.chats.channel import Channel
from sayso_gate.chats.desk import ChatDesk
from sayso_gate.chats.pacer import Pacer
from sayso_gate.clock import Clock
from sayso_gate.core import Core
from sayso_storage.channel_memory import ChannelMemory


@dataclass(frozen=True)
class ChannelServices:
    """What a channel may use."""

    desk: ChatDesk
    commands: Commands
    pacer: Pacer
    leases: Leases
    memory: ChannelMemory
    clock: Clock
    router: web.UrlDispatcher


@asynccontextmanager
async def open_channels(core: Core, router: web.UrlDispatcher) -> AsyncIterator[dict[str, Channel]]:
    async with AsyncExitStack() as stack:
        channels = {}
        for name, settings in core.config.channels.items():
            services = ChannelServices(
                desk=ChatDesk(core, name),
                commands=Commands(core, name),
                pacer=Pacer(core.database, name),
                leases=Leases(core.database),
                memory=ChannelMemory(core.database, name),
                clock=core.clock,
                router=router,
            )
            opened = import_module(f"sayso_bot.channels.{name}.channel").open_channel(settings, services)
            channels[name] = await stack.enter_async_context(opened)
        yield channels
