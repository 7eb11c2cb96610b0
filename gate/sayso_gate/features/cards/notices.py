"""Tells a reviewer that their approval has unlocked a pattern.

A decision does not read its patterns' history, so it only queues a job. The handler finds out whether it was the one.
"""

from collections.abc import Mapping, Sequence

from sayso_gate.engine.clock import Clock
from sayso_gate.engine.rights import Rights
from sayso_gate.features.cards.channel import NOTICE_LINES, Channel, Notice, NoticeButton, destination_of
from sayso_gate.features.cards.notice_buttons import Command, sign_notice_button
from sayso_gate.features.learning.recall import Recall
from sayso_gate.model.change import Job
from sayso_gate.model.keys import Keys
from sayso_gate.model.learning import EntryKind, PatternEntry
from sayso_gate.rules.learning.judge import tally
from sayso_gate.rules.learning.matching import threshold_of
from sayso_gate.rules.learning.patterns import Family


def pattern_line(name: str, requester: str | None, workspace: str | None) -> str:
    """Not yet masked."""
    return f"{name}, for {requester}" + (f" in {workspace}" if workspace else "")


class UnlockDelivery:
    def __init__(
        self, rights: Rights, recall: Recall, keys: Keys, clock: Clock, channels: Mapping[str, Channel]
    ) -> None:
        self._rights = rights
        self._recall = recall
        self._keys = keys
        self._clock = clock
        self._channels = channels

    async def __call__(self, job: Job) -> None:
        channel, chat = destination_of(job, self._channels)
        unlocked = await self._unlocked(**job.payload)
        for start in range(0, len(unlocked), NOTICE_LINES):
            await channel.notify(chat, self._notice(unlocked[start : start + NOTICE_LINES]))

    async def _unlocked(self, request_id: str, reviewer: str, tool: str, keys: list[str]) -> list[PatternEntry]:
        """The entries with which this approval reached a threshold, of patterns that still pass."""
        patterns = await self._recall.patterns([bytes.fromhex(key) for key in keys])
        entries, now = await self._recall.entries_for(patterns), self._clock.now()
        return [
            entry
            for pattern in patterns
            if pattern.judge(entries, reviewer, now).justifications()
            for at, entry in enumerate(entries[pattern.entry.key])
            if (entry.request_id, entry.reviewer, entry.kind) == (request_id, reviewer, EntryKind.APPROVED)
            and self._unlocks(entries[pattern.entry.key], at, tool)
        ]

    def _unlocks(self, history: Sequence[PatternEntry], at: int, tool: str) -> bool:
        entry = history[at]
        threshold = threshold_of(self._rights.config.tool(tool), Family(entry.family or ""))
        before, after = (tally(history[:end], entry.reviewer, entry.at).meets(threshold) for end in (at, at + 1))
        return after and not before

    def _notice(self, unlocked: Sequence[PatternEntry]) -> Notice:
        lines, buttons = [], []
        for number, entry in enumerate(unlocked, 1):
            tag = f"({number})" if len(unlocked) > 1 else ""
            line = pattern_line(entry.name, entry.requester, entry.workspace)
            lines.append(self._rights.masker.text(f"{tag} {line}".lstrip()))
            token = sign_notice_button(entry.reviewer, Command.KEEP_ASKING, entry.key, self._keys)
            buttons.append(NoticeButton(f"Keep asking {tag}".rstrip(), token))
        return Notice("🔓 Learned from your approvals: this now passes without asking", tuple(lines), tuple(buttons))
