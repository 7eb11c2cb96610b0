"""What is on record for one reviewer or `EVERYONE`: decisions, patterns, and wishes to be asked."""

import asyncio
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

from msgspec import Struct, structs

from sayso_gate.core import Core
from sayso_gate.learning.controls import all_readers_key, id_of
from sayso_gate.learning.judge import Judge
from sayso_gate.learning.lesson import Lesson, Topic, switch_key, threshold_of
from sayso_gate.learning.patterns import ALL_SHELL_READERS, ONLY_BY_GRANT, Coverage, Family, Pattern
from sayso_gate.learning.tally import tally
from sayso_storage import learning_search
from sayso_storage.learning_records import EVERYONE, DecisionRecord, Mark, MarkKind
from sayso_storage.mark_changes import NOBODY
from sayso_storage.marks import RECENT_DECISIONS, Marks
from sayso_storage.records import Verb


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


async def decisions(core: Core, reviewer: str, limit: int = 50, after: str | None = None) -> DecisionPage:
    """Newest first."""
    found = await learning_search.decisions(core.database, reviewer, int(after) if after else None, limit + 1)
    ids = list(found)[:limit]
    items = await asyncio.gather(*(_with_late_reason(core, found[number]) for number in ids))
    return DecisionPage(list(items), str(ids[-1]) if len(found) > limit else None)


async def patterns(core: Core, reviewer: str, limit: int = 50, after: str | None = None) -> PatternPage:
    """In the order of their ids. For `EVERYONE`, a pattern has an item for each of its reviewers."""
    keys = await learning_search.pattern_keys(core.database, reviewer, bytes.fromhex(after or ""), limit + 1)
    marks = await core.marks.look_up(keys[:limit])
    newest = [marks[key][-1] for key in keys[:limit] if marks.get(key)]
    related = {key for mark in newest for key in (all_readers_key(core, mark), *_switch_keys(core, mark)) if key}
    marks = {**marks, **await core.marks.look_up(related)}
    return PatternPage(
        [view for mark in newest for view in _views(core, reviewer, mark, marks)],
        keys[limit].hex() if len(keys) > limit else None,
        await switched_off(core, reviewer),
    )


async def switched_off(core: Core, reviewer: str) -> list[Switch]:
    """Their own switches, and the operator's for everyone."""
    marks = await learning_search.switches(core.database, reviewer)
    return [Switch(reviewer=mark.reviewer, tool=mark.tool) for mark in marks]


async def _with_late_reason(core: Core, decision: DecisionRecord) -> DecisionRecord:
    """One tap rejects, and a reason that follows is kept with the request."""
    request = await core.requests.get(decision.request_id) if decision.verb == Verb.REJECT else None
    return structs.replace(decision, comment=request.comment) if request and request.comment else decision


def _views(core: Core, reviewer: str, newest: Mark, marks: Marks) -> Iterator[PatternView]:
    now, lesson, on_it = core.clock.now(), _lesson_on(core, newest), marks[newest.key]
    [topic] = lesson.topics
    only_by_grant = topic.pattern.family in ONLY_BY_GRANT
    for name in sorted({mark.reviewer for mark in on_it} - {NOBODY}) if reviewer == EVERYONE else [reviewer]:
        record = tally(on_it, name, now)
        judge = Judge(lesson, marks, [name] if _may_unlock(core, name, lesson.tool) else [], None, core.keys, now)
        grants = [mark for mark in on_it if mark.kind is MarkKind.GRANTED and mark.reviewer == name]
        yield PatternView(
            id=id_of(topic.key),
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
            approvals_to_go=None if only_by_grant else record.approvals_to_go(topic.threshold, RECENT_DECISIONS),
            unlocked=judge.ground(topic) is not None,
            keep_asking=any(mark.kind is MarkKind.KEEP_ASKING and mark.reviewer in (name, EVERYONE) for mark in on_it),
            grants=[
                GrantView(workflow=grant.workflow, until=grant.until)
                for grant in grants
                if replace(judge, workflow=grant.workflow).stands(grant, record)
            ],
        )


def _lesson_on(core: Core, mark: Mark) -> Lesson:
    """An action made of this pattern alone, so that the judge itself can say whether it passes."""
    tool = mark.tool or ""

    def topic(key: bytes, pattern: Pattern) -> Topic:
        return Topic(key, pattern, threshold_of(core.config.tool(tool), pattern.family))

    pattern, together = Pattern(Family(mark.family or ""), mark.name), all_readers_key(core, mark)
    return Lesson(
        tool=tool,
        requester=mark.requester or "",
        workspace=mark.workspace,
        coverage=Coverage((pattern,)),
        topics=(topic(mark.key, pattern),),
        all_readers=topic(together, ALL_SHELL_READERS) if together else None,
        amount=None,
        action_key=b"",
        switch_keys=_switch_keys(core, mark),
    )


def _switch_keys(core: Core, mark: Mark) -> tuple[bytes, ...]:
    return switch_key(core.keys, None), switch_key(core.keys, mark.tool)


def _may_unlock(core: Core, reviewer: str, tool: str) -> bool:
    config = core.config
    asked_first = any(route.first_stage_of(reviewer) == 0 for route in config.all_routes.values())
    return asked_first and config.learning.enabled and config.tool(tool).learn
