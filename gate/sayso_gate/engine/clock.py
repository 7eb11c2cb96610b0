"""The database's time, as last heard. Tests and drills move it forward instead of sleeping."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from time import monotonic, time

LONGEST_STANDSTILL_SECONDS = 1
BEAT_SECONDS = 0.5

log = logging.getLogger(__name__)


@dataclass
class Sleep:
    seconds: float


def to_last_beat(seconds: float) -> float:
    """`seconds`, shortened so that they end on a beat.

    Waking costs more than most of what is done then, and work that starts together shares its reads. So what need not
    end at an exact moment ends on a beat.
    """
    return seconds - (asyncio.get_running_loop().time() + seconds) % BEAT_SECONDS


class Clock:
    def __init__(self) -> None:
        self.ahead = timedelta()
        self._offset = 0.0  # seconds by which the database is ahead of this machine
        self._latest = 0.0
        self._wall_lead = time() - monotonic()  # changes only when this machine's clock is set, or the machine sleeps
        self._sleepers: set[asyncio.Event] = set()

    def now(self) -> datetime:
        """After a small correction backwards it stands still until time has caught up."""
        reading = self._wall_time() + self._offset
        if self._latest - reading > LONGEST_STANDSTILL_SECONDS:
            log.warning("The database's clock has been set back by %.0f seconds.", self._latest - reading)
            self._latest = reading
        self._latest = max(self._latest, reading)
        return datetime.fromtimestamp(self._latest, UTC) + self.ahead

    def set(self, database_time: datetime, asked_at: float) -> None:
        """The database read its time between `asked_at` and now, by this machine's clock.

        A slow answer says little, so the offset moves only as far as it must to fit.
        """
        heard, answered_at = database_time.timestamp(), self._wall_time()
        if asked_at <= answered_at:  # else this machine's clock was set back in between
            self._offset = min(max(self._offset, heard - answered_at), heard - asked_at)

    def has_passed(self, span: timedelta, since: datetime) -> bool:
        """For pauses. One that seems to have begun in the future is over too, or it would last as long as the step."""
        return not -timedelta(seconds=LONGEST_STANDSTILL_SECONDS) <= self.now() - since < span

    def advance(self, seconds: float) -> None:
        """Jump forward, and end every sleep."""
        self.ahead += timedelta(seconds=seconds)
        for sleeper in self._sleepers:
            sleeper.set()

    @asynccontextmanager
    async def then_sleep(self, seconds: float, wake: asyncio.Event | None = None) -> AsyncIterator[Sleep]:
        """Run the block, then sleep, to the nearest beat. The block may shorten the sleep, which makes it exact.

        The sleep ends early if `wake` is set or the clock jumps. It is listening from the start of the block, so a
        signal that comes after the block has looked for work is not missed.
        """
        wake, sleep = wake or asyncio.Event(), Sleep(seconds)
        wake.clear()
        self._sleepers.add(wake)
        try:
            yield sleep
            is_exact = sleep.seconds < max(seconds, BEAT_SECONDS)
            with suppress(TimeoutError):
                async with asyncio.timeout(sleep.seconds if is_exact else to_last_beat(seconds + BEAT_SECONDS / 2)):
                    await wake.wait()
        finally:
            self._sleepers.discard(wake)

    def _wall_time(self) -> float:
        """This machine's time. If that has been set back, the offset makes up for it: the database's may not be."""
        wall = time()
        lead = wall - monotonic()
        if (step := self._wall_lead - lead) > LONGEST_STANDSTILL_SECONDS:
            log.warning("This machine's clock has been set back by %.0f seconds.", step)
            self._offset += step
        self._wall_lead = lead
        return wall
