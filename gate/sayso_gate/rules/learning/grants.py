"""The signed entries that a grant leaves, and how long they last."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from msgspec.structs import replace

from sayso_gate.model.amounts import amount_of
from sayso_gate.model.keys import Keys
from sayso_gate.model.learning import EntryKind, PatternEntry
from sayso_gate.model.request import AllowedCommand, Always, Verb
from sayso_gate.rules.learning.matching import PatternMatch, ScopedPattern
from sayso_gate.rules.learning.patterns import TRUST, Family, Pattern

RUN_GRANT = timedelta(hours=1)
STANDING_GRANT = timedelta(days=30)  # from its last use

_RENEWED_EVERY = timedelta(hours=1)  # at most, so that nearly every use writes nothing


@dataclass(frozen=True, slots=True)
class Granting:
    """One reviewer's grant on one request."""

    matched: PatternMatch
    keys: Keys
    reviewer: str
    request_id: str
    now: datetime

    def entries(self, verb: Verb, workflow: str | None, always: Always | None) -> list[PatternEntry]:
        """`always` is what the card showed, and nothing beyond it is granted."""
        if verb is Verb.TRUST_PROJECT:
            grants = self._trust()
        elif verb is Verb.ALLOW_ALWAYS and always:
            grants = self._standing(always)
        else:
            grants = self._as_matched(workflow if verb is Verb.ALLOW_RUN else None)
        return [_signed(self.keys, grant) for grant in dict.fromkeys(grants)]

    def _trust(self) -> Iterator[PatternEntry]:
        for scoped in self.matched.patterns:
            if scoped.grant_key and scoped.pattern.grant == TRUST:
                yield self._entry(scoped.grant_key, TRUST.on, STANDING_GRANT)

    def _standing(self, always: Always) -> Iterator[PatternEntry]:
        for scoped in self.matched.patterns:
            grant = scoped.pattern.grant
            is_shown = as_command(scoped) in always.commands or scoped.pattern.family is Family.ANNOTATED_READ
            if not (grant and scoped.grant_key and is_shown):
                continue
            key, on = (scoped.key, scoped.pattern) if grant == TRUST else (scoped.grant_key, grant.on)
            yield replace(self._entry(key, on, STANDING_GRANT), flags=grant.flags, runs_code=grant.runs_code)

    def _as_matched(self, workflow: str | None) -> Iterator[PatternEntry]:
        """For an hour of one workflow or, with none, until revoked."""
        for scoped in self.matched.patterns:
            yield replace(self._entry(scoped.key, scoped.pattern, RUN_GRANT if workflow else None), workflow=workflow)

    def _entry(self, key: bytes, pattern: Pattern, lasts: timedelta | None) -> PatternEntry:
        entry = self.matched.entry(key, pattern, EntryKind.GRANTED, self.reviewer, self.request_id, self.now)
        return replace(entry, until=self.now + lasts if lasts else None)


def as_command(scoped: ScopedPattern) -> AllowedCommand:
    """A part of a line, as "Always allow" names it. An everyday part is allowed by itself, without the project."""
    pattern, grant = scoped.pattern, scoped.pattern.grant
    if grant and grant != TRUST:
        return AllowedCommand(name=grant.on.name, flags=grant.flags)
    return AllowedCommand(name=f"exactly this {pattern.name}" if pattern.identity else pattern.name)


def renewed(keys: Keys, grant: PatternEntry, now: datetime) -> PatternEntry | None:
    """A standing grant after a use. None if it was given or renewed a moment ago."""
    until = now + STANDING_GRANT
    return _signed(keys, replace(grant, until=until)) if grant.until and grant.until + _RENEWED_EVERY <= until else None


def grant_signature(keys: Keys, grant: PatternEntry) -> bytes:
    # An amount is signed as a float wherever that is exact, since stored grants were signed so.
    is_exact = grant.amount is not None and amount_of(float(grant.amount)) == grant.amount
    amount = float(grant.amount or 0) if is_exact else grant.amount
    return keys.lookup_hash("grant", grant.key, grant.reviewer, grant.workflow, grant.until, amount, *grant.flags)


def _signed(keys: Keys, grant: PatternEntry) -> PatternEntry:
    return replace(grant, signature=grant_signature(keys, grant))
