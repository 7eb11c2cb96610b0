"""Templates into responses. Everything that a template prints is escaped."""

from contextvars import ContextVar
from datetime import datetime, timedelta
from functools import cache
from typing import TYPE_CHECKING

from sayso_bot.channels.cards.text import readable, visible, visible_line
from sayso_bot.channels.cards.values import shown_name, shown_value
from sayso_gate.model.wall_clock import WallClock

if TYPE_CHECKING:
    from aiohttp import web
    from jinja2 import Environment

# An imported macro cannot see the page's values, so the filter finds the reader's clock here.
_wall_clock = ContextVar[WallClock]("wall_clock")
_UNITS = (("d", timedelta(days=1)), ("h", timedelta(hours=1)), ("min", timedelta(minutes=1)))


def render(template: str, /, *, status: int = 200, **values: object) -> "web.Response":
    from aiohttp import web  # not at the top: a worker that draws a large card starts sooner without it

    return web.Response(text=fragment(template, **values), status=status, content_type="text/html")


def fragment(template: str, /, **values: object) -> str:
    _wall_clock.set(getattr(values.get("visit"), "wall_clock", None) or WallClock(names_zone=True))
    return _templates().get_template(template).render({"visit": None, "notice": None} | values)


def local_time(moment: datetime) -> str:
    return _wall_clock.get().dated(moment)


def span(length: timedelta) -> str:
    """To the nearest whole, in the largest unit that fits twice."""
    return next((f"{round(length / unit)} {name}" for name, unit in _UNITS if length >= 2 * unit), "a moment")


@cache
def _templates() -> "Environment":
    import jinja2  # on the first page, so that the gate starts without it

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("sayso_bot.inbox"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    for function in (readable, visible, visible_line, shown_name, shown_value, local_time, span):
        templates.filters[function.__name__] = function
    return templates
