"""Tells a reviewer that their approval has unlocked a pattern.

A decision does not read its patterns' history, so it only queues a job. The handler finds out whether it was the one.
"""

from collections.abc import Mapping, Sequence

from sayso_gate.engine.rights import Rights
from sayso_gate.features.cards.buttons import Command, sign_notice_button
from sayso_gate.features.cards.channel import NOTICE_LINES, Channel, Notice, NoticeButton
from sayso_gate.model.change import Job
from sayso_gate.model.errors import Undeliverable
from sayso_gate.model.keys import Keys
from sayso_gate.model.learning import EVERYONE, Entries, EntryKind, PatternEntry
from sayso_gate.rules.learning.judge import tally
from sayso_gate.rules.learning.matching import switch_key, threshold_of
from sayso_gate.rules.learning.patterns import Family
from sayso_storage.learning import EntryStore


def pattern_line(name: str, requester: str | None, workspace: str | None) -> str:
    """Not yet masked."""
    return f"{name}, for {requester}" + (f" in {workspace}" if workspace else "")


class UnlockDelivery:
    def __init__(self, rights: Rights, entries: EntryStore, keys: Keys, channels: Mapping[str, Channel]) -> None:
        self._rights = rights
        self._entries = entries
        self._keys = keys
        self._channels = channels

    async def __call__(self, job: Job) -> None:
        channel, _, chat = job.lane.partition(":")
        if channel not in self._channels:
            raise Undeliverable(f"[{channel}] is no longer configured")
        unlocked = await self._unlocked(**job.payload)
        for start in range(0, len(unlocked), NOTICE_LINES):
            await self._channels[channel].notify(chat, self._notice(unlocked[start : start + NOTICE_LINES]))

    async def _unlocked(self, request_id: str, reviewer: str, tool: str, keys: list[str]) -> list[PatternEntry]:
        """The entries with which this approval reached a threshold, of patterns that still pass."""
        patterns = [bytes.fromhex(key) for key in keys]
        switches = [switch_key(self._keys, None), switch_key(self._keys, tool)]
        entries = await self._entries.look_up([*patterns, *switches])
        return [
            entry
            for key in patterns
            if not _wants_asking(entries, [key, *switches], reviewer)
            for at, entry in enumerate(entries.get(key, ()))
            if (entry.request_id, entry.reviewer, entry.kind) == (request_id, reviewer, EntryKind.APPROVED)
            and self._unlocks(entries[key], at, tool)
        ]

    def _unlocks(self, history: Sequence[PatternEntry], at: int, tool: str) -> bool:
        entry = history[at]
        threshold = threshold_of(self._rights.config.tool(tool), Family(entry.family or ""))
        before, after, now = (
            tally(entries, entry.reviewer, entry.at).meets(threshold)
            for entries in (history[:at], history[: at + 1], history)
        )
        return after and now and not before

    def _notice(self, unlocked: Sequence[PatternEntry]) -> Notice:
        lines, buttons = [], []
        for number, entry in enumerate(unlocked, 1):
            tag = f"({number})" if len(unlocked) > 1 else ""
            line = pattern_line(entry.name, entry.requester, entry.workspace)
            lines.append(self._rights.masker.text(f"{tag} {line}".lstrip()))
            token = sign_notice_button(entry.reviewer, Command.KEEP_ASKING, entry.key, self._keys)
            buttons.append(NoticeButton(f"Keep asking {tag}".rstrip(), token))
        return Notice("🔓 Learned from your approvals: this now passes without asking", tuple(lines), tuple(buttons))


def _wants_asking(entries: Entries, keys: Sequence[bytes], reviewer: str) -> bool:
    return any(
        entry.kind is EntryKind.KEEP_ASKING and entry.reviewer in (reviewer, EVERYONE)
        for key in keys
        for entry in entries.get(key, ())
    )
