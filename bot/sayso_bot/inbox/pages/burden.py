"""How much the gate asks of its reviewers, as charts."""

from datetime import timedelta

from aiohttp import web

from sayso_bot.inbox.charts import stacked
from sayso_bot.inbox.page import Visit, page
from sayso_gate.features.stats.model import Day
from sayso_gate.model.errors import Invalid

routes = web.RouteTableDef()

_PERIODS = ("7", "30", "90")  # in days


@routes.get("/burden")
@page
async def burden(visit: Visit) -> web.Response:
    period = visit.http.query.get("days", _PERIODS[0])
    if period not in _PERIODS:
        raise Invalid("bad_days", f"The number of days is one of: {', '.join(_PERIODS)}.")
    first_day = visit.services.clock.now().date() - timedelta(days=int(period) - 1)  # so that no past day is cut short
    report = await visit.services.stats.report_for(visit.reviewer, first_day.isoformat())
    chart = stacked([(f"{day.day.day} {day.day:%b}", _how_settled(day)) for day in report.days])
    return visit.render("burden.html", report=report, chart=chart, period=period, periods=_PERIODS)


def _how_settled(day: Day) -> dict[str, int]:
    counts = day.requests
    refused = counts.denied + counts.repeated
    return {"asked": counts.asked, "learned": counts.learned, "policy": counts.policy, "refused": refused}
