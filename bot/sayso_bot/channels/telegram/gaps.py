"""Notices when no replica has listened for so long that Telegram may have dropped a tap."""

import time
from datetime import datetime

from sayso_bot.channels.opening import ChannelServices

TAP_AGAIN = "Sayso was out of reach for a while. If you pressed a button in that time, please tap again."
_TAP_MEMORY = 150
_NOTE_EVERY = 10
_KEY = "listened_at"


class GapWatch:
    """For one term as the leading replica."""

    def __init__(self, services: ChannelServices) -> None:
        self._services = services
        # Wall time, which counts a laptop's sleep but not a drill's jump of the gate's clock.
        self._noted_at: float | None = None

    async def listening(self) -> None:
        """Call it whenever updates are known to get through."""
        if self._noted_at is None:
            silence = await self._since_last_term()
        elif 0 <= (silence := time.time() - self._noted_at) < _NOTE_EVERY:  # negative if the clock was set back
            return
        if silence > _TAP_MEMORY:
            await self._services.redrawing.refresh_open_cards(TAP_AGAIN)
        await self._services.memory.set(_KEY, self._services.clock.now().isoformat())
        self._noted_at = time.time()

    async def _since_last_term(self) -> float:
        stored = await self._services.memory.get(_KEY)
        return (self._services.clock.now() - datetime.fromisoformat(stored)).total_seconds() if stored else 0
