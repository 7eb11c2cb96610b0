"""What is on record for one reviewer or `EVERYONE`: decisions, patterns, and opt-outs to be asked."""

from collections.abc import Iterator

from msgspec import Struct, structs

from sayso_gate.engine.clock import Clock
from sayso_gate.engine.requests import Requests
from sayso_gate.features.learning.pattern_view import GrantView, PatternView, State
from sayso_gate.features.learning.recall import Recall
from sayso_gate.features.ranking import Place
from sayso_gate.features.search import words_of
from sayso_gate.model.learning import EVERYONE, NOBODY, RECENT_DECISIONS, DecisionRecord, Entries, EntryKind, id_of
from sayso_gate.model.request import Request, Verb
from sayso_gate.rules.learning.judge import tally
from sayso_gate.rules.learning.patterns import NOT_BY_APPROVALS, ONLY_BY_GRANT, Family
from sayso_gate.rules.learning.recorded import RecordedPattern
from sayso_gate.rules.learning.terms import covered_by
from sayso_storage import learning
from sayso_storage.db.database import Database

WINDOW = 1000  # patterns that are ranked together
_BATCH = 100


class Switch(Struct, frozen=True, kw_only=True):
    """Learned approval is off."""

    reviewer: str
    tool: str | None  # or a pattern's name; none for every tool


class DecisionPage(Struct, frozen=True):
    items: list[DecisionRecord]
    next: str | None


class PatternPage(Struct, frozen=True):
    items: list[PatternView]
    next: str | None
    switched_off: list[Switch]
    held: bool  # nothing unlocks until the operator confirms a restored or rewound database


class LearningRecords:
    def __init__(self, database: Database, requests: Requests, recall: Recall, clock: Clock) -> None:
        self._database = database
        self._requests = requests
        self._recall = recall
        self._clock = clock

    async def decisions(self, reviewer: str, limit: int = 50, after: str | None = None) -> DecisionPage:
        """Newest first."""
        found = await learning.decisions(self._database, reviewer, int(after) if after else None, limit + 1)
        ids = list(found)[:limit]
        requests = {one.id: one for one in await self._requests.outlines({found[number].request_id for number in ids})}
        items = [_completed(found[number], requests.get(found[number].request_id)) for number in ids]
        return DecisionPage(items, str(ids[-1]) if len(found) > limit else None)

    async def patterns(
        self, reviewer: str, limit: int = 50, after: str | None = None, text: str = "", state: State | None = None
    ) -> PatternPage:
        """Those that hold every word of `text`. For `EVERYONE`, a pattern has an item for each of its reviewers."""
        words, place = words_of(text), Place.of(after)
        keys = await learning.pattern_keys(self._database, reviewer, bytes.fromhex(place.start), WINDOW + 1)
        views: list[PatternView] = []
        for first in range(0, len(window := keys[:WINDOW]), _BATCH):
            views += await self.described(reviewer, window[first : first + _BATCH])
        ranked = sorted((view for view in views if view.fits(words, state)), key=lambda view: view.rank)
        items, after = place.page(ranked, limit, keys[WINDOW].hex() if len(keys) > WINDOW else None)
        return PatternPage(items, after, await self.switched_off(reviewer), await learning.is_held(self._database))

    async def switched_off(self, reviewer: str) -> list[Switch]:
        """Their own switches, and the operator's for everyone."""
        entries = await learning.switches(self._database, reviewer)
        return [Switch(reviewer=entry.reviewer, tool=entry.tool) for entry in entries]

    async def described(self, reviewer: str, keys: list[bytes]) -> list[PatternView]:
        patterns, entries = await self._recall.with_entries(keys)
        now = self._clock.now()
        arguments = await self._arguments(patterns, entries)
        views: list[PatternView] = []
        for pattern in patterns:
            passes_on = set(pattern.passes_on(entries, now))
            # "Keeps asking" on "every known shell reader" is true only while no single reader passes.
            if pattern.is_all_readers and _keeping_asking(pattern, entries):
                passes_on = await self._recall.passes_on(await self._recall.with_parts(pattern))
            views += self._views(reviewer, pattern, entries, passes_on, arguments.get(pattern.entry.key))
        return views

    async def _arguments(self, patterns: list[RecordedPattern], entries: Entries) -> dict[bytes, str]:
        """By key. Entries hold no argument, so these come from the latest request that taught each pattern."""
        taught_by = {
            pattern.entry.key: entry.request_id
            for pattern in patterns
            if pattern.depends_on_arguments
            for entry in entries.get(pattern.entry.key, ())
            if entry.request_id
        }
        briefs = {one.id: one.brief for one in await self._requests.outlines(list(set(taught_by.values())))}
        arguments = {}
        for pattern in patterns:
            if brief := briefs.get(taught_by.get(pattern.entry.key, "")):
                gone = "not kept in history" if brief.conceals else "none"
                arguments[pattern.entry.key] = pattern.arguments_in(brief) or gone
        return arguments

    def _views(
        self, reviewer: str, pattern: RecordedPattern, entries: Entries, passes_on: set[str], arguments: str | None
    ) -> Iterator[PatternView]:
        now, newest, scoped = self._clock.now(), pattern.entry, pattern.scoped
        on_it = entries.get(scoped.key, ())
        only_by_grant = scoped.pattern.family in ONLY_BY_GRANT
        for name in sorted({entry.reviewer for entry in on_it} - {NOBODY}) if reviewer == EVERYONE else [reviewer]:
            record = tally(on_it, name, now)
            grants = [entry for entry in on_it if entry.kind is EntryKind.GRANTED and entry.reviewer == name]
            yield PatternView(
                id=id_of(scoped.key),
                name=newest.name,
                arguments=arguments,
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
                never_passes=scoped.pattern.family is Family.NEVER,
                approvals_to_go=None
                if scoped.pattern.family in NOT_BY_APPROVALS
                else record.approvals_to_go(scoped.threshold, RECENT_DECISIONS),
                unlocked=name in passes_on and pattern.judge(entries, name, now).justifications() is not None,
                keep_asking=bool(_keeping_asking(pattern, entries) & {name, EVERYONE}),
                grants=[
                    GrantView(
                        id=grant.id,
                        given_at=grant.at,
                        request_id=grant.request_id,
                        workflow=grant.workflow,
                        until=grant.until,
                        covers=covered_by(grant, arguments),
                    )
                    for grant in grants
                    if pattern.is_in_force(grant, entries, now)
                ],
                passes_on=sorted(passes_on),
            )


def _completed(decision: DecisionRecord, request: Request | None) -> DecisionRecord:
    """With what the request keeps: its action, and a reason that followed the tap."""
    if request is None:
        return decision
    own = (vote.comment for vote in request.votes if vote.reviewer == decision.reviewer)
    late = request.comment if decision.verb in (Verb.REJECT, Verb.REVOKE) else None
    if decision.verb == Verb.APPROVE:
        late = next(own, None)
    return structs.replace(decision, action=request.brief.gist, comment=late or decision.comment)


def _keeping_asking(pattern: RecordedPattern, entries: Entries) -> set[str]:
    return {entry.reviewer for entry in entries.get(pattern.entry.key, ()) if entry.kind is EntryKind.KEEP_ASKING}
