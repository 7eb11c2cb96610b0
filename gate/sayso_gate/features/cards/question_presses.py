"""What people press on the card of a question. It passes the same checks as any other press."""

from collections.abc import Sequence

from sayso_gate.engine.requests import Requests
from sayso_gate.engine.rights import Rights
from sayso_gate.features.cards.pressers import Pressers
from sayso_gate.features.cards.question_buttons import (
    Key,
    QuestionButton,
    Use,
    is_of_question,
    read_question_button,
    sign_question_button,
)
from sayso_gate.features.questions import Questions
from sayso_gate.model.errors import Forbidden
from sayso_gate.model.keys import Keys
from sayso_gate.model.lifecycle import Move
from sayso_gate.model.question import Question
from sayso_gate.model.request import Request
from sayso_gate.model.view import RequestView
from sayso_gate.rules.questions import masked_anew
from sayso_gate.rules.transitions.decide import require_answerable
from sayso_storage.chats import CardMessages, Message


class QuestionPresses:
    def __init__(
        self,
        pressers: Pressers,
        messages: CardMessages,
        rights: Rights,
        requests: Requests,
        questions: Questions,
        keys: Keys,
        channel: str,
    ) -> None:
        self._pressers = pressers
        self._messages = messages
        self._rights = rights
        self._requests = requests
        self._questions = questions
        self._keys = keys
        self._channel = channel

    async def answer(
        self, user_id: str, message: Message, token: str, options: Sequence[int] = (), text: str | None = None
    ) -> RequestView:
        """Answer a question with the button's own option, or else with the options at these positions."""
        button, request, question, reviewer = await self._verify(user_id, message, token)
        positions = [button.key.option] if button.key.use is Use.CHOOSE and not (options or text) else options
        choices = [option for at, option in enumerate(question.options) if at in positions]
        answered = await self._questions.answer(
            reviewer, request.id, choices, text, button.declines, via=self._channel, platform_id=user_id
        )
        return self._rights.short(answered)

    async def begin(self, user_id: str, message: Message, token: str) -> tuple[RequestView, Question]:
        """The question must still be answerable: nobody should fill in a form in vain."""
        _, request, question, _ = await self._verify(user_id, message, token)
        async with self._pressers.auditing(user_id, request):
            await self._requests.apply(request.id, lambda _, now: require_answerable(now, now.digest, Move.ANSWER))
        return self._rights.short(request), question

    async def button_of(self, message: Message) -> str | None:
        """The token with which a reply answers the question that a message shows. None if it shows none."""
        shown = await self._messages.find(message)
        request = await self._requests.store.outline(shown.request_id) if shown else None
        if not (shown and request and request.question):
            return None
        return sign_question_button(request, shown.slot, Key(Use.WRITE), self._keys)

    async def _verify(
        self, user_id: str, message: Message, token: str
    ) -> tuple[QuestionButton, Request, Question, str]:
        button = read_question_button(token)
        request = await self._requests.get(button.request_id) if button else None
        async with self._pressers.auditing(user_id, request):
            if not (button and request and request.question and is_of_question(token, button, request, self._keys)):
                raise Forbidden("bad_button", "This button is not valid.")
            reviewer, shown = await self._pressers.authorize(
                user_id, message, request, button.slot, whole=not button.declines
            )
            if not (button.declines or shown.complete):
                raise Forbidden("incomplete_card", "This card could not show the whole question, so it cannot answer.")
        return button, request, masked_anew(request.question, self._rights.masker), reviewer
