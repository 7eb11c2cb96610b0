"""The commands that halt requesters and resume them."""

from collections.abc import Sequence

from sayso_bot.channels.cards.halts import HALT_EFFECT, RESUME_EFFECT, resumed
from sayso_bot.channels.commands.invocation import Invocation
from sayso_gate.features.cards.channel import NOTICE_LINES, Notice
from sayso_gate.model.halt import Halt


async def halt(call: Invocation) -> Notice:
    name, _, reason = call.as_typed.partition(" ")
    halts = call.services.halts
    standing = await halts.halt(_requester(call, name), reason, reviewer=call.reviewer, channel=call.channel)
    undo = f"{call.prefix}resume {name}".rstrip()
    return Notice("🛑 Halted", halt_lines(standing.halts), text=f"{HALT_EFFECT} To lift your halt: {undo}")


async def resume(call: Invocation) -> Notice:
    requester = _requester(call, call.as_typed)
    standing = await call.services.halts.resume(requester, reviewer=call.reviewer, channel=call.channel)
    return Notice(resumed(standing.lifted), halt_lines(standing.halts), text=RESUME_EFFECT if standing.lifted else "")


def halt_lines(halts: Sequence[Halt]) -> tuple[str, ...]:
    lines = [f"🛑 Halted: {halt}" for halt in halts]
    if len(lines) > NOTICE_LINES:
        lines[NOTICE_LINES - 1 :] = [f"🛑 And {len(lines) - NOTICE_LINES + 1} more halts, which the inbox lists"]
    return tuple(lines)


def _requester(call: Invocation, typed: str) -> str | None:
    """A requester that is called "all" keeps its name."""
    means_all = typed.lower() == "all" and "all" not in map(str.lower, call.services.rights.config.requesters)
    return None if means_all or not typed else typed
