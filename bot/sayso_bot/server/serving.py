"""What runs around the rules in a gate: channels, background work and the HTTP server."""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from pathlib import Path

from aiohttp import web

from sayso_bot.channels.opening import open_channels
from sayso_bot.inbox.app import mount_inbox
from sayso_bot.server.connections import Connections
from sayso_bot.server.process import head_file, recovery_of
from sayso_gate.api.app import build_app
from sayso_gate.api.body import server_limits
from sayso_gate.engine.outbox import Deliver
from sayso_gate.features.agents.digest import DIGEST_JOB
from sayso_gate.features.agents.finishing import FINISHED_JOB
from sayso_gate.features.audit.sealer import Sealer
from sayso_gate.features.callbacks import CallbackDelivery
from sayso_gate.features.calls.http import HttpSender
from sayso_gate.features.cards.delivery import CardDelivery
from sayso_gate.features.cards.failures import announce_failure
from sayso_gate.features.cards.folding import FOLD_JOB, Folding
from sayso_gate.features.cards.notices import UnlockDelivery
from sayso_gate.features.cards.reminders import REMINDER_JOB, Reminders
from sayso_gate.features.people.groups import GroupRefresher
from sayso_gate.features.people.leavers import LeaverWatch
from sayso_gate.features.people.sign_in import SIGN_IN_JOB
from sayso_gate.model.errors import Outdated
from sayso_gate.rules.transitions.callbacks import CALLBACK_JOB
from sayso_gate.rules.transitions.context import CARD_JOB
from sayso_gate.rules.transitions.decide import UNLOCK_JOB
from sayso_gate.rules.transitions.failures import FAILURE_JOB
from sayso_gate.services import Services


@asynccontextmanager
async def serving(services: Services, home: Path, listener: socket.socket, drain_seconds: float) -> AsyncIterator[None]:
    database, keys, clock = services.database, services.keys, services.clock
    rights, requests, tasks = services.rights, services.requests, services.tasks
    async with AsyncExitStack() as stack:
        await services.halts.keep()
        recovery = recovery_of(services, home)
        with suppress(Outdated):  # then its watch does this, as soon as the gate is on the epoch
            await recovery.check()
        recovery.outdate_copies()
        stack.callback(recovery.outdate_copies)
        services.requests.rule_out_rewind = recovery.check_soon
        services.requests.store.required_head = recovery.head_for_spending
        # Entered first, so that it ends after all that writes events.
        sealer = Sealer(database, clock, keys, head_file(services, home), services.feed.note_head)
        await stack.enter_async_context(sealer.sealing(tasks))
        await stack.enter_async_context(services.refusals.summarising(tasks))
        await stack.enter_async_context(services.upstreams.watching(tasks))
        app = build_app(services)
        mount_inbox(app, services)
        channels = await stack.enter_async_context(open_channels(services, app.router))
        groups = GroupRefresher(database, rights, services.leases, clock, channels)
        await groups.catch_up()
        reminders = Reminders(database, rights, requests, services.outbox, clock, channels)
        folding = Folding(database, rights, requests, keys, channels)
        handlers: dict[str, Deliver] = {
            CARD_JOB: CardDelivery(database, rights, requests, folding, channels),
            FOLD_JOB: folding.deliver,
            CALLBACK_JOB: CallbackDelivery(rights, keys, clock),
            DIGEST_JOB: partial(services.digests.deliver, channels),
            SIGN_IN_JOB: partial(services.sign_ins.announce, channels),
            FINISHED_JOB: partial(services.finishing.deliver, channels),
            FAILURE_JOB: partial(announce_failure, database, rights, requests, channels),
            REMINDER_JOB: reminders.deliver,
            UNLOCK_JOB: UnlockDelivery(rights, services.recall, keys, services.clock, channels),
        }
        await stack.enter_async_context(services.outbox.delivering(handlers, overtakable={CALLBACK_JOB}))
        await stack.enter_async_context(
            tasks.running(
                timers=services.timers.keep_firing,
                waiter_leases=services.waiter_leases.keep_sweeping,
                retention=services.eraser.sweep_history,
                charges=services.limits.keep_sweeping,
                results=services.calls.keep_sweeping,
                reminders=reminders.sweep,
                agents=services.agents.keep_writing,
                digests=services.digests.sweep,
                recovery=recovery.watch,
                halts=services.halts.watch,
                restaffing=services.presence.restaff,
                groups=groups.keep_fresh,
                leavers=LeaverWatch(database, rights, requests, services.leases, clock, channels).watch,
            )
        )
        await stack.enter_async_context(
            tasks.always_running(
                waiters=services.waiters.keep_polling,
                listener=requests.listener.listen,
                notifier=requests.listener.send,
            )
        )
        services.senders["http"] = http_sender = HttpSender()
        stack.push_async_callback(http_sender.close)
        connections = Connections()
        app.middlewares.insert(0, connections.note_calls)
        # No access log: a URL may hold a sign-in token. Cancellation frees the waits of clients that have left.
        runner = web.AppRunner(
            app, access_log=None, handler_cancellation=True, shutdown_timeout=drain_seconds, **server_limits()
        )
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        stack.push_async_callback(services.sending.drain, drain_seconds)
        stack.callback(services.waiters.close)
        stack.callback(services.feed.close)
        assert runner.server
        port = await asyncio.get_running_loop().create_server(
            connections.watching(runner.server), sock=listener, backlog=socket.SOMAXCONN
        )
        stack.callback(port.close)
        yield
