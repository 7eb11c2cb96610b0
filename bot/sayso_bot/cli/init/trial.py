"""Sends a test card through a real gate that lives only for that card.

The gate has a database of its own and none of the user's policy. So no rule can answer in the person's place, the
history stays clean, and a gate that is running goes on undisturbed.
"""

import asyncio
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from sayso import AsyncGate, NotApproved, Request
from sayso_bot.cli.init.console import tell
from sayso_bot.server.process import bind, local_url, run_gate
from sayso_gate.engine.clock import Clock
from sayso_gate.model.keys import new_bearer_key
from sayso_gate.rules.config import ChannelSettings, Config
from sayso_gate.services import Services
from sayso_storage import outbox

_REDRAW_SECONDS = 5


async def send_test_card(channel: str, settings: ChannelSettings, ids: Mapping[str, str], seconds: float) -> Request:
    """Ask the reviewers whose chat ids are given by name. Returns the request once it is answered or has expired."""
    key = new_bearer_key()
    config = Config.model_validate(
        {
            "listen": "127.0.0.1:0",
            "channels": {channel: settings},
            "requesters": {"sayso-init": {"key": key}},
            "reviewers": {name: {"chat_ids": {channel: user}} for name, user in ids.items()},
        }
    )
    with tempfile.TemporaryDirectory(prefix="sayso-") as folder, bind(config) as listener:
        async with (
            run_gate(config, Path(folder), listener, Clock()) as services,
            AsyncGate(local_url(listener), key) as gate,
        ):
            try:
                return await _ask(gate, channel, seconds)
            finally:
                await _cards_redrawn(services)


async def _ask(gate: AsyncGate, channel: str, seconds: float) -> Request:
    try:
        claim = await gate.ask(
            "say_hello",
            {"message": "Hello from Sayso"},
            summary="A test card from sayso init. Tap Approve; nothing will run.",
            expires_in=seconds,
            on_pending=lambda _: tell(f"A test card is on its way to {channel.title()}. Tap Approve."),
        )
    except NotApproved as refusal:
        if refusal.request is None:
            raise
        return refusal.request
    await gate.report(claim.request, ok=True)
    return claim.request


async def _cards_redrawn(services: Services) -> None:
    """A card must not keep buttons that nobody will answer."""
    with suppress(TimeoutError):
        async with asyncio.timeout(_REDRAW_SECONDS):
            while await outbox.due_lanes(services.database, services.clock.now()):  # noqa: ASYNC110 (it has no signal)
                await asyncio.sleep(0.05)
