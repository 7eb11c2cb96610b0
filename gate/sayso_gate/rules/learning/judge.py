"""Whether what people have said so far lets an action through, and if not, what one more approval would teach."""

import hmac
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from sayso_gate.model.keys import Keys
from sayso_gate.model.learning import EVERYONE, RECENT_DECISIONS, Entries, EntryKind, PatternEntry
from sayso_gate.model.request import Justification, Verb
from sayso_gate.rules.learning.matching import PatternMatch, ScopedPattern, grant_signature
from sayso_gate.rules.learning.patterns import ONLY_BY_GRANT, Family, Threshold

LAPSE = timedelta(days=30)

REFUSALS = (EntryKind.REJECTED, EntryKind.EDITED)


@dataclass(slots=True)
class Tally:
    """One reviewer's record on one pattern, worked out from its entries."""

    approved: int = 0
    rejected: int = 0
    edited: int = 0
    streak: int = 0  # approvals since anyone last rejected or edited
    largest_amount: float = 0  # in that streak
    last_at: datetime | None = None
    refused_at: datetime | None = None  # by anyone

    @property
    def decisions(self) -> int:
        return self.approved + self.rejected + self.edited

    @property
    def rate(self) -> float:
        return self.approved / self.decisions if self.decisions else 0

    @property
    def confidence(self) -> float:
        return min(0.95, self.decisions / 10)

    def meets(self, threshold: Threshold) -> bool:
        return self.streak >= threshold.decisions and threshold.accepts(self.rate)

    def approvals_to_go(self, threshold: Threshold, most: int) -> int | None:
        """None if not even `most` more would do."""
        for more in range(max(threshold.decisions - self.streak, 0), most + 1):
            if threshold.accepts((self.approved + more) / (self.decisions + more)):
                return more
        return None


def tally(entries: Sequence[PatternEntry], reviewer: str, now: datetime) -> Tally:
    """`entries` are everyone's, oldest first. A month without a decision from this reviewer wipes their record."""
    record = Tally()
    for entry in entries:
        if entry.reviewer == reviewer and entry.kind in (EntryKind.APPROVED, *REFUSALS):
            record = _unless_lapsed(record, entry.at)
            record.last_at = entry.at
            record.rejected += entry.kind is EntryKind.REJECTED
            record.edited += entry.kind is EntryKind.EDITED
            if entry.kind is EntryKind.APPROVED:
                record.approved += 1
                record.streak += 1
                record.largest_amount = max(record.largest_amount, entry.amount or 0)
        if entry.kind in REFUSALS:
            record.streak, record.largest_amount, record.refused_at = 0, 0, entry.at
    return _unless_lapsed(record, now)


def _unless_lapsed(record: Tally, now: datetime) -> Tally:
    return Tally(refused_at=record.refused_at) if record.last_at and now - record.last_at >= LAPSE else record


@dataclass(frozen=True, slots=True)
class Judge:
    matched: PatternMatch
    entries: Entries
    reviewers: Sequence[str]  # those of the first stage who may vote on this request
    workflow: str | None
    keys: Keys
    now: datetime

    def justifications(self) -> tuple[Justification, ...] | None:
        """A justification for every pattern of the action, or None if people must be asked."""
        if self.matched.gap:
            return None
        found = [self.justification(scoped) for scoped in self.matched.patterns]
        return tuple(filter(None, found)) if found and all(found) else None

    def justification(self, scoped: ScopedPattern) -> Justification | None:
        return next(
            filter(None, (self._justification_from(scoped, reviewer) for reviewer in self._willing(scoped))), None
        )

    def listens_to(self, reviewer: str) -> bool:
        """Whether their record and grants count for every pattern of the action."""
        return all(reviewer in self._willing(scoped) for scoped in self.matched.patterns)

    def has_earned(self, scoped: ScopedPattern) -> bool:
        """Whether approvals alone would let it pass, grants and wishes to be asked aside."""
        records = ((name, self._tally(scoped, name)) for name in self.reviewers)
        return any(
            self._unlocks(scoped, own) or self._as_one_of_all_readers(scoped, name, own) for name, own in records
        )

    def teaches(self) -> tuple[str, ...]:
        """For the card: how far an approval would take each pattern that is still locked."""
        where = " in this workspace" if self.matched.workspace else ""
        lines = []
        for scoped in self.matched.patterns:
            if scoped.pattern.family in ONLY_BY_GRANT or self.justification(scoped):
                continue
            records = [self._tally(scoped, reviewer) for reviewer in self._willing(scoped)]
            ways = [(record.approvals_to_go(scoped.threshold, RECENT_DECISIONS), record.streak) for record in records]
            if reachable := [(to_go, streak) for to_go, streak in ways if to_go]:
                to_go, streak = min(reachable)
                lines.append(f"{streak + 1} of {streak + to_go} until {scoped.pattern.name}{where} stops asking")
        return tuple(lines)

    def offers(self) -> tuple[Verb, ...]:
        """The grants that the card may offer."""
        patterns = self.matched.patterns
        if self.matched.gap or not patterns or not all(self._willing(scoped) for scoped in patterns):
            return ()
        if patterns[0].pattern.family is Family.UNDECLARED:
            earned = any(
                self._tally(patterns[0], name).meets(patterns[0].threshold) for name in self._willing(patterns[0])
            )
            return (Verb.ALLOW_ALWAYS,) if earned else ()
        return (Verb.ALLOW_RUN,) if self.workflow else ()

    def _willing(self, scoped: ScopedPattern) -> list[str]:
        """The reviewers whose records count: all but those who have asked to be asked."""
        if self.entries.get(self.matched.action_key):
            return []
        together = self.matched.all_readers if scoped.pattern.family is Family.SHELL_READER else None
        unwilling = self._keep_asking([*self.matched.switch_keys, scoped.key, (together or scoped).key])
        return [] if EVERYONE in unwilling else [name for name in self.reviewers if name not in unwilling]

    def _keep_asking(self, keys: Iterable[bytes]) -> set[str]:
        return {
            entry.reviewer for key in keys for entry in self.entries.get(key, ()) if entry.kind is EntryKind.KEEP_ASKING
        }

    def _justification_from(self, scoped: ScopedPattern, reviewer: str) -> Justification | None:
        record = self._tally(scoped, reviewer)
        if self._unlocks(scoped, record):
            return _justification(scoped, reviewer, record)
        for entry in self.entries.get(scoped.key, ()):
            if entry.kind is EntryKind.GRANTED and entry.reviewer == reviewer and self.stands(entry, record):
                return _justification(scoped, reviewer, record, grant="run" if entry.workflow else "always")
        return self._as_one_of_all_readers(scoped, reviewer, record)

    def _unlocks(self, scoped: ScopedPattern, record: Tally) -> bool:
        earned = record.meets(scoped.threshold) and (self.matched.amount or 0) <= record.largest_amount
        return earned and scoped.pattern.family not in ONLY_BY_GRANT

    def _as_one_of_all_readers(self, scoped: ScopedPattern, reviewer: str, own: Tally) -> Justification | None:
        """A reader that anyone has refused must earn its own threshold again."""
        together = self.matched.all_readers
        if together and scoped.pattern.family is Family.SHELL_READER and own.refused_at is None:
            record = self._tally(together, reviewer)
            if record.meets(together.threshold):
                return _justification(together, reviewer, record)
        return None

    def stands(self, grant: PatternEntry, record: Tally) -> bool:
        return (
            hmac.compare_digest(grant.signature or b"", grant_signature(self.keys, grant))
            and grant.workflow in (None, self.workflow)
            and (grant.until is None or self.now < grant.until)
            and (record.refused_at is None or record.refused_at < grant.at)
            and (self.matched.amount or 0) <= (grant.amount or 0)
        )

    def _tally(self, scoped: ScopedPattern, reviewer: str) -> Tally:
        return tally(self.entries.get(scoped.key, ()), reviewer, self.now)


def _justification(scoped: ScopedPattern, reviewer: str, record: Tally, grant: str | None = None) -> Justification:
    return Justification(
        pattern=scoped.pattern.name,
        reviewer=reviewer,
        rate=round(record.rate, 3),
        decisions=record.decisions,
        grant=grant,
    )
