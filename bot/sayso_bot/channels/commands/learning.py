"""Commands about what the gate has learned from a reviewer."""

import asyncio
import math

from sayso_bot.channels.commands.call import Invocation
from sayso_gate.features.cards.buttons import Command, sign_notice_button
from sayso_gate.features.cards.channel import NOTICE_LINES, Notice, NoticeButton
from sayso_gate.features.cards.notices import pattern_line
from sayso_gate.features.learning.hold import HELD_NOTICE
from sayso_gate.features.learning.listing import PatternView, Switch
from sayso_gate.model.learning import EVERYONE

MOST_PATTERNS = 200


async def learned(call: Invocation) -> Notice:
    found = await call.services.records.patterns(call.reviewer, MOST_PATTERNS)
    if not found.items:
        return Notice("Nothing has been learned from you")
    last_page = math.ceil(len(found.items) / NOTICE_LINES)
    page = {str(number): number for number in range(1, last_page + 1)}.get(call.argument or "1")
    if page is None:
        raise call.misuse(*dict.fromkeys(["learned", f"learned {last_page}"]))
    ranked = sorted(found.items, key=lambda pattern: (not pattern.passes, -pattern.approved, pattern.id))
    shown = list(enumerate(ranked, 1))[(page - 1) * NOTICE_LINES : page * NOTICE_LINES]
    advice = "Forget wipes your record and grants on a pattern."
    if found.held:
        advice = f"{HELD_NOTICE} {advice}"
    if found.next:
        advice += f" Only {MOST_PATTERNS} patterns are listed here; the inbox has all."
    if page < last_page:
        advice += f" For more: {call.prefix}learned {page + 1}"
    return Notice(
        "Learned from your decisions",
        tuple(call.services.rights.masker.text(f"({number}) {_described(pattern)}") for number, pattern in shown),
        tuple(await asyncio.gather(*(_forget_button(call, number, pattern) for number, pattern in shown))),
        text=advice,
    )


async def auto(call: Invocation) -> Notice:
    """Sets the reviewer's own switch, and tells what holds now: the operator has one too."""
    if call.argument in ("on", "off"):
        await call.services.controls.set_automatic(call.reviewer, on=call.argument == "on")
    elif call.argument:
        raise call.misuse("auto on", "auto off")
    switches = await call.services.records.switched_off(call.reviewer)
    if not call.services.rights.config.learning.enabled or Switch(reviewer=EVERYONE, tool=None) in switches:
        return Notice("Automatic approval is off for everyone", text="Only the gate's operator can turn it on.")
    if await call.services.hold.in_force():
        return Notice("Automatic approval is on hold", text=HELD_NOTICE)
    if Switch(reviewer=call.reviewer, tool=None) in switches:
        effect = "Nothing passes on your record or grants. Other reviewers' still count."
        return Notice("Automatic approval is off for you", text=f"{effect} To undo: {call.prefix}auto on")
    tools = sorted({switch.tool for switch in switches if switch.tool})
    return Notice(
        "Automatic approval is on" + (", except for these tools" if tools else ""),
        (call.services.rights.masker.text(", ".join(tools)),) if tools else (),
        text=f"To see what passes without asking: {call.prefix}learned",
    )


async def _forget_button(call: Invocation, number: int, pattern: PatternView) -> NoticeButton:
    key = await call.services.controls.key_of(call.reviewer, pattern.id)
    return NoticeButton(
        f"Forget ({number})", sign_notice_button(call.reviewer, Command.FORGET, key, call.services.keys)
    )


def _described(pattern: PatternView) -> str:
    """The gate's own words come first, as a long line is cut."""
    counts = f"{pattern.approved} yes, {pattern.rejected} no"
    covers = dict.fromkeys(f"covers {grant.covers}" for grant in pattern.grants if grant.covers != pattern.name)
    return " · ".join(
        [pattern.progress, counts, pattern_line(pattern.name, pattern.requester, pattern.workspace), *covers]
    )
