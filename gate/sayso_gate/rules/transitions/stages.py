"""Escalation: opening a stage, and moving on when it times out, cannot be delivered, or has nobody to ask."""

from msgspec.structs import replace

from sayso_gate.model.change import Change
from sayso_gate.model.lifecycle import Move, advance, amend
from sayso_gate.model.request import CardSlot, Request, Status, Trouble
from sayso_gate.rules.config import Stage
from sayso_gate.rules.transitions.context import NOBODY_AVAILABLE, Context, record


def open_stage(context: Context, request: Request, number: int) -> Request:
    """Open this stage, or if it is deserted the first after it that is not."""
    route = context.config.route(request.route)
    number = context.config.staffed_from(route, number, request.on_behalf_of)
    due_at = min(context.now + route.stages[number].timeout, request.expires_at)
    opened = replace(request, stage=number, due_at=due_at)
    return replace(opened, cards=(*request.cards, *_missing_cards(context, opened)))


def restaff(context: Context, request: Request) -> Change | None:
    """After a change of people: escalate if the stage is deserted, or send cards to those who are new to it."""
    if request.status is not Status.PENDING or request.stage >= len(context.config.route(request.route).stages):
        return None
    if _deserted(context, request, request.stage):
        return _end_stage(context, request, NOBODY_AVAILABLE)
    if cards := _missing_cards(context, request):
        return record(context, request, amend(request, cards=(*request.cards, *cards)), "restaffed")
    return None


def on_timer(context: Context, request: Request) -> Change:
    """What happens at `request.due_at`."""
    if request.status is Status.PENDING:
        change = _end_stage(context, request, "timeout")
    elif request.status is Status.CLAIMED:
        change = record(context, request, amend(request, contents=None, due_at=None), "no_outcome_yet")
    else:
        change = record(context, request, advance(request, Move.EXPIRE, reason="unclaimed"), Move.EXPIRE)
    return replace(change, on_timer=True)


def note_delivery(
    context: Context, request: Request, slot: int, trouble: Trouble | None, cause: str | None = None
) -> Change | None:
    """Record how a card's delivery stands, and escalate if that leaves its stage unreached."""
    card = request.cards[slot]
    if request.status is not Status.PENDING or card.trouble is trouble:
        return None
    cards = (*request.cards[:slot], replace(card, trouble=trouble, cause=cause), *request.cards[slot + 1 :])
    noted = replace(request, cards=cards)
    facts = {"channel": card.channel, "chat": card.chat, "trouble": trouble, "cause": cause}
    # With nobody left to ask, a card that may yet arrive is worth waiting for.
    hopeless = {Trouble.ABANDONED, Trouble.STALLED} if _has_next_stage(context, request) else {Trouble.ABANDONED}
    if _unreached(context, noted, request.stage, hopeless):
        return _end_stage(context, noted, "undelivered", **facts)
    return record(context, request, amend(noted), "undelivered" if trouble else "delivered", **facts)


def stage_asked(context: Context, request: Request, number: int) -> Stage:
    return context.config.stage_asked(context.config.route(request.route), number, request.on_behalf_of)


def _end_stage(context: Context, request: Request, why: str, **facts: object) -> Change:
    if _has_next_stage(context, request):
        after = open_stage(context, advance(request, Move.ESCALATE, escalated_at=context.now), request.stage + 1)
        return record(context, request, after, Move.ESCALATE, reason=why, stage=after.stage, **facts)
    asked = [number for number in range(request.stage) if not _deserted(context, request, number)]
    if all(_unreached(context, request, number, set(Trouble)) for number in (*asked, request.stage)):
        why = "undelivered"
    return record(context, request, advance(request, Move.EXPIRE, reason=why), Move.EXPIRE, **facts)


def _deserted(context: Context, request: Request, number: int) -> bool:
    """Whether none of the people whom a stage names can answer, while a later stage has someone to ask."""
    return context.config.staffed_from(context.config.route(request.route), number, request.on_behalf_of) != number


def _missing_cards(context: Context, request: Request) -> list[CardSlot]:
    revision, stage = request.revision, request.stage
    sent = {(card.channel, card.chat) for card in request.cards if (card.revision, card.stage) == (revision, stage)}
    return [
        CardSlot(revision=revision, digest=request.digest, stage=stage, channel=channel, chat=chat)
        for channel, chat in context.config.chats(stage_asked(context, request, stage))
        if (channel, chat) not in sent
    ]


def _has_next_stage(context: Context, request: Request) -> bool:
    return request.stage + 1 < len(context.config.route(request.route).stages) and context.now < request.expires_at


def _unreached(context: Context, request: Request, number: int, hopeless: set[Trouble]) -> bool:
    route = context.config.route(request.route)
    if number < len(route.stages) and context.config.reached_without_cards(stage_asked(context, request, number)):
        return False
    cards = [card for card in request.cards if (card.revision, card.stage) == (request.revision, number)]
    return bool(cards) and all(card.trouble in hopeless for card in cards)
