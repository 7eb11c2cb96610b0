"""Which stages of a route are worth waiting for: those with somebody to ask, within their hours."""

from datetime import datetime
from typing import TYPE_CHECKING

from sayso_gate.model.request import Request

if TYPE_CHECKING:  # the review commands import this module, and pydantic would double their start
    from sayso_gate.rules.config import Config

# Why a stage ended, or was passed over, without waiting.
NOBODY_AVAILABLE = "nobody_available"
OUTSIDE_HOURS = "outside_hours"


def why_passed_over(config: "Config", request: Request, number: int, moment: datetime) -> str | None:
    """None if the stage is asked. The last that has any voter always is."""
    if not (later := _later_voters(config, request, number)):
        return None
    route, away = config.route(request.route), config.roster.away
    stage = route.stages[number]
    if (hours := stage.working_hours) and not hours.cover(moment) and later - away:
        return OUTSIDE_HOURS
    voters = route.voters_of(number, config.principals(request))
    if config.names_people(request.route, number) and away.issuperset(voters):
        return NOBODY_AVAILABLE
    return None


def lost_its_quorum(config: "Config", request: Request) -> bool:
    """Whether leavers have left the open stages too few voters, while a later stage has more. A question needs one."""
    if request.question or not (config.leavers and (later := _later_voters(config, request, request.stage))):
        return False
    voters = config.route(request.route).voters(request.stage, config.principals(request))
    leavers = config.leavers_on(request.route, request.stage)
    return len(voters) < request.quorum <= len(voters) + len(leavers) and not later.issubset(voters)


def staffed_from(config: "Config", request: Request, number: int, moment: datetime) -> int:
    """The first stage from this one on that is not passed over."""
    while why_passed_over(config, request, number, moment):
        number += 1
    return number


def stage_ends_at(config: "Config", request: Request, number: int, opened_at: datetime) -> datetime:
    """At its timeout, or when its hours end if somebody can take over. The last stage waits until the deadline."""
    stages = config.route(request.route).stages
    if number + 1 >= len(stages):
        return request.expires_at
    due_at, hours = min(request.expires_at, opened_at + stages[number].timeout), stages[number].working_hours
    if hours and _later_voters(config, request, number) - config.roster.away:
        return hours.end_between(opened_at, due_at) or due_at
    return due_at


def _later_voters(config: "Config", request: Request, number: int) -> set[str]:
    route = config.route(request.route)
    voters: set[str] = set()
    for stage in range(number + 1, len(route.stages)):
        voters.update(route.voters_of(stage, config.principals(request)))
    return voters
