"""Taps on a question's card, and replies to it. Here no word has a meaning of its own: "yes" is only text."""

import telegram

from sayso_bot.channels.cards.option_names import named_options
from sayso_bot.channels.cards.wording import headline
from sayso_bot.channels.telegram.addresses import Address
from sayso_bot.channels.telegram.forms import PROMPTED, Form, Forms
from sayso_bot.channels.telegram.picks import Picks
from sayso_bot.channels.telegram.typed import is_struck_out, restored
from sayso_gate.features.cards.interactions import Interactions
from sayso_gate.features.cards.question_buttons import Key, Use
from sayso_gate.model.errors import Invalid

_NOTHING_PICKED = "Nothing is picked. Tap each option that you want, and then Send."
_ONLY_TEXT = "That answered nothing: only text can be an answer."
_NO_FREE_TEXT = (
    "That answered nothing: this question takes no free text, and the reply does not clearly name {}. "
    "Use the buttons, or reply with just {}."
)
_ONE = ("one option", "the option's words or number")
_SEVERAL = ("options", "the options' words or numbers, with commas between them")


class QuestionAnswers:
    """Each method returns the answer to the reviewer, or raises `Refusal`."""

    def __init__(self, interactions: Interactions, forms: Forms, picks: Picks) -> None:
        self._interactions = interactions
        self._forms = forms
        self._picks = picks

    async def tap(self, form: Form, key: Key, tap_id: str, address: Address) -> str:
        if key.use in (Use.CHOOSE, Use.DECLINE):
            return await self._answer(form, [])
        asked, question = await self._interactions.questions.begin(form.user, form.card, form.token)
        if key.use is Use.WRITE:
            self._forms.prompt(address, form, asked)
            return PROMPTED
        if key.use is Use.PICK:
            await self._picks.toggle(form.user, asked.id, key.option, tap_id)
        picked = await self._picks.of(form.user, asked.id, question)
        if not picked:
            raise Invalid("empty_answer", _NOTHING_PICKED)
        if key.use is Use.SEND:
            return await self._answer(form, picked)
        names = "; ".join(f"{at + 1}. {question.options[at]}" for at in picked)
        return f"Tap Send when done. Picked {len(picked)}: {names}"

    async def reply(self, form: Form, message: telegram.Message) -> str:
        asked, question = await self._interactions.questions.begin(form.user, form.card, form.token)
        if not message.text:
            return _ONLY_TEXT
        if question.free_text:
            return await self._answer(form, await self._picks.of(form.user, asked.id, question), restored(message))
        # An option that was copied from the card comes with its formatting.
        named = named_options(restored(message), question.options) or named_options(message.text, question.options)
        if not named or is_struck_out(message) or (len(named) > 1 and not question.multiple):
            return _NO_FREE_TEXT.format(*(_SEVERAL if question.multiple else _ONE))
        return await self._answer(form, named)

    async def _answer(self, form: Form, options: list[int], text: str | None = None) -> str:
        return headline(await self._interactions.questions.answer(form.user, form.card, form.token, options, text))
