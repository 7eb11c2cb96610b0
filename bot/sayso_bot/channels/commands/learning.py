"""Commands about what the gate has learned from a reviewer."""

import asyncio
import math

from sayso_bot.channels.commands.invocation import Invocation
from sayso_gate.features.cards.channel import NOTICE_LINES, Notice, NoticeButton
from sayso_gate.features.cards.notice_buttons import Command, sign_notice_button
from sayso_gate.features.cards.notices import pattern_line
from sayso_gate.features.learning.hold import HELD_NOTICE
from sayso_gate.features.learning.listing import Switch
from sayso_gate.features.learning.pattern_view import PatternView
from sayso_gate.features.learning.unasked import Unasked
from sayso_gate.model.json import to_json
from sayso_gate.model.learning import EVERYONE
from sayso_gate.model.wall_clock import WallClock

MOST_PATTERNS = 200


async def learned(call: Invocation) -> Notice:
    words, _, number = call.argument.rpartition(" ")
    if not number.isdecimal():
        words, number = call.argument, "1"
    found = await call.services.records.patterns(call.reviewer, MOST_PATTERNS, text=words)
    if not found.items:
        return Notice("No pattern of yours matches" if words else "Nothing has been learned from you")
    last_page, again = math.ceil(len(found.items) / NOTICE_LINES), f"learned {words}".rstrip()
    page = {str(number): number for number in range(1, last_page + 1)}.get(number)
    if page is None:
        raise call.misuse(*dict.fromkeys([again, f"{again} {last_page}"]))
    shown = list(enumerate(found.items, 1))[(page - 1) * NOTICE_LINES : page * NOTICE_LINES]
    advice = "Forget wipes your record and grants on a pattern."
    if found.held:
        advice = f"{HELD_NOTICE} {advice}"
    if found.next:
        advice += f" Only {MOST_PATTERNS} patterns are listed here; the inbox has all."
    if page < last_page:
        advice += f" For more: {call.prefix}{again} {page + 1}"
    return Notice(
        "Learned from your decisions",
        tuple(call.services.rights.masker.text(f"({number}) {_described(pattern)}") for number, pattern in shown),
        tuple(await asyncio.gather(*(_forget_button(call, number, pattern) for number, pattern in shown))),
        text=advice,
    )


async def unasked(call: Invocation) -> Notice:
    found = await call.services.unasked.page(call.reviewer, NOTICE_LINES)
    older = f"For older ones: {call.prefix}inbox" if found.next else ""
    if not found.items:
        return Notice(f"Nothing has passed on your record{' lately' if found.next else ''}", text=older)
    lines = tuple(call.services.rights.masker.text(_unasked_line(item, call.wall_clock)) for item in found.items)
    return Notice("Passed on your record, newest first", lines, text=older)


async def auto(call: Invocation) -> Notice:
    """Sets the reviewer's own switch, and tells what holds now: the operator has one too."""
    if call.argument in ("on", "off"):
        await call.services.controls.set_automatic(call.reviewer, on=call.argument == "on")
    elif call.argument:
        raise call.misuse("auto on", "auto off")
    switches = await call.services.records.switched_off(call.reviewer)
    if not call.services.rights.config.learning.enabled or Switch(reviewer=EVERYONE, tool=None) in switches:
        return Notice("Learned approval is off for everyone", text="Only the gate's operator can turn it on.")
    if await call.services.hold.in_force():
        return Notice("Learned approval is on hold", text=HELD_NOTICE)
    if Switch(reviewer=call.reviewer, tool=None) in switches:
        effect = "Nothing passes on your record or grants. Other reviewers' still count."
        return Notice("Learned approval is off for you", text=f"{effect} To undo: {call.prefix}auto on")
    tools = sorted({switch.tool for switch in switches if switch.tool})
    return Notice(
        "Learned approval is on" + (", except for these tools" if tools else ""),
        (call.services.rights.masker.text(", ".join(tools)),) if tools else (),
        text=f"To see what passes without asking: {call.prefix}learned",
    )


async def _forget_button(call: Invocation, number: int, pattern: PatternView) -> NoticeButton:
    key = await call.services.controls.key_of(call.reviewer, pattern.id)
    return NoticeButton(
        f"Forget ({number})", sign_notice_button(call.reviewer, Command.FORGET, key, call.services.keys)
    )


def _unasked_line(item: Unasked, wall_clock: WallClock) -> str:
    justifications = "; ".join(map(str, item.grounds))
    return f"{wall_clock.dated(item.at)} · {justifications} · {item.requester} · {item.tool} {to_json(item.args)}"


def _described(pattern: PatternView) -> str:
    """The gate's own words come first, as a long line is cut."""
    counts = f"{pattern.approved} yes, {pattern.rejected} no"
    covers = dict.fromkeys(f"covers {grant.covers}" for grant in pattern.grants if grant.covers != pattern.label)
    return " · ".join(
        [pattern.progress, counts, pattern_line(pattern.label, pattern.requester, pattern.workspace), *covers]
    )
