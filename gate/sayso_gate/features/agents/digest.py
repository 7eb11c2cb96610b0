"""A daily message that counts what passed without a question."""

from collections import Counter
from collections.abc import Mapping
from datetime import UTC, datetime, time, timedelta
from zoneinfo import ZoneInfo

from sayso_gate.engine.clock import Clock
from sayso_gate.engine.outbox import Outbox
from sayso_gate.engine.rights import Rights
from sayso_gate.features.cards.channel import NOTICE_LINES, Channel, Notice, destination_of, is_for_its_reviewer
from sayso_gate.model.change import Job
from sayso_gate.model.request import Request
from sayso_storage import horizon
from sayso_storage.db.database import Database
from sayso_storage.people import digests
from sayso_storage.people.digests import Subscription

DIGEST_JOB = "digest"
POLL_SECONDS = 20

_DAY = timedelta(days=1)
_MOST_STRETCHES = 800  # 200,000 requests, since the reviewer's cards wait while they are read


def next_time(local_time: time, zone: str, after: datetime) -> datetime:
    """Once on each of the zone's days, even one on which its clocks skip this time or show it twice."""
    today = after.astimezone(ZoneInfo(zone)).date()
    moments = (datetime.combine(today + days * _DAY, local_time, ZoneInfo(zone)).astimezone(UTC) for days in range(3))
    return next(moment for moment in moments if moment > after)


class Digests:
    def __init__(self, database: Database, rights: Rights, outbox: Outbox, clock: Clock) -> None:
        self._database = database
        self._rights = rights
        self._outbox = outbox
        self._clock = clock

    async def subscription_of(self, reviewer: str) -> Subscription | None:
        return await digests.of_reviewer(self._database, reviewer)

    async def subscribe(self, reviewer: str, channel: str, local_time: time, zone: str) -> Subscription:
        """The first digest covers the day before it."""
        due_at = next_time(local_time, zone, self._clock.now())
        subscription = Subscription(reviewer, channel, local_time, zone, due_at - _DAY, due_at)
        await digests.subscribe(self._database, subscription)
        return subscription

    async def unsubscribe(self, reviewer: str) -> None:
        await digests.unsubscribe(self._database, reviewer)

    async def sweep(self) -> None:
        async with self._clock.then_sleep(POLL_SECONDS):
            await self.queue()

    async def queue(self) -> None:
        """After an outage, one digest covers all the days that were missed."""
        now = self._clock.now()
        for due in await digests.due(self._database, now):
            since, until = due.covers_since.isoformat(), now.isoformat()
            payload = {"reviewer": due.reviewer, "zone": due.zone, "since": since, "until": until}
            chats = self._rights.config.direct_chats(due.reviewer, preferring=due.channel)
            jobs = [Job(DIGEST_JOB, f"{channel}:{chat}", DIGEST_JOB, payload) for channel, chat in chats]
            await digests.advance(self._database, due, now, next_time(due.local_time, due.zone, now), jobs)
            self._outbox.wake()

    async def deliver(self, channels: Mapping[str, Channel], job: Job) -> None:
        """Counted only now, so that the queue holds nothing of a request, and today's rights decide what is read."""
        channel, chat = destination_of(job, channels)
        if is_for_its_reviewer(job, self._rights.config):
            since, until = (datetime.fromisoformat(job.payload[end]) for end in ("since", "until"))
            await channel.notify(chat, await self._notice(job.payload["reviewer"], since, until, job.payload["zone"]))

    async def _notice(self, reviewer: str, since: datetime, until: datetime, zone: str) -> Notice:
        counts, is_whole = await self._count(reviewer, since, until)
        projects = Counter[str]()
        for (project, _), count in counts.items():
            projects[project] += count
        totals = [", ".join(f"{count:,} in {name}" for name, count in projects.most_common())] if counts else []
        shown, mask = counts.most_common(NOTICE_LINES - len(totals)), self._rights.masker.text
        lines = [*totals, *(f"{count:,} × {project} · {mask(pattern)}" for (project, pattern), count in shown)]
        start = since.astimezone(ZoneInfo(zone))
        remarks = [f"Requests on your routes since {start.day} {start:%b %H:%M}, {zone} time."]
        remarks.append("What a coding agent ran under its own sandbox or permissions is not counted.")
        if rest := counts.total() - sum(count for _, count in shown):
            remarks.append(f"Rarer patterns make up the other {rest:,}. The inbox's history has them all.")
        if not is_whole:
            remarks.append("There were too many to read, so only the earlier ones are counted.")
        if await horizon.later_than(self._database, since):
            remarks.append("What has been erased is not counted.")
        title = f"📋 Daily digest: {counts.total():,} passed without asking"
        return Notice(title, tuple(lines), text=" ".join(remarks))

    async def _count(self, reviewer: str, since: datetime, until: datetime) -> tuple[Counter[tuple[str, str]], bool]:
        """By project and pattern, and whether that is all. What passes unasked never reaches a later stage."""
        routes = [route for route, stage in self._rights.config.first_stages(reviewer).items() if stage == 0]
        counts = Counter[tuple[str, str]]()
        after, before = horizon.first_id_at(since), horizon.first_id_at(until)
        for _ in range(_MOST_STRETCHES):
            requests, following = await digests.passed_unasked(self._database, after, before, routes)
            counts.update((_project_of(request), _pattern_of(request)) for request in requests)
            if following is None:
                return counts, True
            after = following
        return counts, False


def _project_of(request: Request) -> str:
    return (request.agent and request.agent.project) or request.requester


def _pattern_of(request: Request) -> str:
    if request.grounds:
        return " + ".join(sorted({justification.pattern for justification in request.grounds}))
    return f"{request.brief.tool}, by the rule {request.rule}" if request.rule else request.brief.tool
