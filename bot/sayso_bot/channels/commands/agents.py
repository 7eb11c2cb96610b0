"""Commands about what agents do when nobody is asked: who is at work, and the daily digest."""

import asyncio
import re
from collections import Counter
from datetime import time, timedelta
from zoneinfo import ZoneInfo

from sayso_bot.channels.commands.halts import halt_lines
from sayso_bot.channels.commands.invocation import Invocation
from sayso_gate.features.agents.runs import RunView, State
from sayso_gate.features.cards.channel import NOTICE_LINES, Notice
from sayso_gate.model.errors import Invalid
from sayso_gate.model.request import Agent, Request
from sayso_gate.rules.config import Caller
from sayso_gate.rules.config.values import zone_named

_LONGEST_AGO = timedelta(days=1)
_USUAL_TIME = time(18)
_SCHEDULE = re.compile(r"(?:on\b ?)?(?:(?P<hour>[01]?[0-9]|2[0-3]):(?P<minute>[0-5][0-9])\b ?)?(?P<zone>[a-z]\S*)?")
_EXAMPLE = "digest 18:00 Europe/Berlin"
_MARKS = {State.WAITING: "✋", State.WORKING: "🔧", State.FINISHED: "🏁", State.SILENT: "💤"}  # in the order shown


async def status(call: Invocation) -> Notice:
    now = call.services.clock.now()
    runs = [
        run
        for run in await call.services.agents.visible_to(Caller("reviewer", call.reviewer))
        if run.state is State.WAITING or now - run.last_heard_at < _LONGEST_AGO
    ]
    halts = halt_lines(await call.services.halts.in_effect())
    if not runs:
        return Notice("No agent on your routes has been heard from in the last 24 hours", halts)
    runs.sort(key=lambda run: list(_MARKS).index(run.state))
    shown = runs[: NOTICE_LINES - len(halts)]
    oldest = await call.services.requests.outlines(run.waiting_on[0] for run in shown if run.waiting_on)
    requests = {request.id: request for request in oldest}
    lines = tuple(
        _line(run, now - run.last_heard_at, requests.get(run.waiting_on[0]) if run.waiting_on else None)
        for run in shown
    )
    counts = Counter(run.state for run in runs)
    remarks = [f"{len(runs) - len(shown)} more are not listed."] if len(runs) > len(shown) else []
    if counts[State.SILENT]:
        remarks.append("A silent agent may be on a long command, or may have been stopped.")
    if requests:
        remarks.append(f"For the cards that you can answer: {call.prefix}pending")
    title = "Agents: " + ", ".join(f"{count} {state}" for state, count in counts.items())
    return Notice(title, halts + lines, text=" ".join(remarks))


async def digest(call: Invocation) -> Notice:
    """What is not given stays as it was."""
    digests = call.services.digests
    if call.argument == "off":
        await digests.unsubscribe(call.reviewer)
    current = await digests.subscription_of(call.reviewer)
    if call.argument not in ("", "off"):
        wanted = _SCHEDULE.fullmatch(call.argument)
        if wanted is None:
            raise call.misuse(_EXAMPLE, "digest off")
        usual_zone = call.services.rights.config.zone_of(call.reviewer) or "UTC"
        at, zone = (current.local_time, current.zone) if current else (_USUAL_TIME, usual_zone)
        if wanted["hour"]:
            at = time(int(wanted["hour"]), int(wanted["minute"]))
        if wanted["zone"]:
            zone = await _zone_named(wanted["zone"], call)
        current = await digests.subscribe(call.reviewer, call.channel, at, zone)
    if current is None:
        advice = f"It counts what passed without asking. To get it: {call.prefix}{_EXAMPLE}"
        return Notice("Your daily digest is off", text=advice)
    due = current.due_at.astimezone(ZoneInfo(current.zone))
    return Notice(
        f"Your daily digest comes at {current.local_time:%H:%M}, {current.zone} time",
        text=f"The next is on {due.day} {due:%b}. To change it: {call.prefix}{_EXAMPLE} or {call.prefix}digest off",
    )


async def _zone_named(typed: str, call: Invocation) -> str:
    try:
        return await asyncio.to_thread(zone_named, typed)
    except ValueError:
        advice = f"Nothing changed: that is no time zone. Write one as in {call.prefix}{_EXAMPLE}"
        raise Invalid("bad_zone", advice) from None


def _line(run: RunView, silence: timedelta, request: Request | None) -> str:
    """The gate's own words come first, as a long line is cut."""
    who = f"{run.requester}: {Agent(host=run.host, project=run.project, branch=run.branch).label}"
    if run.state is not State.WAITING:
        heard = ", last heard" if run.state is not State.FINISHED else ""
        return f"{_MARKS[run.state]} {run.state}{heard} {_ago(silence)} · {who}"
    if request is None:
        return f"{_MARKS[run.state]} waiting on another route · {who}"
    several = f" on {len(run.waiting_on)} requests" if len(run.waiting_on) > 1 else ""
    return f"{_MARKS[run.state]} waiting{several} · {who} · {_gist(request)}"


def _gist(request: Request) -> str:
    brief = request.brief
    subject = brief.args.get("command") or brief.args.get("path") or brief.target
    return f"{brief.tool}: {subject}" if subject else brief.tool


def _ago(span: timedelta) -> str:
    minutes = span // timedelta(minutes=1)
    if minutes < 1:
        return "just now"
    return f"{minutes} min ago" if minutes < 120 else f"{minutes // 60} h ago"
