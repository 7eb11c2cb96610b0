"""Whether what people have said so far lets an action through, and if not, what one more approval would teach."""

import hmac
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from sayso_gate.keys import Keys
from sayso_gate.learning.lesson import Lesson, Topic, grant_signature
from sayso_gate.learning.patterns import ONLY_BY_GRANT, Family
from sayso_gate.learning.tally import Tally, tally
from sayso_storage.learning_records import EVERYONE, Mark, MarkKind
from sayso_storage.marks import RECENT_DECISIONS, Marks
from sayso_storage.records import Ground, Verb


@dataclass(frozen=True, slots=True)
class Judge:
    lesson: Lesson
    marks: Marks
    reviewers: Sequence[str]  # those of the first stage who may vote on this request
    workflow: str | None
    keys: Keys
    now: datetime

    def grounds(self) -> tuple[Ground, ...] | None:
        """A ground for every pattern of the action, or None if people must be asked."""
        if self.lesson.gap:
            return None
        grounds = [self.ground(topic) for topic in self.lesson.topics]
        return tuple(ground for ground in grounds if ground) if grounds and all(grounds) else None

    def ground(self, topic: Topic) -> Ground | None:
        return next(filter(None, (self._ground_from(topic, reviewer) for reviewer in self._willing(topic))), None)

    def teaches(self) -> tuple[str, ...]:
        """For the card: how far an approval would take each pattern that is still locked."""
        where = " in this workspace" if self.lesson.workspace else ""
        lines = []
        for topic in self.lesson.topics:
            if topic.pattern.family in ONLY_BY_GRANT or self.ground(topic):
                continue
            records = [self._tally(topic, reviewer) for reviewer in self._willing(topic)]
            ways = [(record.approvals_to_go(topic.threshold, RECENT_DECISIONS), record.streak) for record in records]
            if reachable := [(to_go, streak) for to_go, streak in ways if to_go]:
                to_go, streak = min(reachable)
                lines.append(f"{streak + 1} of {streak + to_go} until {topic.pattern.name}{where} stops asking")
        return tuple(lines)

    def offers(self) -> tuple[Verb, ...]:
        """The grants that the card may offer."""
        topics = self.lesson.topics
        if self.lesson.gap or not topics or not all(self._willing(topic) for topic in topics):
            return ()
        if topics[0].pattern.family is Family.UNDECLARED:
            earned = any(self._tally(topics[0], name).meets(topics[0].threshold) for name in self._willing(topics[0]))
            return (Verb.ALLOW_ALWAYS,) if earned else ()
        return (Verb.ALLOW_RUN,) if self.workflow else ()

    def _willing(self, topic: Topic) -> list[str]:
        """The reviewers whose records count: all but those who have asked to be asked."""
        if self.marks.get(self.lesson.action_key):
            return []
        unwilling = self._keep_asking([*self.lesson.switch_keys, topic.key])
        return [] if EVERYONE in unwilling else [name for name in self.reviewers if name not in unwilling]

    def _keep_asking(self, keys: Iterable[bytes]) -> set[str]:
        return {mark.reviewer for key in keys for mark in self.marks.get(key, ()) if mark.kind is MarkKind.KEEP_ASKING}

    def _ground_from(self, topic: Topic, reviewer: str) -> Ground | None:
        record, family = self._tally(topic, reviewer), topic.pattern.family
        earned = record.meets(topic.threshold) and (self.lesson.amount or 0) <= record.largest_amount
        if earned and family not in ONLY_BY_GRANT:
            return _ground(topic, reviewer, record)
        for mark in self.marks.get(topic.key, ()):
            if mark.kind is MarkKind.GRANTED and mark.reviewer == reviewer and self.stands(mark, record):
                return _ground(topic, reviewer, record, grant="run" if mark.workflow else "always")
        # A reader that anyone has refused must earn its own threshold again.
        together = self.lesson.all_readers
        if together and family is Family.SHELL_READER and record.refused_at is None:
            record = self._tally(together, reviewer)
            if record.meets(together.threshold) and not self._keep_asking([together.key]) & {reviewer, EVERYONE}:
                return _ground(together, reviewer, record)
        return None

    def stands(self, grant: Mark, record: Tally) -> bool:
        return (
            hmac.compare_digest(grant.signature or b"", grant_signature(self.keys, grant))
            and grant.workflow in (None, self.workflow)
            and (grant.until is None or self.now < grant.until)
            and (record.refused_at is None or record.refused_at < grant.at)
            and (self.lesson.amount or 0) <= (grant.amount or 0)
        )

    def _tally(self, topic: Topic, reviewer: str) -> Tally:
        return tally(self.marks.get(topic.key, ()), reviewer, self.now)


def _ground(topic: Topic, reviewer: str, record: Tally, grant: str | None = None) -> Ground:
    return Ground(
        pattern=topic.pattern.name,
        reviewer=reviewer,
        rate=round(record.rate, 3),
        decisions=record.decisions,
        grant=grant,
    )
