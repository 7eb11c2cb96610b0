"""What is used of each limit, for the operator or for one reviewer."""

from datetime import datetime
from decimal import Decimal
from typing import Literal

from msgspec import Struct

from sayso_gate.engine.clock import Clock
from sayso_gate.engine.rights import Rights
from sayso_gate.features.limits.limits import Limits
from sayso_gate.model.charge import CounterUse
from sayso_gate.rules.config import Config
from sayso_gate.rules.config.policy import Limit

DEFAULT_TOP = 20
HELD_NOTICE = (
    "Every limit counts as reached: the database went back in time, so its totals may be too low. "
    "No call that the gate makes passes unasked. "
    "The operator ends this with `sayso limits --acknowledge`."
)


class LimitView(Struct, frozen=True, kw_only=True):
    name: str
    sum: str | None  # none if it counts calls
    per: str | None
    max: Decimal
    window_seconds: float
    then: Literal["ask", "deny"]
    route: str | None
    totals: list[CounterUse]  # the highest first
    more: int  # how many lower totals are left out
    withheld: bool  # its totals may come from other routes than the reader's, so none is listed


class LimitReport(Struct, frozen=True):
    items: list[LimitView]
    held: bool  # every limit counts as reached, until the operator acknowledges a restore or a rewind
    at: datetime  # where each window ends


class LimitReports:
    def __init__(self, limits: Limits, rights: Rights, clock: Clock) -> None:
        self._limits = limits
        self._rights = rights
        self._clock = clock

    async def report(self, reviewer: str | None, top: int = DEFAULT_TOP) -> LimitReport:
        """With no reviewer, for the operator, who sees all."""
        config = self._rights.config
        routes = set(config.all_routes if reviewer is None else config.first_stages(reviewer))
        items = []
        for limit in config.limits:
            bound = _requesters_under(config, limit)
            own = {name for name in bound if config.requesters[name].route in routes}
            sees_all = reviewer is None or limit.route in routes or bool(own and own == bound)
            if sees_all or own:
                items.append(await self._view(limit, None if sees_all else own, top))
        return LimitReport(items, await self._limits.is_held(), self._clock.now())

    async def _view(self, limit: Limit, only_of: set[str] | None, top: int) -> LimitView:
        """A customer's total does not say which requesters made it, so it takes the right to see them all."""
        withheld = False
        if only_of is None or limit.per is None:
            totals, in_use = await self._limits.fullest(limit, top)
        elif limit.per.source.strip() == "requester":
            totals, _ = await self._limits.fullest(limit, top + len(self._rights.config.requesters))
            totals = [total for total in totals if total.per in only_of]
            totals, in_use = totals[:top], len(totals)
        else:
            totals, in_use, withheld = [], 0, True
        return LimitView(
            name=limit.name,
            sum=limit.sum.source if limit.sum else None,
            per=limit.per.source if limit.per else None,
            max=limit.max,
            window_seconds=limit.window.total_seconds(),
            then=limit.then,
            route=limit.route,
            totals=totals,
            more=in_use - len(totals),
            withheld=withheld,
        )


def _requesters_under(config: Config, limit: Limit) -> set[str]:
    return {name for name in config.requesters if limit.when.holds({"requester": name}) is not False}
