"""What is on record for one reviewer or `EVERYONE`: decisions, patterns, and opt-outs to be asked."""

import asyncio
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

from msgspec import Struct, structs

from sayso_gate.engine.clock import Clock
from sayso_gate.engine.requests import Requests
from sayso_gate.engine.rights import Rights
from sayso_gate.features.learning.controls import all_readers_key, id_of
from sayso_gate.model.keys import Keys
from sayso_gate.model.learning import (
    EVERYONE,
    NOBODY,
    RECENT_DECISIONS,
    DecisionRecord,
    Entries,
    EntryKind,
    PatternEntry,
)
from sayso_gate.model.request import Verb
from sayso_gate.rules.learning.judge import Judge, tally
from sayso_gate.rules.learning.matching import PatternMatch, ScopedPattern, switch_key, threshold_of
from sayso_gate.rules.learning.patterns import ALL_SHELL_READERS, ONLY_BY_GRANT, Coverage, Family, Pattern
from sayso_storage import learning
from sayso_storage.db.database import Database
from sayso_storage.learning import EntryStore


class GrantView(Struct, frozen=True, kw_only=True):
    workflow: str | None  # none for "always"
    until: datetime | None


class PatternView(Struct, frozen=True, kw_only=True):
    """One reviewer's record on one pattern."""

    id: str
    name: str
    reviewer: str
    requester: str | None
    workspace: str | None
    approved: int
    rejected: int
    edited: int
    rate: float
    confidence: float
    last_decision: datetime | None
    only_by_grant: bool  # no number of approvals unlocks it
    approvals_to_go: int | None  # until its threshold is met; none if that is out of reach, or would unlock nothing
    unlocked: bool  # it passes on this record in any workflow
    keep_asking: bool
    grants: list[GrantView]

    @property
    def progress(self) -> str:
        """How near the record alone is to letting the pattern pass, in a reviewer's words."""
        if self.keep_asking:
            return "keeps asking"
        if self.unlocked:
            return "unlocked"
        return f"{self.approvals_to_go} to go" if self.approvals_to_go else "asks"


class Switch(Struct, frozen=True, kw_only=True):
    """Automatic approval is off."""

    reviewer: str
    tool: str | None  # none for every tool


class DecisionPage(Struct, frozen=True):
    items: list[DecisionRecord]
    next: str | None


class PatternPage(Struct, frozen=True):
    items: list[PatternView]
    next: str | None
    switched_off: list[Switch]


class LearningRecords:
    def __init__(
        self, database: Database, rights: Rights, requests: Requests, entries: EntryStore, keys: Keys, clock: Clock
    ) -> None:
        self._database = database
        self._rights = rights
        self._requests = requests
        self._entries = entries
        self._keys = keys
        self._clock = clock

    async def decisions(self, reviewer: str, limit: int = 50, after: str | None = None) -> DecisionPage:
        """Newest first."""
        found = await learning.decisions(self._database, reviewer, int(after) if after else None, limit + 1)
        ids = list(found)[:limit]
        items = await asyncio.gather(*(self._with_late_reason(found[number]) for number in ids))
        return DecisionPage(list(items), str(ids[-1]) if len(found) > limit else None)

    async def patterns(self, reviewer: str, limit: int = 50, after: str | None = None) -> PatternPage:
        """In the order of their ids. For `EVERYONE`, a pattern has an item for each of its reviewers."""
        keys = await learning.pattern_keys(self._database, reviewer, bytes.fromhex(after or ""), limit + 1)
        entries = await self._entries.look_up(keys[:limit])
        newest = [entries[key][-1] for key in keys[:limit] if entries.get(key)]
        newest = [entry for entry in newest if entry.family in set(Family)]  # a newer release may know others
        related = {
            key for entry in newest for key in (all_readers_key(self._keys, entry), *self._switch_keys(entry)) if key
        }
        entries = {**entries, **await self._entries.look_up(related)}
        return PatternPage(
            [view for entry in newest for view in self._views(reviewer, entry, entries)],
            keys[limit].hex() if len(keys) > limit else None,
            await self.switched_off(reviewer),
        )

    async def switched_off(self, reviewer: str) -> list[Switch]:
        """Their own switches, and the operator's for everyone."""
        entries = await learning.switches(self._database, reviewer)
        return [Switch(reviewer=entry.reviewer, tool=entry.tool) for entry in entries]

    async def _with_late_reason(self, decision: DecisionRecord) -> DecisionRecord:
        """One tap rejects, and a reason that follows is kept with the request."""
        found = await self._requests.outlines([decision.request_id] if decision.verb == Verb.REJECT else [])
        return structs.replace(decision, comment=found[0].comment) if found and found[0].comment else decision

    def _views(self, reviewer: str, newest: PatternEntry, entries: Entries) -> Iterator[PatternView]:
        now, matched, on_it = self._clock.now(), self._match_of(newest), entries[newest.key]
        [scoped] = matched.patterns
        only_by_grant = scoped.pattern.family in ONLY_BY_GRANT
        for name in sorted({entry.reviewer for entry in on_it} - {NOBODY}) if reviewer == EVERYONE else [reviewer]:
            record = tally(on_it, name, now)
            judge = Judge(
                matched, entries, [name] if self._may_unlock(name, matched.tool) else [], None, self._keys, now
            )
            grants = [entry for entry in on_it if entry.kind is EntryKind.GRANTED and entry.reviewer == name]
            yield PatternView(
                id=id_of(scoped.key),
                name=newest.name,
                reviewer=name,
                requester=newest.requester,
                workspace=newest.workspace,
                approved=record.approved,
                rejected=record.rejected,
                edited=record.edited,
                rate=round(record.rate, 3),
                confidence=record.confidence,
                last_decision=record.last_at,
                only_by_grant=only_by_grant,
                approvals_to_go=None if only_by_grant else record.approvals_to_go(scoped.threshold, RECENT_DECISIONS),
                unlocked=judge.justification(scoped) is not None,
                keep_asking=any(
                    entry.kind is EntryKind.KEEP_ASKING and entry.reviewer in (name, EVERYONE) for entry in on_it
                ),
                grants=[
                    GrantView(workflow=grant.workflow, until=grant.until)
                    for grant in grants
                    if replace(judge, workflow=grant.workflow).stands(grant, record)
                ],
            )

    def _match_of(self, entry: PatternEntry) -> PatternMatch:
        """An action made of this pattern alone, so that the judge itself can say whether it passes."""
        tool = entry.tool or ""

        def scoped(key: bytes, pattern: Pattern) -> ScopedPattern:
            return ScopedPattern(key, pattern, threshold_of(self._rights.config.tool(tool), pattern.family))

        pattern, together = Pattern(Family(entry.family or ""), entry.name), all_readers_key(self._keys, entry)
        return PatternMatch(
            tool=tool,
            requester=entry.requester or "",
            workspace=entry.workspace,
            coverage=Coverage((pattern,)),
            patterns=(scoped(entry.key, pattern),),
            all_readers=scoped(together, ALL_SHELL_READERS) if together else None,
            amount=None,
            action_key=b"",
            switch_keys=self._switch_keys(entry),
        )

    def _switch_keys(self, entry: PatternEntry) -> tuple[bytes, ...]:
        return switch_key(self._keys, None), switch_key(self._keys, entry.tool)

    def _may_unlock(self, reviewer: str, tool: str) -> bool:
        config = self._rights.config
        asked_first = any(route.first_stage_of(reviewer) == 0 for route in config.all_routes.values())
        return asked_first and config.learning.enabled and config.tool(tool).learn
