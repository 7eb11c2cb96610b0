"""The report on reviewers' burden, as the API and `sayso stats --json` give it. A share of nothing is null."""

from datetime import date, datetime

from msgspec import Struct

from sayso_storage.stats import AgreedPattern, RejectedTool


class RequestCounts(Struct, frozen=True):
    """The five counts from `asked` to `repeated` add up to `total`."""

    total: int
    asked: int
    policy: int
    learned: int
    denied: int
    repeated: int
    automatic_share: float | None
    escalated: int
    expired: int  # with no answer
    unclaimed: int  # approved, and never run


class DecisionCounts(Struct, frozen=True):
    total: int
    approved: int
    rejected: int  # replans too
    edited: int
    median_seconds: float | None
    p90_seconds: float | None
    quick_share: float | None  # of approvals, those given within `Report.quick_seconds`


class Person(Struct, frozen=True):
    reviewer: str
    interruptions: int  # requests that reached their stage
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
    since: datetime
    until: datetime
    erased_before: datetime | None  # if set, the window reached into erased history, and `since` was moved up to here
    quick_seconds: int
    requests: RequestCounts
    decisions: DecisionCounts
    spread: list[Band]
    people: list[Person]
    days: list[Day]
    most_rejected: list[RejectedTool]
    agreed: list[AgreedPattern]
    relaxable: list[Relaxable]
