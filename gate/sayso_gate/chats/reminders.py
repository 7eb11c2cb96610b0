"""One reminder before a stage times out. It never writes the request, so it can disturb no deadline, card or tap."""

import math
from collections.abc import Mapping
from datetime import datetime, timedelta

from sayso_gate.chats.channel import Channel, Notice, Undeliverable
from sayso_gate.config import Config
from sayso_gate.core import Core
from sayso_gate.steps.context import Context
from sayso_gate.steps.stages import stage_asked
from sayso_storage import reminders
from sayso_storage.card_messages import CardMessages
from sayso_storage.database import STATEMENT_SECONDS
from sayso_storage.records import Job, Request, Status

REMINDER_JOB = "reminder"
POLL_SECONDS = 1
REMINDERS_AT_ONCE = 100
OVERLAP = timedelta(seconds=2 * STATEMENT_SECONDS)  # a request may land after its reminder has fallen due


async def sweep_reminders(core: Core) -> None:
    """Queue reminders until the leads change. Only the first turn looks at requests whose reminder is long past."""
    leads, since = _leads(core.config), None
    while leads == _leads(core.config):
        started = core.clock.now()
        if not await queue_reminders(core, since):
            since = started - OVERLAP
            await core.clock.sleep(POLL_SECONDS)


async def queue_reminders(core: Core, since: datetime | None = None) -> bool:
    """Queue a batch of those that have fallen due. True if it was full, so that there may be more."""
    leads = _leads(core.config)
    due = await reminders.due(core.database, leads, since, core.clock.now(), REMINDERS_AT_ONCE) if leads else []
    for request_id in due:
        request, context = await core.load(request_id), core.context()
        if lead := _lead_if_due(context, request):
            await reminders.fire(core.database, request, _jobs(context, request, lead))
            core.jobs_queued.set()
    return len(due) == REMINDERS_AT_ONCE


def _leads(config: Config) -> dict[tuple[str, int], timedelta]:
    return {
        (name, number): stage.remind_before
        for name, route in config.routes.items()
        for number, stage in enumerate(route.stages)
        if stage.remind_before
    }


def _lead_if_due(context: Context, request: Request) -> timedelta | None:
    """The request may have moved on since it was found."""
    lead = _leads(context.config).get((request.route, request.stage))
    waiting = request.status is Status.PENDING
    return lead if lead and waiting and request.due_at and request.due_at - lead <= context.now else None


def _jobs(context: Context, request: Request, lead: timedelta) -> list[Job]:
    opened_at = max(filter(None, (request.created_at, request.revised_at, request.escalated_at)))
    if request.due_at and request.due_at - lead <= opened_at:  # cut so short by `expires_in` that the card is enough
        return []
    stage = stage_asked(context, request, request.stage)
    voters = context.config.route(request.route).voters(request.stage, request.on_behalf_of)
    silent = set(voters).difference(vote.reviewer for vote in request.votes).intersection(stage.reviewers)
    chats = context.config.chats(stage.model_copy(update={"reviewers": tuple(silent)}))
    return [
        Job(
            kind=REMINDER_JOB,
            lane=f"{card.channel}:{card.chat}",
            flow=f"{REMINDER_JOB}:{request.requester}",
            payload={"request_id": request.id, "slot": slot},
        )
        for slot, card in enumerate(request.cards)
        if _is_current(request, slot) and (card.channel, card.chat) in chats
    ]


def _is_current(request: Request, slot: int) -> bool:
    card = request.cards[slot]
    return request.status is Status.PENDING and (card.revision, card.stage) == (request.revision, request.stage)


class ReminderDelivery:
    def __init__(self, core: Core, channels: Mapping[str, Channel]) -> None:
        self._core = core
        self._channels = channels

    async def __call__(self, job: Job) -> None:
        request, slot = await self._core.load(job.payload["request_id"]), job.payload["slot"]
        if not (request.due_at and _is_current(request, slot)):
            return
        card, left = request.cards[slot], request.due_at - self._core.clock.now()
        if card.channel not in self._channels:
            raise Undeliverable(f"[{card.channel}] is no longer configured")
        if left > timedelta() and await CardMessages(self._core.database, card.channel).of_card(request.id, slot):
            await self._channels[card.channel].notify(card.chat, self._notice(request, left))

    def _notice(self, request: Request, left: timedelta) -> Notice:
        view = self._core.masked(request)
        ending = "escalates" if view.escalates_to else "expires"
        title = f"⏰ Still waiting: this {ending} in {math.ceil(left / timedelta(minutes=1))} min"
        return Notice(title, (f"{view.tool}, for {view.requester}", f"Answer on the card of request {view.id}"))
