"""One reviewer's record on one pattern, worked out from its marks."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from sayso_gate.learning.patterns import Threshold
from sayso_storage.learning_records import Mark, MarkKind

LAPSE = timedelta(days=30)
REFUSALS = (MarkKind.REJECTED, MarkKind.EDITED)


@dataclass(slots=True)
class Tally:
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


def tally(marks: Sequence[Mark], reviewer: str, now: datetime) -> Tally:
    """`marks` are everyone's, oldest first. A month without a decision from this reviewer wipes their record."""
    record = Tally()
    for mark in marks:
        if mark.reviewer == reviewer and mark.kind in (MarkKind.APPROVED, *REFUSALS):
            record = _unless_lapsed(record, mark.at)
            record.last_at = mark.at
            record.rejected += mark.kind is MarkKind.REJECTED
            record.edited += mark.kind is MarkKind.EDITED
            if mark.kind is MarkKind.APPROVED:
                record.approved += 1
                record.streak += 1
                record.largest_amount = max(record.largest_amount, mark.amount or 0)
        if mark.kind in REFUSALS:
            record.streak, record.largest_amount, record.refused_at = 0, 0, mark.at
    return _unless_lapsed(record, now)


def _unless_lapsed(record: Tally, now: datetime) -> Tally:
    return Tally(refused_at=record.refused_at) if record.last_at and now - record.last_at >= LAPSE else record
