"""Who is asked, in what order and for how long: routes, their stages, and groups of reviewers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Annotated

from pydantic import AfterValidator, Field

from sayso_gate.rules.config.hours import Hours, check_hours, parse_hours
from sayso_gate.rules.config.sign_on import ProviderName
from sayso_gate.rules.config.values import (
    Duration,
    Section,
)

DEFAULT_ROUTE = "default"
DEFAULT_TIMEOUT = timedelta(hours=8)
_NO_TIME = timedelta()


class Group(Section):
    reviewers: tuple[str, ...] = ()
    chat_ids: dict[str, str] = {}  # of a platform's own group, by channel; written as `slack = …`
    sign_on: ProviderName | None = None  # a group at the single sign-on provider

    @property
    def address(self) -> str | None:
        return next((f"{channel}:{group}" for channel, group in self.chat_ids.items()), None)


class Stage(Section):
    reviewers: tuple[str, ...] = ()  # in `Config.all_routes`, with the members of `groups`, and without leavers
    groups: tuple[str, ...] = ()
    notify: tuple[str, ...] = ()
    timeout: Duration = DEFAULT_TIMEOUT
    remind_before: Duration | None = None
    hours: Annotated[str, AfterValidator(check_hours)] | None = None

    @property
    def working_hours(self) -> Hours | None:
        return parse_hours(self.hours) if self.hours else None


class Route(Section):
    quorum: int = Field(default=1, ge=1, strict=True)
    self_approval: bool = True
    claim_within: Duration = timedelta(hours=1)
    stages: tuple[Stage, ...] = Field(min_length=1)

    def reviewers(self, stage: int) -> list[str]:
        """Who may answer once `stage` has opened."""
        names: tuple[str, ...] = ()
        for opened in self.stages[: stage + 1]:
            names += opened.reviewers
        return [*dict.fromkeys(names)]

    def first_stage_of(self, reviewer: str) -> int | None:
        for number, stage in enumerate(self.stages):
            if reviewer in stage.reviewers:
                return number
        return None

    def voters(self, stage: int, principals: frozenset[str] = frozenset()) -> list[str]:
        """The reviewers, less those for whom the request is made if they may not approve their own."""
        names = self.reviewers(stage)
        return names if self.self_approval else [name for name in names if name not in principals]

    def voters_of(self, stage: int, principals: frozenset[str]) -> list[str]:
        """The voters whom this very stage asks."""
        return [name for name in self.voters(stage, principals) if name in self.stages[stage].reviewers]

    def is_laxer_than(self, other: "Route") -> bool:
        """Routes are ordered by quorum, and then by whether people may approve their own requests."""
        return (self.quorum, not self.self_approval) < (other.quorum, not other.self_approval)

    def time_allowed(self, from_stage: int, expires_in: float | None) -> timedelta:
        """The stages' timeouts together, which `expires_in` can only shorten."""
        whole = sum([stage.timeout for stage in self.stages[from_stage:]], _NO_TIME)
        return timedelta(seconds=expires_in) if expires_in and expires_in < whole.total_seconds() else whole


@dataclass(frozen=True)
class Roster:
    """What changes without a reload. It only picks among the configuration's reviewers, and can never add one."""

    away: frozenset[str] = frozenset()
    users: Mapping[str, frozenset[str]] = field(default_factory=dict)  # of a platform's group, by `CHANNEL:ID`
    deactivated: frozenset[str] = frozenset()  # accounts, as `CHANNEL:ID`
    claimed: frozenset[tuple[str, str]] = frozenset()  # a provider's group and a reviewer, by a sign-in in force
