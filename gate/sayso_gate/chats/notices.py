"""Tells a reviewer that their approval has unlocked a pattern, and does what the notice's buttons say.

A decision does not read its patterns' history, so it only queues a job. The courier finds out whether it was the one.
"""

from collections.abc import Mapping, Sequence

from sayso_gate.chats.buttons import Command, sign_notice_button
from sayso_gate.chats.channel import NOTICE_LINES, Channel, Notice, NoticeButton, Undeliverable
from sayso_gate.config import Config
from sayso_gate.core import Core
from sayso_gate.learning import controls
from sayso_gate.learning.lesson import switch_key, threshold_of
from sayso_gate.learning.patterns import ONLY_BY_GRANT, Family
from sayso_gate.learning.tally import tally
from sayso_gate.steps.decide import Decision
from sayso_storage.learning_records import EVERYONE, Mark, MarkKind
from sayso_storage.marks import Marks
from sayso_storage.records import Change, Job

UNLOCK_JOB = "unlock"


def unlock_jobs(config: Config, change: Change, decision: Decision) -> tuple[Job, ...]:
    """A job for the reviewer's direct chat, if their decision counts towards unlocking anything."""
    counted = [mark for mark in change.marks if mark.kind is MarkKind.APPROVED and mark.family not in ONLY_BY_GRANT]
    if not counted or config.route(change.after.route).first_stage_of(decision.reviewer) != 0:
        return ()
    chats = config.reviewers[decision.reviewer].chat_ids
    if not chats:
        return ()
    channel = decision.channel if decision.channel in chats else next(iter(chats))
    payload = {
        "request_id": change.after.id,
        "reviewer": decision.reviewer,
        "tool": counted[0].tool,
        "keys": [mark.key.hex() for mark in counted],
    }
    return (Job(kind=UNLOCK_JOB, lane=f"{channel}:{chats[channel]}", flow=UNLOCK_JOB, payload=payload),)


async def obey(core: Core, reviewer: str, command: Command, pattern_key: bytes) -> str:
    """Carry out a verified button, and return the answer to it."""
    match command:
        case Command.KEEP_ASKING:
            await controls.keep_asking(core, reviewer, pattern_key)
            return "Sayso will keep asking: your approvals no longer let this pass by itself."
        case Command.FORGET:
            await controls.forget(core, reviewer, controls.id_of(pattern_key))
            return "Forgotten: your record and grants on this pattern are gone."


def pattern_line(name: str, requester: str | None, workspace: str | None) -> str:
    """Not yet masked."""
    return f"{name}, for {requester}" + (f" in {workspace}" if workspace else "")


class UnlockDelivery:
    def __init__(self, core: Core, channels: Mapping[str, Channel]) -> None:
        self._core = core
        self._channels = channels

    async def __call__(self, job: Job) -> None:
        channel, _, chat = job.lane.partition(":")
        if channel not in self._channels:
            raise Undeliverable(f"[{channel}] is no longer configured")
        unlocked = await self._unlocked(**job.payload)
        for start in range(0, len(unlocked), NOTICE_LINES):
            await self._channels[channel].notify(chat, self._notice(unlocked[start : start + NOTICE_LINES]))

    async def _unlocked(self, request_id: str, reviewer: str, tool: str, keys: list[str]) -> list[Mark]:
        """The marks with which this approval reached a threshold, of patterns that still pass."""
        patterns = [bytes.fromhex(key) for key in keys]
        switches = [switch_key(self._core.keys, None), switch_key(self._core.keys, tool)]
        marks = await self._core.marks.look_up([*patterns, *switches])
        return [
            mark
            for key in patterns
            if not _wants_asking(marks, [key, *switches], reviewer)
            for at, mark in enumerate(marks.get(key, ()))
            if (mark.request_id, mark.reviewer, mark.kind) == (request_id, reviewer, MarkKind.APPROVED)
            and self._unlocks(marks[key], at, tool)
        ]

    def _unlocks(self, history: Sequence[Mark], at: int, tool: str) -> bool:
        mark = history[at]
        threshold = threshold_of(self._core.config.tool(tool), Family(mark.family or ""))
        before, after, now = (
            tally(marks, mark.reviewer, mark.at).meets(threshold)
            for marks in (history[:at], history[: at + 1], history)
        )
        return after and now and not before

    def _notice(self, unlocked: Sequence[Mark]) -> Notice:
        lines, buttons = [], []
        for number, mark in enumerate(unlocked, 1):
            tag = f"({number})" if len(unlocked) > 1 else ""
            line = pattern_line(mark.name, mark.requester, mark.workspace)
            lines.append(self._core.masker.text(f"{tag} {line}".lstrip()))
            token = sign_notice_button(mark.reviewer, Command.KEEP_ASKING, mark.key, self._core.keys)
            buttons.append(NoticeButton(f"Keep asking {tag}".rstrip(), token))
        return Notice("🔓 Learned from your approvals: this now passes without asking", tuple(lines), tuple(buttons))


def _wants_asking(marks: Marks, keys: Sequence[bytes], reviewer: str) -> bool:
    return any(
        mark.kind is MarkKind.KEEP_ASKING and mark.reviewer in (reviewer, EVERYONE)
        for key in keys
        for mark in marks.get(key, ())
    )
