"""Whether what people have said so far lets an action through, and if not, what one more approval would teach.

An action passes only if each of its patterns has a justification from a first-stage reviewer: a streak of approvals, or
a grant. Anyone's refusal of a pattern ends the streaks and grants on it. Entries that are missing, lapsed or wrongly
signed justify nothing, so the action is put to people.
"""

import hmac
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal

from msgspec import Struct

from sayso_gate.model.keys import Keys
from sayso_gate.model.learning import EVERYONE, RECENT_DECISIONS, Entries, EntryKind, PatternEntry, id_of
from sayso_gate.model.request import Always, Justification, Verb
from sayso_gate.rules.learning.grants import as_command, grant_signature, renewed
from sayso_gate.rules.learning.matching import PatternMatch, ScopedPattern
from sayso_gate.rules.learning.patterns import NOT_BY_APPROVALS, ONLY_BY_STANDING_GRANT, TRUST, Family, Threshold

LAPSE = timedelta(days=30)

REFUSALS = (EntryKind.REJECTED, EntryKind.EDITED)
_DECISIONS = (EntryKind.APPROVED, *REFUSALS)


@dataclass(slots=True)
class Tally:
    """One reviewer's record on one pattern, worked out from its entries."""

    approved: int = 0
    rejected: int = 0
    edited: int = 0
    streak: int = 0  # approvals since anyone last rejected or edited
    largest_amount: Decimal = Decimal(0)  # in that streak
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
        is_refusal = entry.kind in REFUSALS
        if entry.reviewer == reviewer and entry.kind in _DECISIONS:
            record = _unless_lapsed(record, entry.at)
            record.last_at = entry.at
            if is_refusal:
                record.rejected += entry.kind is EntryKind.REJECTED
                record.edited += entry.kind is EntryKind.EDITED
            else:
                record.approved += 1
                record.streak += 1
                if entry.amount:
                    record.largest_amount = max(record.largest_amount, entry.amount)
        if is_refusal:
            record.streak, record.largest_amount, record.refused_at = 0, Decimal(0), entry.at
    return _unless_lapsed(record, now)


def _unless_lapsed(record: Tally, now: datetime) -> Tally:
    return Tally(refused_at=record.refused_at) if record.last_at and now - record.last_at >= LAPSE else record


class Judge(Struct, frozen=True):
    matched: PatternMatch
    entries: Entries
    reviewers: Sequence[str]  # those of the first stage who may vote on this request
    workflow: str | None
    keys: Keys
    now: datetime
    _tallies: dict[tuple[bytes, str], Tally] = {}  # by key and reviewer; each judge has its own

    def justifications(self) -> tuple[Justification, ...] | None:
        """A justification for every pattern of the action, or None if people must be asked."""
        if self.matched.gap:
            return None
        found = [self.justification(scoped) for scoped in self.matched.patterns]
        return tuple(filter(None, found)) if found and all(found) else None

    def justification(self, scoped: ScopedPattern) -> Justification | None:
        for reviewer in self._willing(scoped):
            if found := self._justification_from(scoped, reviewer):
                return found
        return None

    def listens_to(self, reviewer: str) -> bool:
        """Whether their record and grants count for every pattern of the action."""
        return all(reviewer in self._willing(scoped) for scoped in self.matched.patterns)

    def has_earned(self, scoped: ScopedPattern) -> bool:
        """Whether approvals alone would let it pass, apart from grants and "Keep asking"."""
        records = ((name, self._tally(scoped, name)) for name in self.reviewers)
        return any(
            self._unlocks(scoped, own) or self._as_one_of_all_readers(scoped, name, own) for name, own in records
        )

    def teaches(self) -> tuple[str, ...]:
        """For the card: how far an approval would take each pattern that is still locked."""
        where = " in this workspace" if self.matched.workspace else ""
        lines = []
        for scoped in self.matched.patterns:
            if (
                scoped.pattern.family in NOT_BY_APPROVALS
                or self.matched.coverage.leaves_sandbox
                or self.justification(scoped)
            ):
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
        if self.matched.gap or not patterns or not all(map(self._willing, patterns)):
            return ()
        is_exact = patterns[0].pattern.family is Family.UNDECLARED
        needs_standing = self.matched.coverage.leaves_sandbox or any(
            scoped.pattern.family in ONLY_BY_STANDING_GRANT for scoped in patterns
        )
        offered = {
            Verb.ALLOW_RUN: self.workflow and not (is_exact or needs_standing),
            Verb.ALLOW_ALWAYS: self._is_often_approved(patterns[0]) if is_exact else self.always(),
            Verb.TRUST_PROJECT: self._would_trust_do(),
        }
        return tuple(verb for verb, wanted in offered.items() if wanted)

    def always(self) -> Always | None:
        """What "Always allow" must cover for this to pass. None if it cannot, or if trusting the project would do."""
        lacking = self._lacking()
        grants = [scoped.pattern.grant for scoped in lacking if scoped.pattern.grant]
        if len(grants) < len(lacking) or all(grant == TRUST for grant in grants):
            return None
        if grants[0].on.family is Family.ANNOTATED_READ:
            return Always()
        commands = tuple(dict.fromkeys(map(as_command, lacking)))
        return Always(commands=commands, runs_code=any(grant.runs_code for grant in grants))

    def renewals(self) -> list[tuple[PatternEntry, PatternEntry]]:
        """For an action that passes: each standing grant that covers a part of it, and that grant renewed."""
        used = dict.fromkeys(
            grant
            for scoped in self.matched.patterns
            if scoped.grant_key
            for reviewer in self._willing(scoped)
            for grant in self._standing_grants(scoped, reviewer)
        )
        return [(grant, after) for grant in used if (after := renewed(self.keys, grant, self.now))]

    def _lacking(self) -> list[ScopedPattern]:
        return [scoped for scoped in self.matched.patterns if not self.justification(scoped)]

    def _is_often_approved(self, scoped: ScopedPattern) -> bool:
        return any(self._tally(scoped, name).meets(scoped.threshold) for name in self._willing(scoped))

    def _would_trust_do(self) -> bool:
        if all(scoped.pattern.grant != TRUST for scoped in self.matched.patterns):
            return False
        lacking = self._lacking()
        if not lacking or any(scoped.pattern.grant != TRUST for scoped in lacking):
            return False
        return any(map(self.heeds_trust_of, self.reviewers))

    def heeds_trust_of(self, reviewer: str) -> bool:
        """Not if they, or the operator, chose to keep asking in place of trusting this project."""
        trusted = (scoped.grant_key for scoped in self.matched.patterns if scoped.pattern.grant == TRUST)
        return not self._keep_asking(filter(None, trusted)) & {reviewer, EVERYONE}

    def _willing(self, scoped: ScopedPattern) -> list[str]:
        """The reviewers whose records count: all but those who have asked to be asked."""
        if self.entries.get(self.matched.action_key):
            return []
        together = self.matched.all_readers if scoped.pattern.family is Family.SHELL_READER else None
        unwilling = self._keep_asking(
            {*self.matched.switch_keys, scoped.key, (together or scoped).key, *_command_key(scoped)}
        )
        return [] if EVERYONE in unwilling else [name for name in self.reviewers if name not in unwilling]

    def _keep_asking(self, keys: Iterable[bytes]) -> set[str]:
        on, kind = self.entries, EntryKind.KEEP_ASKING
        return {entry.reviewer for key in keys if key in on for entry in on[key] if entry.kind is kind}

    def _justification_from(self, scoped: ScopedPattern, reviewer: str) -> Justification | None:
        record = self._tally(scoped, reviewer)
        is_contained = not self.matched.coverage.leaves_sandbox
        if is_contained and self._unlocks(scoped, record):
            return _justification(scoped, reviewer, record)
        for grant in self._standing_grants(scoped, reviewer):
            kind = "project" if grant.family == Family.PROJECT else "always"
            return _justification(scoped, reviewer, record, grant.key, grant=kind)
        if not is_contained or scoped.pattern.family in ONLY_BY_STANDING_GRANT:
            return None
        for grant in self._grants_on(scoped.key, reviewer):
            if not grant.is_standing_grant and self.stands(grant, record):
                return _justification(scoped, reviewer, record, grant="run" if grant.workflow else "always")
        return self._as_one_of_all_readers(scoped, reviewer, record)

    def _standing_grants(self, scoped: ScopedPattern, reviewer: str) -> Iterator[PatternEntry]:
        """Theirs that cover the pattern. A later refusal of it takes only this pattern out of a project's trust."""
        needed = scoped.pattern.grant
        if needed is None or scoped.grant_key is None:
            return
        keys = [scoped.grant_key]
        if needed == TRUST:
            keys = [scoped.key, *keys] if self.heeds_trust_of(reviewer) else [scoped.key]
        for key in keys:
            for grant in self._grants_on(key, reviewer):
                if grant.is_standing_grant and set(needed.flags) <= set(grant.flags):
                    records = (self._tally_on(on, reviewer) for on in {key, scoped.key})
                    if all(self.stands(grant, record) for record in records):
                        yield grant

    def _grants_on(self, key: bytes, reviewer: str) -> Iterator[PatternEntry]:
        entries, kind = self.entries.get(key, ()), EntryKind.GRANTED
        return (entry for entry in entries if entry.kind is kind and entry.reviewer == reviewer)

    def _unlocks(self, scoped: ScopedPattern, record: Tally) -> bool:
        earned = record.meets(scoped.threshold) and (self.matched.amount or 0) <= record.largest_amount
        return earned and scoped.pattern.family not in NOT_BY_APPROVALS

    def _as_one_of_all_readers(self, scoped: ScopedPattern, reviewer: str, own: Tally) -> Justification | None:
        """A reader that anyone has refused must earn its own threshold again."""
        together = self.matched.all_readers
        if together and scoped.pattern.family is Family.SHELL_READER and own.refused_at is None:
            record = self._tally(together, reviewer)
            if record.meets(together.threshold):
                return _justification(together, reviewer, record, scoped.key)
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
        return self._tally_on(scoped.key, reviewer)

    def _tally_on(self, key: bytes, reviewer: str) -> Tally:
        if (key, reviewer) not in self._tallies:
            self._tallies[key, reviewer] = tally(self.entries.get(key, ()), reviewer, self.now)
        return self._tallies[key, reviewer]


def _command_key(scoped: ScopedPattern) -> list[bytes]:
    return [scoped.grant_key] if scoped.grant_key and scoped.pattern.grant != TRUST else []


def _justification(
    scoped: ScopedPattern, reviewer: str, record: Tally, *other_keys: bytes, grant: str | None = None
) -> Justification:
    return Justification(
        pattern=scoped.pattern.name,
        reviewer=reviewer,
        rate=round(record.rate, 3),
        decisions=record.decisions,
        grant=grant,
        pattern_ids=tuple(dict.fromkeys(map(id_of, (scoped.key, *other_keys)))),
    )
