"""A clock for tests whose result must not depend on how long they take, or on the time of day."""

from datetime import UTC, datetime, time, timedelta

from sayso_gate.engine.clock import Clock


class StillClock(Clock):
    """Moves only by `advance`. It starts at noon tomorrow, far from a change of date, or else `lead` seconds
    from now. The lead must outlast the test, or what the database stamps by itself would lie in the future.
    """

    def __init__(self, lead=None):
        now = datetime.now(UTC)
        noon = datetime.combine(now.date() + timedelta(days=1), time(12), UTC)
        self._still = now + timedelta(seconds=lead) if lead else noon
        super().__init__()

    def now(self):
        return self._still

    def advance(self, seconds):
        self._still += timedelta(seconds=seconds)
        super().advance(seconds)

    @property
    def ahead(self):
        """What a commit adds to the database's time, so that it judges deadlines by this clock too."""
        return self._still - datetime.now(UTC)

    @ahead.setter
    def ahead(self, _):
        pass
