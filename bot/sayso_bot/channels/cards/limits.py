"""Limits in words: a request's running totals for its card, and a limit's terms for a list."""

from datetime import timedelta
from typing import TYPE_CHECKING

from sayso_bot.channels.cards.model import Field
from sayso_bot.channels.cards.text import visible_line
from sayso_gate.model.amounts import exact_sum, plain_digits
from sayso_gate.model.charge import CounterUse, LimitUse
from sayso_gate.model.spans import span_in_words
from sayso_gate.model.wall_clock import WallClock

if TYPE_CHECKING:
    from sayso_gate.features.limits.report import LimitView


def running_total(use: LimitUse, clock: WallClock) -> Field:
    """A chat card is not redrawn as the total moves, so it says when its window ended.

    The requester's own text comes last, where it cannot pass for the start of the gate's sentence.
    """
    window = span_in_words(timedelta(seconds=use.window_seconds))
    if use.per is None:
        text = "Whose total this belongs to cannot be read"
    else:
        calls = " calls" if use.counts_calls else ""
        text = (
            f"{plain_digits(use.used)} of {plain_digits(use.max)}{calls} in the {window} to {clock.time(clock.now)}; "
        )
        if use.amount is None:
            text += "this amount is missing, negative or unreadable"
        else:
            text += f"this makes {plain_digits(exact_sum(use.used, use.amount))}"
    if use.held:
        text += ". After a restore, it counts as reached"
    if use.over and use.then == "deny":
        text += ". No approval passes this limit"
    whose = f" · for {visible_line(use.per)}" if use.per else ""
    return Field("Over a limit" if use.over else "Limit", f"{visible_line(use.name)}: {text}{whose}")


def terms(limit: "LimitView") -> str:
    calls = " calls" if limit.sum is None else ""
    window = span_in_words(timedelta(seconds=limit.window_seconds))
    each = f" for each {limit.per}" if limit.per else ""
    bound = f"At most {plain_digits(limit.max)}{calls} in the last {window}{each}"
    return f"{bound}. Over that, it {outcome(limit.then, limit.route)}."


def outcome(then: str, route: str | None) -> str:
    return "is denied" if then == "deny" else f"asks on the route {route}" if route else "asks"


def owner(total: CounterUse) -> str:
    return "(not kept)" if total.per is None else total.per or "In all"


def left_out(limit: "LimitView") -> str:
    """What there is to say besides its totals."""
    if limit.withheld:
        return "Its totals are not shown, since they may come from routes that do not name you."
    if limit.more:
        return f"{limit.more:,} more, none of them higher."
    return "" if limit.totals else "Nothing is used."
