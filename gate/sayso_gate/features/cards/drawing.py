"""What a card shows, and which buttons it has."""

from msgspec.structs import replace

from sayso_gate.engine.rights import Rights
from sayso_gate.features.cards.buttons import sign_button
from sayso_gate.features.cards.channel import CardState, SharedCard
from sayso_gate.features.cards.items import Items
from sayso_gate.features.cards.question_buttons import question_buttons
from sayso_gate.model.request import Request, Verb
from sayso_gate.rules.transitions.context import Context
from sayso_gate.rules.views import editable_args


async def card_state(rights: Rights, items: Items, *, complete: bool, notice: str | None = None) -> CardState:
    request, slot = items.lead
    view = rights.short(request) if items.are_many else await rights.masked(request)
    context, card = rights.context(), items.lead.card
    asking = buttons_for(context, items, complete) if items.waiting else {}
    return CardState(
        request=view if _can_teach(request, slot) else replace(view, teaches=(), offers=()),
        buttons=asking | _later_buttons(context, items),
        answers=question_buttons(request, slot, context.keys, complete=complete) if items.waiting else {},
        replaced=items.are_outdated,
        notice=notice if items.waiting else None,
        wall_clock=context.config.wall_clock(context.config.reviewer_in_chat(card.channel, card.chat), context.now),
        shared=await _shared_card(rights, items) if items.are_many else None,
    )


async def _shared_card(rights: Rights, items: Items) -> SharedCard:
    request, slot = items.lead
    views = await rights.masked_together([item.request for item in items.all if not item.is_replaced])
    shown = tuple(replace(view, teaches=(), offers=()) for view in views)
    return SharedCard(f"{request.id}#{slot}", request.batch or request.id, shown)


def buttons_for(context: Context, items: Items, complete: bool) -> dict[Verb, str]:
    request, slot = items.lead
    if request.question:
        return {}
    offered = {Verb.APPROVE: complete, Verb.REJECT: True}
    if not items.are_many:
        offered |= {Verb.EDIT: bool(editable_args(request, context.config)), Verb.REPLAN: True}
        offered |= dict.fromkeys(request.offers, complete and _can_teach(request, slot))
    return {verb: sign_button(request, slot, verb, context.keys) for verb, wanted in offered.items() if wanted}


def _later_buttons(context: Context, items: Items) -> dict[Verb, str]:
    """An item of unknown outcome gets a card of its own, where that is recorded."""
    request, slot = items.lead
    verbs = [Verb.REVOKE] if items.revocable else []
    if request.outcome_is_unknown and not (items.are_many or items.are_outdated):
        verbs += [Verb.TOOK_EFFECT, Verb.NO_EFFECT]
    return {verb: sign_button(request, slot, verb, context.keys) for verb in verbs}


def _can_teach(request: Request, slot: int) -> bool:
    """Only the records and grants of first-stage reviewers let anything through."""
    return request.cards[slot].stage == 0
