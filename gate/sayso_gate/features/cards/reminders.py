"""One reminder before a stage times out. It never writes the request, so it can disturb no deadline, card or tap.

It goes to the chats that got the stage's card, except the direct chats of those who have answered, left or gone away.
Each revision gets its own. A stage that `expires_in` has cut to less than `remind_before` gets none.
"""

import math
from collections.abc import Mapping
from datetime import datetime, timedelta

from sayso_gate.engine.clock import Clock
from sayso_gate.engine.outbox import Outbox
from sayso_gate.engine.requests import Requests
from sayso_gate.engine.rights import Rights
from sayso_gate.features.cards.channel import Channel, Notice
from sayso_gate.features.cards.items import Items
from sayso_gate.features.cards.sharing import Sharing
from sayso_gate.model.change import Job
from sayso_gate.model.errors import Undeliverable
from sayso_gate.model.gist import gist_of_many
from sayso_gate.model.request import Request, Status
from sayso_gate.rules.config import Config
from sayso_gate.rules.transitions.context import Context
from sayso_storage import outbox
from sayso_storage.chats import CardMessages
from sayso_storage.db.database import STATEMENT_SECONDS, Database

REMINDER_JOB = "reminder"
POLL_SECONDS = 1
REMINDERS_AT_ONCE = 100
OVERLAP = timedelta(seconds=2 * STATEMENT_SECONDS)  # a request may land after its reminder has fallen due


class Reminders:
    def __init__(
        self,
        database: Database,
        rights: Rights,
        requests: Requests,
        outbox: Outbox,
        clock: Clock,
        channels: Mapping[str, Channel],
    ) -> None:
        self._database = database
        self._rights = rights
        self._requests = requests
        self._sharing = Sharing(database, requests)
        self._outbox = outbox
        self._clock = clock
        self._channels = channels
        self._leads: dict[tuple[str, int], timedelta] = {}
        self._since: datetime | None = None

    async def sweep(self) -> None:
        """Only the first sweep with these leads looks at requests whose reminder is long past."""
        async with self._clock.then_sleep(POLL_SECONDS):
            leads, started = _leads(self._rights.config), self._clock.now()
            while await self.queue(self._since if leads == self._leads else None):
                pass
            self._leads, self._since = leads, started - OVERLAP

    async def queue(self, since: datetime | None = None) -> bool:
        """Queue a batch of those that have fallen due. True if it was full, so that there may be more."""
        leads, now = _leads(self._rights.config), self._clock.now()
        due = await outbox.due_reminders(self._database, leads, since, now, REMINDERS_AT_ONCE) if leads else []
        for request in (found := await self._requests.outlines(due)):
            context = self._rights.context()
            if lead := _lead_if_due(context, request):
                await outbox.queue_reminder(self._database, request, _jobs(context, request, lead))
                self._outbox.wake()
        return len(due) == REMINDERS_AT_ONCE and bool(found)

    async def deliver(self, job: Job) -> None:
        request, slot = await self._requests.store.outline(job.payload["request_id"]), job.payload["slot"]
        if not (request and request.due_at and _is_current(request, slot)):
            return
        card, left = request.cards[slot], request.due_at - self._clock.now()
        if card.channel not in self._channels:
            raise Undeliverable(f"[{card.channel}] is no longer configured")
        items = await self._sharing.items_with(request, slot)
        # Whoever is reminded of any item is reminded of the one with the fewest votes, so that one speaks for all.
        due = [item.request for item in items.waiting if _is_current(*item)]
        speaks = due and min(due, key=lambda each: len(each.votes)).id == request.id
        if speaks and left > timedelta() and await CardMessages(self._database, card.channel).of_card(*items.lead.key):
            await self._channels[card.channel].notify(card.chat, self._notice(request, left, items))

    def _notice(self, request: Request, left: timedelta, items: Items) -> Notice:
        view = self._rights.short(request)
        ending = "escalates"
        if not view.escalates_to:
            ending, left = "expires", request.expires_at - self._clock.now()
        title = f"⏰ Still waiting: this {ending} in {math.ceil(left / timedelta(minutes=1))} min"
        card = f"batch {view.batch}" if items.are_many else f"request {view.id}"
        lines = (gist_of_many(view, len(items.waiting)), f"From {view.requester}", f"Answer on the card of {card}")
        return Notice(title, lines)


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
    stage = context.config.stage_asked(request, request.stage)
    voters = context.config.route(request.route).voters(request.stage, context.config.principals(request))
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
