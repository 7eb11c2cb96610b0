"""Reads patterns back from their entries, with all that the judge needs to say whether they pass."""

from collections.abc import AsyncIterator, Collection, Iterable, Sequence

from sayso_gate.engine.clock import Clock
from sayso_gate.engine.rights import Rights
from sayso_gate.model.keys import Keys
from sayso_gate.model.learning import EVERYONE, Entries
from sayso_gate.rules.learning.judge import Judge
from sayso_gate.rules.learning.patterns import Family
from sayso_gate.rules.learning.recorded import RecordedPattern
from sayso_storage import learning
from sayso_storage.db.database import Database
from sayso_storage.learning import EntryStore

_BATCH = 100


class Recall:
    def __init__(self, database: Database, rights: Rights, entries: EntryStore, keys: Keys, clock: Clock) -> None:
        self._database = database
        self._rights = rights
        self._entries = entries
        self._keys = keys
        self._clock = clock

    async def patterns(self, keys: Collection[bytes]) -> list[RecordedPattern]:
        return self._patterns_in(await self._entries.look_up(keys), keys)

    async def with_entries(self, keys: Collection[bytes]) -> tuple[list[RecordedPattern], Entries]:
        """As `patterns` and then `entries_for`, but no entry is read twice."""
        own = await self._entries.look_up(keys)
        patterns = self._patterns_in(own, keys)
        others = {key for pattern in patterns for key in pattern.matched.keys}.difference(keys)
        return patterns, {**await self._entries.look_up(others), **own}

    def _patterns_in(self, entries: Entries, keys: Collection[bytes]) -> list[RecordedPattern]:
        described = ([entry for entry in entries.get(key, ()) if entry.family] for key in keys)  # not erased refusals
        newest = (found[-1] for found in described if found)
        known = (entry for entry in newest if entry.family in set(Family))  # a newer release may know others
        return [RecordedPattern(self._rights.config, self._keys, entry) for entry in known]

    async def entries_for(self, patterns: Iterable[RecordedPattern]) -> Entries:
        return await self._entries.look_up({key for pattern in patterns for key in pattern.matched.keys})

    async def batches(self, reviewer: str = EVERYONE) -> AsyncIterator[list[RecordedPattern]]:
        """All patterns that bear an entry of theirs. Their names are not indexed, so a search reads them all."""
        start: bytes | None = b""
        while start is not None:
            keys = await learning.pattern_keys(self._database, reviewer, start, _BATCH + 1)
            yield await self.patterns(keys[:_BATCH])
            start = keys[_BATCH] if len(keys) > _BATCH else None

    async def with_parts(self, pattern: RecordedPattern) -> list[RecordedPattern]:
        """The pattern and, if it is "every known shell reader", each reader on record in its place."""
        if not pattern.is_all_readers:
            return [pattern]
        return [part async for batch in self.batches() for part in batch if part.is_part_of(pattern.entry.key)]

    async def passes_on(self, patterns: Collection[RecordedPattern]) -> set[str]:
        """The reviewers whose record or grant lets any of these pass now."""
        entries, now = await self.entries_for(patterns), self._clock.now()
        return {reviewer for pattern in patterns for reviewer in pattern.passes_on(entries, now)}

    async def has_earned(self, pattern: RecordedPattern, reviewers: Sequence[str]) -> bool:
        """Whether the approvals of any of them would let it pass, apart from grants and "Keep asking"."""
        entries = await self.entries_for([pattern])
        judge = Judge(pattern.matched, entries, reviewers, None, self._keys, self._clock.now())
        return judge.has_earned(pattern.scoped)
