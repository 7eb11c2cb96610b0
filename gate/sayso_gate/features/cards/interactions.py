"""Where a chat channel hands in what people press.

A channel proves who spoke; all the rest is checked here, in `Pressers` and in `decide`:

1. The token's tag is ours, for this card, verb and digest. That stops a forged button.
2. The speaker's platform id belongs to a reviewer.
3. The message is one that shows this card. That stops a button moved to another card or chat.
4. Only a message that showed the whole action can approve.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from sayso_gate.engine.decide import Decisions
from sayso_gate.engine.epochs import Epochs
from sayso_gate.engine.outbox import Outbox
from sayso_gate.engine.refusals import Refusals
from sayso_gate.engine.requests import Requests
from sayso_gate.engine.rights import Rights
from sayso_gate.features.cards.batch_answers import BatchAnswers, entitled_items, reached_by, require_current
from sayso_gate.features.cards.buttons import Button, is_genuine, read_button
from sayso_gate.features.cards.drawing import buttons_for
from sayso_gate.features.cards.fold_answers import FoldAnswers
from sayso_gate.features.cards.items import Items
from sayso_gate.features.cards.notice_buttons import Command, open_fold_button, open_notice_button
from sayso_gate.features.cards.pressers import Pressers
from sayso_gate.features.cards.question_presses import QuestionPresses
from sayso_gate.features.cards.sharing import Sharing
from sayso_gate.features.learning.controls import PatternControls
from sayso_gate.features.people.sign_in import SignIns
from sayso_gate.features.questions import Questions
from sayso_gate.model.errors import Forbidden, Invalid, Refusal
from sayso_gate.model.json import Json
from sayso_gate.model.keys import Keys
from sayso_gate.model.learning import id_of
from sayso_gate.model.request import Request, Verb
from sayso_gate.model.view import RequestView
from sayso_gate.rules.edits import as_typed, read_typed
from sayso_gate.rules.transitions.decide import Decision, require_answerable, require_unknown
from sayso_storage.chats import CardMessage, CardMessages, Message
from sayso_storage.db.database import Database

_CARD_MARKS = re.compile("[⟨⟦]|\n│")  # a card's escapes, masks and continued lines


@dataclass(frozen=True)
class Answered:
    verb: Verb
    request: RequestView
    items: tuple[RequestView, ...] = ()  # of a shared card: all on which it counted
    left: int = 0  # and on how many it did not


class Interactions:
    """Its methods raise `Refusal`, whose text is the private answer, or `DatabaseUnavailable`."""

    def __init__(
        self,
        database: Database,
        rights: Rights,
        epochs: Epochs,
        requests: Requests,
        decisions: Decisions,
        questions: Questions,
        refusals: Refusals,
        controls: PatternControls,
        sign_ins: SignIns,
        folds: FoldAnswers,
        batches: BatchAnswers,
        outbox: Outbox,
        keys: Keys,
        channel: str,
    ) -> None:
        self._rights = rights
        self._requests = requests
        self._decisions = decisions
        self._controls = controls
        self._sign_ins = sign_ins
        self._folds = folds
        self._batches = batches
        self._keys = keys
        self._channel = channel
        self._messages = CardMessages(database, channel)
        self._sharing = Sharing(database, requests)
        self._pressers = Pressers(database, rights, epochs, requests, refusals, outbox, channel)
        self.questions = QuestionPresses(self._pressers, self._messages, rights, requests, questions, keys, channel)

    async def press(
        self,
        user_id: str,
        message: Message,
        token: str,
        *,
        comment: str | None = None,
        edits: Mapping[str, str] | None = None,
    ) -> Answered:
        """Returns once the decision is committed. `edits` go with the Edit button: values by name, as typed."""
        button, request, reviewer = await self._verify(user_id, message, token)
        decision = Decision(
            reviewer=reviewer,
            verb=button.verb,
            digest=request.cards[button.slot].digest,
            comment=comment,
            args=await self._read_edits(user_id, request, edits) if edits else None,
            channel=self._channel,
            platform_id=user_id,
        )
        if (items := await self._sharing.items_with(request, button.slot)).are_many:
            return await self._press_shared(user_id, items, decision)
        decided = await self._decisions.decide(request.id, decision)
        return Answered(button.verb, self._rights.short(decided))

    async def _press_shared(self, user_id: str, items: Items, decision: Decision) -> Answered:
        async with self._pressers.auditing(user_id, items.lead.request):
            reached = reached_by(self._rights.context(), items, decision)
        views = tuple(map(self._rights.short, await self._batches.give(reached, decision)))
        offered = items.revocable if decision.verb is Verb.REVOKE else items.waiting
        return Answered(decision.verb, views[0], views, max(len(offered) - len(views), 0))

    async def press_notice(self, user_id: str, message: Message, token: str) -> str:
        """Do what a notice's button says, and return the private answer."""
        async with self._pressers.auditing(user_id, None):
            reviewer = self._pressers.reviewer(user_id)
            if fold_button := open_fold_button(token, self._keys):
                return await self._folds.press(fold_button, message, self._channel, user_id, reviewer)
            button = open_notice_button(token, reviewer, self._keys)
            if button is None:
                raise Forbidden("bad_button", "This button is not valid, or is meant for another reviewer.")
            command, key = button
            if command is Command.END_SIGN_IN:
                return await self._sign_ins.end(reviewer, key, self._channel, user_id)
            if command is Command.FORGET:
                forgotten = await self._controls.forget(reviewer, id_of(key))
                return forgotten.worded("Forgotten: your record and grants on this pattern are gone.")
            done = "Your approvals no longer let this pass by itself."
            return (await self._controls.keep_asking(reviewer, key)).worded(done, f"Sayso will keep asking. {done}")

    async def identify(self, user_id: str) -> str:
        """The reviewer who has this id."""
        async with self._pressers.auditing(user_id, None):
            return self._pressers.reviewer(user_id)

    async def inspect(self, user_id: str, message: Message, token: str) -> Answered:
        """Check a button and its presser without deciding."""
        button, request, reviewer = await self._verify(user_id, message, token)
        items = await self._sharing.items_with(request, button.slot)
        readable = entitled_items(self._rights.context(), items, reviewer)[0].request
        return Answered(button.verb, await self._rights.masked(readable))

    async def begin(self, user_id: str, message: Message, token: str) -> Answered:
        """Like `inspect`, but the card must still be answerable: nobody should fill in a form in vain."""
        button, request, reviewer = await self._verify(user_id, message, token)
        digest = request.cards[button.slot].digest
        async with self._pressers.auditing(user_id, request):
            if (items := await self._sharing.items_with(request, button.slot)).are_many:
                require_current(items)
                item = max(entitled_items(self._rights.context(), items, reviewer), key=lambda item: item.is_live)
                request, digest = item.request, item.card.digest
            if button.verb.resolves:
                require_unknown(request)
            else:
                request = await self._requests.apply(request.id, lambda _, now: require_answerable(now, digest))
            view = await self._rights.masked(request)
            if button.verb is Verb.EDIT and not view.editable:
                raise Invalid("not_editable", "Policy no longer allows edits to this request.")
        return Answered(button.verb, view)

    async def buttons_of(self, message: Message) -> Mapping[Verb, str] | None:
        """The buttons that a message was posted with, so that a reply can press one. None if it is no card."""
        shown = await self._messages.find(message)
        if shown is None:
            return None
        return buttons_for(self._rights.context(), await self._items_on(shown), shown.complete)

    async def is_shared(self, message: Message) -> bool:
        """Whether a message is the card of several items of a batch."""
        shown = await self._messages.find(message)
        return shown is not None and (await self._items_on(shown)).are_many

    async def _items_on(self, shown: CardMessage) -> Items:
        return await self._sharing.items_with(await self._requests.load(shown.request_id), shown.slot)

    async def refuse(self, user_id: str, refusal: Refusal, request_id: str | None = None) -> None:
        """Audit a refusal."""
        await self._pressers.refuse(user_id, refusal, request_id)

    async def _verify(self, user_id: str, message: Message, token: str) -> tuple[Button, Request, str]:
        button = read_button(token)
        request = await self._requests.get(button.request_id) if button else None
        async with self._pressers.auditing(user_id, request):
            if not (button and request and is_genuine(token, button, request, self._keys)):
                raise Forbidden("bad_button", "This button is not valid.")
            reviewer, shown = await self._pressers.authorize(
                user_id, message, request, button.slot, whole=button.verb.approves
            )
            if button.verb.approves and not shown.complete:
                raise Forbidden("incomplete_card", "This card could not show the whole action, so it cannot approve.")
        return button, request, reviewer

    async def _read_edits(self, user_id: str, request: Request, typed: Mapping[str, str]) -> Json:
        shown = (await self._rights.masked(request)).action
        async with self._pressers.auditing(user_id, request):
            changes = read_typed(typed, shown["args"], trimmed=True) if shown else {}
            for name, value in changes.items():
                if _CARD_MARKS.search(as_typed(value)):
                    cause = f"The new {name[:80]} holds a mask or an escape from the card. Type the value itself."
                    raise Invalid("masked_value", cause, field=name)
        return changes
