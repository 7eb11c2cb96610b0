"""Commands about what the gate has learned from a reviewer."""

import asyncio
import math

from sayso_bot.channels.commands.call import Call
from sayso_gate.chats.buttons import Command, sign_notice_button
from sayso_gate.chats.channel import NOTICE_LINES, Notice, NoticeButton
from sayso_gate.chats.notices import pattern_line
from sayso_gate.learning import controls, listing
from sayso_gate.learning.listing import PatternView, Switch
from sayso_storage.learning_records import EVERYONE

MOST_PATTERNS = 200


async def learned(call: Call) -> Notice:
    found = await listing.patterns(call.core, call.reviewer, MOST_PATTERNS)
    if not found.items:
        return Notice("Nothing has been learned from you")
    last_page = math.ceil(len(found.items) / NOTICE_LINES)
    page = {str(number): number for number in range(1, last_page + 1)}.get(call.argument or "1")
    if page is None:
        raise call.misuse(*dict.fromkeys(["learned", f"learned {last_page}"]))
    ranked = sorted(found.items, key=lambda pattern: (not _passes(pattern), -pattern.approved, pattern.id))
    shown = list(enumerate(ranked, 1))[(page - 1) * NOTICE_LINES : page * NOTICE_LINES]
    advice = "Forget wipes your record and grants on a pattern."
    if found.next:
        advice += f" Only {MOST_PATTERNS} patterns are listed here; the inbox has all."
    if page < last_page:
        advice += f" For more: {call.prefix}learned {page + 1}"
    return Notice(
        "Learned from your decisions",
        tuple(call.core.masker.text(f"({number}) {_described(pattern)}") for number, pattern in shown),
        tuple(await asyncio.gather(*(_forget_button(call, number, pattern) for number, pattern in shown))),
        text=advice,
    )


async def auto(call: Call) -> Notice:
    """Sets the reviewer's own switch, and tells what holds now: the operator has one too."""
    if call.argument in ("on", "off"):
        await controls.set_automatic(call.core, call.reviewer, on=call.argument == "on")
    elif call.argument:
        raise call.misuse("auto on", "auto off")
    switches = await listing.switched_off(call.core, call.reviewer)
    if not call.core.config.learning.enabled or Switch(reviewer=EVERYONE, tool=None) in switches:
        return Notice("Automatic approval is off for everyone", text="Only the gate's operator can turn it on.")
    if Switch(reviewer=call.reviewer, tool=None) in switches:
        effect = "Nothing passes on your record or grants. Other reviewers' still count."
        return Notice("Automatic approval is off for you", text=f"{effect} To undo: {call.prefix}auto on")
    tools = sorted({switch.tool for switch in switches if switch.tool})
    return Notice(
        "Automatic approval is on" + (", except for these tools" if tools else ""),
        (call.core.masker.text(", ".join(tools)),) if tools else (),
        text=f"To see what passes without asking: {call.prefix}learned",
    )


async def _forget_button(call: Call, number: int, pattern: PatternView) -> NoticeButton:
    key = await controls.key_of(call.core, call.reviewer, pattern.id)
    return NoticeButton(f"Forget ({number})", sign_notice_button(call.reviewer, Command.FORGET, key, call.core.keys))


def _passes(pattern: PatternView) -> bool:
    return pattern.unlocked or bool(pattern.grants)


def _described(pattern: PatternView) -> str:
    """The gate's own words come first, as a long line is cut."""
    counts = f"{pattern.approved} yes, {pattern.rejected} no"
    return f"{_state(pattern)} · {counts} · {pattern_line(pattern.name, pattern.requester, pattern.workspace)}"


def _state(pattern: PatternView) -> str:
    return "granted" if pattern.grants and not (pattern.unlocked or pattern.keep_asking) else pattern.progress
