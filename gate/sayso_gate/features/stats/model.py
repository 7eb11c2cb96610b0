"""The report on reviewers' burden, as the API and `sayso stats --json` give it. A share of nothing is null."""

from datetime import date, datetime

from msgspec import Struct

from sayso_storage.stats import AgreedPattern, RejectedTool


class RequestCounts(Struct, frozen=True):
    """The five counts from `asked` to `repeated` add up to `total`.

    `automatic_share` is `policy` and `learned` over `total`. `repeated` came again after a rejection, `escalated` went
    past the first stage, `expired` had no answer, and `unclaimed` were approved but never run.
    """

    total: int
    asked: int
    policy: int
    learned: int
    denied: int
    repeated: int
    automatic_share: float | None
    escalated: int
    expired: int
    unclaimed: int


class DecisionCounts(Struct, frozen=True):
    """Each vote of a quorum counts, and `rejected` includes replans and revocations.

    Times run from the asking of a revision to its answer. `quick_share` is the share of approvals given within
    `quick_seconds`.
    """

    total: int
    approved: int
    rejected: int
    edited: int
    median_seconds: float | None
    p90_seconds: float | None
    quick_share: float | None


class Person(Struct, frozen=True):
    """`interruptions` are the requests that reached this reviewer's stage, by today's routes."""

    reviewer: str
    interruptions: int
    decisions: DecisionCounts


class Day(Struct, frozen=True):
    day: date  # in UTC
    requests: RequestCounts
    decisions: DecisionCounts


class Band(Struct, frozen=True):
    """The decisions that took longer than the band before allows, and at most this long."""

    up_to_seconds: int | None
    decisions: int


class Relaxable(Struct, frozen=True):
    """A tool that was never refused, and the change of configuration that would make it ask less."""

    tool: str
    approved: int
    mend: str


class Report(Struct, frozen=True):
    """Covers the requests made from `since` to `until`. A share or time with nothing behind it is null.

    If the window reached into erased history, `since` is moved up to `erased_before`. `most_rejected` holds the ten
    tools with the most rejections. `agreed` holds the ten most approved patterns that at least two reviewers approved
    and nobody rejected or edited. `relaxable` holds up to ten tools that could ask less.
    """

    since: datetime
    until: datetime
    erased_before: datetime | None
    quick_seconds: int
    requests: RequestCounts
    decisions: DecisionCounts
    spread: list[Band]
    people: list[Person]
    days: list[Day]
    most_rejected: list[RejectedTool]
    agreed: list[AgreedPattern]
    relaxable: list[Relaxable]
