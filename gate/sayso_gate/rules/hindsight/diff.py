"""Judges the same history under two configurations, and tells which requests would fare otherwise."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from msgspec import Struct

from sayso_gate.model.json import Json
from sayso_gate.model.lifecycle import Move
from sayso_gate.model.request import OPEN
from sayso_gate.rules.config import Config
from sayso_gate.rules.config.policy import Verdict
from sayso_gate.rules.hindsight.losses import assess_past, require_person
from sayso_gate.rules.hindsight.past import PastCall, Unknown
from sayso_gate.rules.hindsight.totals import Totals
from sayso_gate.rules.transitions.limits import limited

_STRICTNESS = {"allow": 0, "ask": 1, "deny": 2}


class Fate(Struct, frozen=True):
    """What policy and limits make of a request. Only one that asks has a route."""

    verdict: Verdict
    route: str | None = None
    quorum: int | None = None
    self_approval: bool | None = None

    @property
    def strictness(self) -> tuple[int, int, bool]:
        return _STRICTNESS[self.verdict], self.quorum or 0, self.self_approval is False


class Changed(Struct, frozen=True):
    id: str
    requester: str
    tool: str
    before: Fate
    after: Fate
    reason: str  # for `after`

    @property
    def direction(self) -> str:
        if self.after.strictness == self.before.strictness:
            return "rerouted"
        return "laxer" if self.after.strictness < self.before.strictness else "stricter"


class Unjudged(Struct, frozen=True):
    id: str
    reason: str


class _World:
    """History as it would have gone under one configuration."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self.totals = Totals(config)

    def judge(self, call: PastCall, at: datetime) -> tuple[Fate, str]:
        assessment = assess_past(self._config, call)
        if assessment.verdict != "deny":
            assessment = limited(self._config, assessment, self.totals.exceeded_by(call, at))
        if assessment.verdict != "ask":
            return Fate(assessment.verdict), assessment.reasons[0]
        route = self._config.route(assessment.route)
        require_person(self._config, call, assessment.route)
        if not self._config.can_exclude(route, call.requester, call.on_behalf_of):  # a limit brought the route
            return Fate("deny"), f"{assessment.reasons[0]}. The route {assessment.route} needs a known on_behalf_of"
        return Fate("ask", assessment.route, route.quorum, route.self_approval), assessment.reasons[0]

    def claim(self, call: PastCall, at: datetime) -> None:
        """Whoever is asked is taken to say yes, since the call did run."""
        if not self._config.limits:
            return
        try:
            if self.judge(call, at)[0].verdict != "deny":
                self.totals.charge(call, at, is_sure=True)
        except Unknown:
            self.totals.charge(call, at, is_sure=False)


class PolicyDiff:
    """Takes the rows of the audit export from `start` on, oldest first, and judges the requests made `since`."""

    def __init__(self, before: Config, after: Config, since: datetime) -> None:
        self._worlds = _World(before), _World(after)
        self._since = since
        windows = [limit.window for limit in (*before.limits, *after.limits)]
        self._has_limits = bool(windows)
        self._unclaimed: set[str] = set()  # open requests that fare the same so far, but may not fit at their claim
        self.start = since - max(windows, default=timedelta())  # earlier claims count towards the first totals
        self.requests = 0

    def take(self, row: Json) -> Iterator[Changed | Unjudged]:
        request_id = row["request_id"]
        if row["kind"] == "created" and row["at"] >= self._since and not row.get("is_question"):
            self.requests += 1
            if finding := self._compare(row):
                yield finding
            elif self._has_limits:
                self._unclaimed.add(request_id)
        elif row["kind"] == Move.CLAIM:
            if request_id in self._unclaimed and row.get("revision") == 1 and (finding := self._compare(row)):
                yield finding
            self._claim(row)
        if "status" in row and row["status"] not in OPEN:
            self._unclaimed.discard(request_id)

    def _compare(self, row: Json) -> Changed | Unjudged | None:
        try:
            call = PastCall.of(row)
            (before, _), (after, reason) = (world.judge(call, row["at"]) for world in self._worlds)
        except Unknown as why:
            return Unjudged(row["request_id"], str(why))
        if before == after:
            return None
        return Changed(row["request_id"], call.requester, call.action.tool, before, after, reason)

    def _claim(self, row: Json) -> None:
        for world in self._worlds:
            try:
                world.claim(PastCall.of(row), row["at"])
            except Unknown:
                world.totals.charge_erased(row["at"])
