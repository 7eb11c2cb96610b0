"""What runs around the rules in a gate: channels, background work and the HTTP server."""

import socket
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from aiohttp import web

from sayso_bot.channels.opening import open_channels
from sayso_bot.inbox.app import mount_inbox
from sayso_bot.server.state import write_private
from sayso_gate.api.app import build_app
from sayso_gate.api.limits import server_limits
from sayso_gate.audit.head import HEAD_FILE
from sayso_gate.audit.sealer import sealing
from sayso_gate.background.loops import in_background, repeat
from sayso_gate.background.outbox import Deliver, Outbox
from sayso_gate.background.timers import sweep
from sayso_gate.callbacks.delivery import CallbackDelivery
from sayso_gate.callbacks.jobs import CALLBACK_JOB
from sayso_gate.chats.card_delivery import CardDelivery
from sayso_gate.chats.notices import UNLOCK_JOB, UnlockDelivery
from sayso_gate.chats.reminders import REMINDER_JOB, ReminderDelivery, sweep_reminders
from sayso_gate.core import Core
from sayso_gate.people import sign_in
from sayso_gate.people.groups import GroupRefresher
from sayso_gate.people.presence import Restaffing
from sayso_gate.privacy.retention import sweep_history
from sayso_gate.restoring import Recovery
from sayso_gate.steps.context import CARD_JOB


@asynccontextmanager
async def serving(
    core: Core, home: Path, listener: socket.socket, url: str, drain_seconds: float
) -> AsyncIterator[None]:
    async with AsyncExitStack() as stack:
        recovery = Recovery(core, home, write_private)
        await recovery.check()
        core.rule_out_rewind = recovery.check_soon
        await stack.enter_async_context(sealing(core, home / HEAD_FILE, write_private))  # ends after all that writes
        await stack.enter_async_context(core.refusals.summarising())
        await sign_in.end_for_removed(core)
        await sign_in.note_address(core, url)
        app = build_app(core)
        mount_inbox(app, core)
        channels = await stack.enter_async_context(open_channels(core, app.router))
        groups = GroupRefresher(core, channels)
        await groups.catch_up()
        couriers: dict[str, Deliver] = {
            CARD_JOB: CardDelivery(core, channels),
            CALLBACK_JOB: CallbackDelivery(core),
            REMINDER_JOB: ReminderDelivery(core, channels),
            UNLOCK_JOB: UnlockDelivery(core, channels),
        }
        await stack.enter_async_context(Outbox(core, couriers).delivering())
        await stack.enter_async_context(
            in_background(
                repeat(lambda: sweep(core)),
                repeat(lambda: sweep_history(core)),
                repeat(lambda: sweep_reminders(core)),
                repeat(recovery.watch),
                repeat(Restaffing(core)),
                groups.run(),
                repeat(core.waiters.pulse),
                core.listener.listen_forever(),
                core.listener.send_forever(),
            )
        )
        # No access log: a URL may hold a sign-in token. Cancellation frees the waits of clients that have left.
        runner = web.AppRunner(
            app, access_log=None, handler_cancellation=True, shutdown_timeout=drain_seconds, **server_limits()
        )
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        stack.callback(core.waiters.close)
        await web.SockSite(runner, listener, backlog=socket.SOMAXCONN).start()
        yield
