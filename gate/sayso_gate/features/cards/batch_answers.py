"""What the buttons of a shared card do. They reach only its items, as it showed them, that the presser may answer."""

import asyncio
import re
from dataclasses import replace

from sayso_gate.engine.decide import Decisions
from sayso_gate.features.cards.items import Item, Items
from sayso_gate.model.errors import Conflict, Forbidden, Invalid
from sayso_gate.model.request import Request, Verb
from sayso_gate.rules.transitions.context import Context
from sayso_gate.rules.transitions.decide import Decision, require_entitled

_PICKS_ITEMS = re.compile(r"\d|\b(?:except|only|but|first|last)\b", re.I)
_ALL_OR_NONE = (
    "That decided nothing, since this card answers for all of its items. "
    "Reply approve or reject alone, or choose among them in the inbox."
)


def entitled_items(context: Context, items: Items, reviewer: str) -> list[Item]:
    """Raises the refusal if there is none."""
    entitled, refusals = [], []
    for item in items.all:
        try:
            require_entitled(context, item.request, reviewer)
            entitled.append(item)
        except Forbidden as refusal:
            refusals.append(refusal)
    if not entitled:
        raise refusals[0]
    return entitled


def require_current(items: Items) -> None:
    if items.are_outdated:
        raise Conflict("wrong_digest", "An item has changed, so this is not what you saw. Read the newest card first.")


def reached_by(context: Context, items: Items, decision: Decision) -> list[Item]:
    """The items that a press is for. If all are over, it is for one of them, whose refusal then says why."""
    # "approve: 1 and 2" must not approve thirty.
    if decision.comment and (decision.verb.approves or _PICKS_ITEMS.search(decision.comment)):
        raise Invalid("all_or_none", _ALL_OR_NONE)
    if decision.verb is not Verb.REVOKE:
        require_current(items)
    candidates = items.revocable if decision.verb is Verb.REVOKE else items.waiting
    if not candidates:
        unchanged = tuple(item for item in items.all if not item.is_replaced) or items.all
        return entitled_items(context, Items(unchanged), decision.reviewer)[:1]
    return entitled_items(context, Items(tuple(candidates)), decision.reviewer)


async def decide_each(decisions: Decisions, items: list[Item], decision: Decision) -> list[Request]:
    """Those on which it counted. Raises a refusal if there is none."""

    async def decide(item: Item) -> Request | Conflict | Forbidden:
        try:
            return await decisions.decide(item.request.id, replace(decision, digest=item.card.digest))
        except (Conflict, Forbidden) as refusal:  # it was answered, claimed or revised meanwhile
            return refusal

    results = await asyncio.gather(*map(decide, items))
    decided = [result for result in results if isinstance(result, Request)]
    if not decided and isinstance(results[0], Exception):
        raise results[0]
    return decided
