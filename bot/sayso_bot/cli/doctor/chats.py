"""Has each channel check itself and the chats that it writes to.

A channel takes part with a module `checkup` in its folder, which holds `async def check(settings, visit)`.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from importlib import import_module

from sayso_bot.cli.doctor.findings import Finding, Level, Subject
from sayso_bot.server.settings import channels_with
from sayso_gate.model.errors import TryAgain
from sayso_gate.model.request import CardSlot, Trouble
from sayso_gate.rules.config import Config
from sayso_storage.channel_status import Status

CALL_SECONDS = 5
_CALLS_AT_ONCE = 8


@dataclass(frozen=True)
class Destination:
    subject: Subject
    chat: str
    gets_cards: bool  # if not, it is a reviewer whom no stage writes to by name


@dataclass(frozen=True)
class Visit:
    """What a channel's checkup is told."""

    destinations: list[Destination]
    user_groups: dict[Subject, str]  # the platform's own, by their ids
    gate_running: bool

    async def probe_each(self, probe: Callable[[Subject, str], Awaitable[Finding]]) -> list[Finding]:
        """Call `probe(subject, chat)` for each destination, a few at a time."""
        turn = asyncio.Semaphore(_CALLS_AT_ONCE)

        async def one(destination: Destination) -> Finding:
            try:
                async with turn, asyncio.timeout(CALL_SECONDS):
                    finding = await probe(destination.subject, destination.chat)
            except (TryAgain, TimeoutError) as failure:
                return destination.subject.unchecked(cause_of(failure), "run this again in a minute")
            if finding.level is Level.FAILED and not destination.gets_cards:
                return replace(
                    finding, level=Level.WARNING, message=f"{finding.message} (no stage sends them cards by name)"
                )
            return finding

        return await asyncio.gather(*map(one, self.destinations))


def cause_of(failure: Exception) -> str:
    return str(failure) or f"no answer within {CALL_SECONDS} s"


async def check_channel(config: Config, channel: str, gate_running: bool) -> list[Finding]:
    if channel not in channels_with("checkup"):
        return []
    groups = {Subject(f"groups.{name}"): group.chat_ids.get(channel) for name, group in config.groups.items()}
    user_groups = {subject: group for subject, group in groups.items() if group}
    visit = Visit(_destinations(config, channel), user_groups, gate_running)
    findings: list[Finding] = await import_module(f"sayso_bot.channels.{channel}.checkup").check(
        config.channels[channel], visit
    )
    return findings


def check_last_cards(
    config: Config, last_cards: Mapping[tuple[str, str], CardSlot], probed: list[Finding]
) -> Iterator[Finding]:
    """A real card shows what no probe can. Its failure is only a warning where the probe has passed since."""
    levels = {finding.subject: finding.level for finding in probed}
    for channel in config.channels:
        for destination in _destinations(config, channel):
            card, level = last_cards.get((channel, destination.chat)), levels.get(destination.subject.name)
            if card and card.trouble and level is not Level.FAILED:
                lasting = card.trouble is Trouble.ABANDONED and level is not Level.OK and destination.gets_cards
                report = destination.subject.failed if lasting else destination.subject.warning
                yield report(
                    f"the last card did not get through: {card.cause}",
                    "fix that cause; the next card that arrives here clears this",
                )


def check_connections(statuses: list[tuple[str, Status]]) -> Iterator[Finding]:
    """What only a running gate can see. Replicas that report the same fault share a line."""
    for channel, fault in dict.fromkeys((channel, status.fault) for channel, status in statuses):
        if fault:
            subject = Subject(f"{channel} connection")
            yield (subject.failed if fault.deaf else subject.warning)(fault.cause, fault.mend)


def _destinations(config: Config, channel: str) -> list[Destination]:
    stages = (stage for route in config.all_routes.values() for stage in route.stages)
    carded = dict.fromkeys(chat for stage in stages for name, chat in config.chats(stage) if name == channel)
    subjects = {chat: f"{channel}:{chat}" for chat in carded}
    for name, reviewer in config.reviewers.items():
        if user := reviewer.chat_ids.get(channel):
            subjects[user] = f"reviewers.{name}.{channel}"
    return [Destination(Subject(name), chat, chat in carded) for chat, name in subjects.items()]
