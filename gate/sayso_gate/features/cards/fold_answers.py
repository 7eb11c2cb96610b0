"""What the buttons of a fold do. They reach only the requests that the presser may answer, and approve none.

Reject all takes only what the message had counted when it was tapped and is still folded, so it never rejects what came
or was revised since. Each rejection is audited alone, and a question is declined.
"""

import asyncio
from collections.abc import AsyncIterator, Sequence

from sayso_gate.engine.decide import Decisions
from sayso_gate.engine.outbox import Outbox
from sayso_gate.engine.requests import Requests
from sayso_gate.engine.rights import Rights
from sayso_gate.features.cards.folding import MOST_OPEN_CARDS, unfold
from sayso_gate.features.cards.items import Item
from sayso_gate.features.cards.notice_buttons import FoldButton, FoldCommand
from sayso_gate.features.cards.sharing import Sharing
from sayso_gate.features.questions import Questions
from sayso_gate.model.errors import Conflict, Forbidden
from sayso_gate.model.request import Verb
from sayso_gate.rules.transitions.decide import Decision, require_entitled
from sayso_storage.chats import Message
from sayso_storage.db.database import Database
from sayso_storage.folds import Folds, FoldScope, Place

REQUESTS_AT_ONCE = 100


class FoldAnswers:
    def __init__(
        self,
        database: Database,
        rights: Rights,
        requests: Requests,
        decisions: Decisions,
        questions: Questions,
        outbox: Outbox,
    ) -> None:
        self._folds = Folds(database)
        self._sharing = Sharing(database, requests)
        self._rights = rights
        self._requests = requests
        self._decisions = decisions
        self._questions = questions
        self._outbox = outbox

    async def press(self, button: FoldButton, message: Message, channel: str, user_id: str, reviewer: str) -> str:
        """The button's signature and the presser's identity have been checked. Returns the private answer."""
        fold = await self._folds.get(button.fold_id)
        # A fold may not know its message yet: a tap can come before the platform's reply to the post.
        if fold and (fold.scope.channel != channel or fold.message not in (None, message)):
            raise Forbidden("wrong_card", "This button belongs to another card. Use the newest message of its kind.")
        folded = await self._folds.folded(fold.scope) if fold else []
        counted = [place for place in folded if place.position <= button.up_to]
        if not (fold and counted):
            raise Conflict("nothing_folded", "None of the requests that this message counted is folded any more.")
        if button.command is FoldCommand.SHOW:
            return await self._show(fold.scope, counted, reviewer)
        waiting = await self._sharing.waiting_on((place.request_id, place.slot) for place in counted)
        return await self._reject(waiting, channel, user_id, reviewer)

    async def _show(self, scope: FoldScope, counted: Sequence[Place], reviewer: str) -> str:
        wanted: list[Place] = []
        async for places in self._answerable(counted, reviewer):
            wanted += places[: MOST_OPEN_CARDS - len(wanted)]
            if len(wanted) == MOST_OPEN_CARDS:
                break
        await unfold(self._folds, scope, wanted)
        self._outbox.wake()
        return f"Showing {len(wanted)} more."

    async def _reject(self, waiting: Sequence[Item], channel: str, user_id: str, reviewer: str) -> str:
        """A question cannot be rejected, so it is declined."""
        counted = [Place(*item.key, item.card.digest) for item in waiting]
        questions = {item.request.id for item in waiting if item.request.question}

        async def reject(place: Place) -> bool:
            decision = Decision(
                reviewer=reviewer, verb=Verb.REJECT, digest=place.digest, channel=channel, platform_id=user_id
            )
            try:
                if place.request_id in questions:
                    await self._questions.answer(
                        reviewer, place.request_id, decline=True, via=channel, platform_id=user_id
                    )
                else:
                    await self._decisions.decide(place.request_id, decision)
            except (Conflict, Forbidden):  # it was answered, revised or rerouted meanwhile
                return False
            return True

        rejected = 0
        async for places in self._answerable(counted, reviewer):
            rejected += sum(await asyncio.gather(*map(reject, places)))
        left = len(counted) - rejected
        done = f"Rejected or declined {rejected}." if questions else f"Rejected {rejected}."
        return done + (f" Left {left} that changed, or that you may not answer." if left else "")

    async def _answerable(self, places: Sequence[Place], reviewer: str) -> AsyncIterator[list[Place]]:
        """In batches. If there is none at all, it raises the refusal, once rather than for each request."""
        refusal, found = None, False
        for start in range(0, len(places), REQUESTS_AT_ONCE):
            batch = {place.request_id: place for place in places[start : start + REQUESTS_AT_ONCE]}
            for request in await self._requests.outlines(batch):
                try:
                    require_entitled(self._rights.context(), request, reviewer)
                    found = True
                except Forbidden as error:
                    refusal = error
                    del batch[request.id]
            yield list(batch.values())
        if refusal and not found:
            raise refusal
