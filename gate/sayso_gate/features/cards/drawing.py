"""What a card shows, and which buttons it has."""

from msgspec.structs import replace

from sayso_gate.engine.rights import Rights
from sayso_gate.features.cards.buttons import sign_button
from sayso_gate.features.cards.channel import CardState
from sayso_gate.model.request import Request, Status, Verb
from sayso_gate.rules.transitions.context import Context
from sayso_gate.rules.views import editable_args


async def card_state(
    rights: Rights, request: Request, slot: int, *, complete: bool, notice: str | None = None
) -> CardState:
    live = is_live(request, slot)
    view = await rights.masked(request)
    context, card = rights.context(), request.cards[slot]
    return CardState(
        request=view if _can_teach(request, slot) else replace(view, teaches=(), offers=()),
        buttons=buttons_for(context, request, slot, complete) if live else _later_buttons(context, request, slot),
        replaced=card.revision != request.revision,
        notice=notice if live else None,
        wall_clock=context.config.wall_clock(context.config.reviewer_in_chat(card.channel, card.chat), context.now),
    )


def is_live(request: Request, slot: int) -> bool:
    return request.status is Status.PENDING and request.cards[slot].revision == request.revision


def buttons_for(context: Context, request: Request, slot: int, complete: bool) -> dict[Verb, str]:
    editable = bool(editable_args(request, context.config))
    offered = {Verb.APPROVE: complete, Verb.REJECT: True, Verb.EDIT: editable, Verb.REPLAN: True}
    offered |= dict.fromkeys(request.offers, complete and _can_teach(request, slot))
    return {verb: sign_button(request, slot, verb, context.keys) for verb, wanted in offered.items() if wanted}


def _later_buttons(context: Context, request: Request, slot: int) -> dict[Verb, str]:
    if request.cards[slot].revision != request.revision:
        return {}
    verbs = [Verb.REVOKE] if request.status is Status.APPROVED else []
    verbs += [Verb.TOOK_EFFECT, Verb.NO_EFFECT] if request.outcome_is_unknown else []
    return {verb: sign_button(request, slot, verb, context.keys) for verb in verbs}


def _can_teach(request: Request, slot: int) -> bool:
    """Only the records and grants of first-stage reviewers let anything through."""
    return request.cards[slot].stage == 0
