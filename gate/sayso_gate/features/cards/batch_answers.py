"""What the buttons of a shared card do. They reach only its items, as it showed them, that the presser may answer."""

import asyncio
import re
from collections.abc import Sequence

from msgspec.structs import replace

from sayso_gate.engine.decide import Decisions
from sayso_gate.features.batches.batches import Batches
from sayso_gate.features.cards.items import Item, Items
from sayso_gate.model.batch import digest_of_digests
from sayso_gate.model.errors import Conflict, Forbidden, Invalid
from sayso_gate.model.request import REVOKED, Request, Verb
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
    """The items that a press is for. If all are over, it is a repeat, or else their refusal will say why not."""
    # "approve: 1 and 2" must not approve thirty.
    if decision.comment and (decision.verb.approves or _PICKS_ITEMS.search(decision.comment)):
        raise Invalid("all_or_none", _ALL_OR_NONE)
    if decision.verb is Verb.REVOKE:
        reached = items.revocable or [item for item in items.all if item.request.reason == REVOKED] or [items.lead]
    else:
        require_current(items)
        reached = items.waiting or list(items.all)
    return entitled_items(context, Items(tuple(reached)), decision.reviewer)


class BatchAnswers:
    def __init__(self, batches: Batches, decisions: Decisions) -> None:
        self._batches = batches
        self._decisions = decisions

    async def give(self, items: Sequence[Item], decision: Decision) -> list[Request]:
        """The items on which it counts. Raises a refusal if there is none."""
        if decision.verb is Verb.REVOKE:
            return await self._revoke(items, decision)
        ids, digest = {item.request.id for item in items}, digest_of_digests(item.card.digest for item in items)
        after = await self._batches.decide(items[0].request.batch or "", replace(decision, digest=digest), only=ids)
        cast = (decision.reviewer, decision.verb)
        counted = [each for each in after if each.id in ids and cast in ((v.reviewer, v.verb) for v in each.votes)]
        if not counted:
            raise Conflict("not_pending", "None of these items is waiting for you any more.")
        return counted

    async def _revoke(self, items: Sequence[Item], decision: Decision) -> list[Request]:
        """Each by itself, so that a claim of one does not save the others."""

        async def revoke(item: Item) -> Request | Conflict | Forbidden:
            try:
                return await self._decisions.decide(item.request.id, replace(decision, digest=item.card.digest))
            except (Conflict, Forbidden) as refusal:
                return refusal

        results = await asyncio.gather(*map(revoke, items))
        revoked = [result for result in results if isinstance(result, Request)]
        if not revoked and isinstance(results[0], Exception):
            raise results[0]
        return revoked
