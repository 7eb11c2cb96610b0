"""Escalation: opening a stage, and moving on when it times out, cannot be delivered, or is passed over.

People are told `expires_at`, and buttons are signed over it. So it never moves: the last stage waits until then.
"""

from datetime import timedelta

from msgspec.structs import replace

from sayso_gate.model.change import Change
from sayso_gate.model.lifecycle import Move, advance, amend
from sayso_gate.model.request import CardSlot, Request, Status, Trouble
from sayso_gate.rules.staffing import (
    NOBODY_AVAILABLE,
    OUTSIDE_HOURS,
    lost_its_quorum,
    staffed_from,
    stage_ends_at,
    why_passed_over,
)
from sayso_gate.rules.transitions.context import Context, passed_over, record
from sayso_gate.rules.transitions.failures import SENDER_LOST, outcome_unknown

_NOT_ASKED = "this chat is no longer asked"


def open_stage(context: Context, request: Request, number: int) -> Request:
    """Open this stage, or if it is deserted the first after it that is not."""
    number = staffed_from(context.config, request, number, context.now)
    opened = replace(request, stage=number, due_at=stage_ends_at(context.config, request, number, context.now))
    if lost_its_quorum(context.config, opened):  # not passed over, since those who are left need their cards
        opened = replace(opened, due_at=context.now)
    cards = _missing_cards(context, opened)
    return replace(opened, cards=(*request.cards, *cards)) if cards else opened


def restaff(context: Context, request: Request) -> Change | None:
    """After a change of people: escalate if the stage has too few left, or send cards to those who are new to it."""
    if request.status is not Status.PENDING or request.stage >= len(context.config.route(request.route).stages):
        return None
    if why := why_passed_over(context.config, request, request.stage, context.now):
        return _end_stage(context, request, why)
    if lost_its_quorum(context.config, request) and _has_next_stage(context, request):
        return _end_stage(context, request, NOBODY_AVAILABLE)
    if cards := _missing_cards(context, request):
        return record(context, request, amend(request, cards=(*request.cards, *cards)), "restaffed")
    return None


def on_timer(context: Context, request: Request) -> Change:
    """What happens at `request.due_at`."""
    if request.status is Status.PENDING and context.now < request.expires_at and not _has_next_stage(context, request):
        # The route has lost its later stages since this one opened.
        change = record(context, request, amend(request, due_at=request.expires_at), "extended")
    elif request.status is Status.PENDING:
        change = _end_stage(context, request, _why_due(context, request))
    elif request.in_flight:
        change = outcome_unknown(context, request, SENDER_LOST)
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
    if _has_next_stage(context, request):
        hopeless = _unreached(context, noted, request.stage, {Trouble.ABANDONED, Trouble.STALLED})
    else:  # a card that has arrived at any stage, or may yet, is worth waiting for
        hopeless = _nobody_reached(context, noted, {Trouble.ABANDONED})
    if hopeless:
        return _end_stage(context, noted, "undelivered", **facts)
    return record(context, request, amend(noted), "undelivered" if trouble else "delivered", **facts)


def is_asked(context: Context, request: Request, slot: int) -> bool:
    """Whether a card's chat is still one of the route's. A card that was folded or failed can be hours old."""
    card, stages = request.cards[slot], context.config.route(request.route).stages[: request.stage + 1]
    return any((card.channel, card.chat) in context.config.chats(stage) for stage in stages)


def redirect_card(context: Context, request: Request, slot: int) -> Change | None:
    """Give up a card whose chat is no longer asked, and send cards to those that are."""
    if request.status is not Status.PENDING:
        return None
    card, cards = request.cards[slot], list(request.cards)
    cards[slot] = replace(card, trouble=Trouble.ABANDONED, cause=_NOT_ASKED)
    if request.stage < len(context.config.route(request.route).stages):
        cards += _missing_cards(context, replace(request, cards=tuple(cards)))
    facts = {"channel": card.channel, "chat": card.chat, "trouble": Trouble.ABANDONED, "cause": _NOT_ASKED}
    return record(context, request, amend(request, cards=tuple(cards)), "undelivered", **facts)


def add_card(context: Context, request: Request, stage: int, channel: str, chat: str, **facts: object) -> Change:
    """One more card of this revision, which is delivered, checked and redrawn like any other."""
    card = CardSlot(revision=request.revision, digest=request.digest, stage=stage, channel=channel, chat=chat)
    after = amend(request, cards=(*request.cards, card))
    return record(context, request, after, "card_reposted", channel=channel, **facts)


def reachable_later_without(context: Context, request: Request, channel: str) -> bool:
    """Whether a later stage can be reached while this channel is down."""
    config = context.config
    numbers = range(request.stage + 1, len(config.route(request.route).stages))
    later = (config.stage_asked(request, number) for number in numbers if not _deserted(context, request, number))
    return any(
        config.reached_without_cards(stage) or any(other != channel for other, _ in config.chats(stage))
        for stage in later
    )


def _end_stage(context: Context, request: Request, why: str, **facts: object) -> Change:
    if _has_next_stage(context, request):
        after = open_stage(context, advance(request, Move.ESCALATE, escalated_at=context.now), request.stage + 1)
        facts["passed_over"] = passed_over(context, after, request.stage + 1) or None
        return record(context, request, after, Move.ESCALATE, reason=why, **facts)
    if _nobody_reached(context, request, set(Trouble)):
        why = "undelivered"
    return record(context, request, advance(request, Move.EXPIRE, reason=why), Move.EXPIRE, **facts)


def _deserted(context: Context, request: Request, number: int) -> bool:
    """Whether a stage is outside its hours or has nobody who can answer, while a later stage has someone to ask."""
    return why_passed_over(context.config, request, number, context.now) is not None


def _why_due(context: Context, request: Request) -> str:
    if _has_next_stage(context, request) and lost_its_quorum(context.config, request):
        return NOBODY_AVAILABLE
    return OUTSIDE_HOURS if _hours_ended(context, request) else "timeout"


def _hours_ended(context: Context, request: Request) -> bool:
    """Whether the timer that is due was set for the end of the stage's hours."""
    if not (request.due_at and _has_next_stage(context, request)):
        return False
    hours = context.config.route(request.route).stages[request.stage].working_hours
    return bool(hours and hours.end_between(request.due_at - timedelta.resolution, request.due_at))


def _missing_cards(context: Context, request: Request) -> list[CardSlot]:
    revision, stage = request.revision, request.stage
    if not (chats := context.config.chats(context.config.stage_asked(request, stage))):
        return []
    sent = {
        (card.channel, card.chat)
        for card in request.cards
        if (card.revision, card.stage) == (revision, stage) and card.cause != _NOT_ASKED
    }
    return [
        CardSlot(revision=revision, digest=request.digest, stage=stage, channel=channel, chat=chat)
        for channel, chat in chats
        if (channel, chat) not in sent
    ]


def _has_next_stage(context: Context, request: Request) -> bool:
    return request.stage + 1 < len(context.config.route(request.route).stages) and context.now < request.expires_at


def _nobody_reached(context: Context, request: Request, hopeless: set[Trouble]) -> bool:
    carded = {card.stage for card in request.cards if card.revision == request.revision}
    asked = [number for number in range(request.stage) if number in carded or not _deserted(context, request, number)]
    return all(_unreached(context, request, number, hopeless) for number in (*asked, request.stage))


def _unreached(context: Context, request: Request, number: int, hopeless: set[Trouble]) -> bool:
    route = context.config.route(request.route)
    if number < len(route.stages) and context.config.reached_without_cards(context.config.stage_asked(request, number)):
        return False
    cards = [card for card in request.cards if (card.revision, card.stage) == (request.revision, number)]
    return bool(cards) and all(card.trouble in hopeless for card in cards)
