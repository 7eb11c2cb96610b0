"""Keeps learning from unlocking anything, in a database that may lack later refusals and choices."""

from sayso_gate.engine.clock import Clock
from sayso_gate.model.change import Event
from sayso_gate.model.keys import Keys
from sayso_gate.model.learning import EVERYONE, EntryKind, PatternEntry
from sayso_gate.rules.learning.matching import switch_key
from sayso_storage import learning
from sayso_storage.db.database import Database

HELD_BECAUSE = "Nothing learned passes: the database went back in time, and may lack later refusals and choices."
HELD_NOTICE = f"{HELD_BECAUSE} The operator ends this with `sayso learned confirm`."


class LearningHold:
    """To the judge it is one more opt-out for everyone, which only `confirm` takes back."""

    def __init__(self, database: Database, keys: Keys, clock: Clock) -> None:
        self._database = database
        self._key = switch_key(keys, None)
        self._clock = clock

    async def begin(self) -> None:
        """Does nothing if no approval is on record."""
        now = self._clock.now()
        entry = PatternEntry(key=self._key, kind=EntryKind.KEEP_ASKING, at=now, reviewer=EVERYONE, name="")
        await learning.add_hold(self._database, entry)

    async def in_force(self) -> bool:
        return await learning.is_held(self._database)

    async def confirm(self) -> bool:
        """The operator's word that the records are up to date. False if nothing waited for it."""
        if held := await self.in_force():
            await learning.drop_hold(self._database, Event("learning_confirmed", None, {}), self._clock.now())
        return held
