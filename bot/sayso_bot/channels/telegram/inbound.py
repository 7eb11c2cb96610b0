"""Turns an update into a command, or a press of a card's button. The gate redraws cards by itself."""

import logging
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import NoReturn, TypeVar

import telegram

from sayso_bot.channels.cards.batch_wording import answer_to
from sayso_bot.channels.cards.wording import FAILED
from sayso_bot.channels.opening import ChannelServices
from sayso_bot.channels.telegram.addresses import Address, Migrations
from sayso_bot.channels.telegram.answers import Answers
from sayso_bot.channels.telegram.api import Api, RawUpdate
from sayso_bot.channels.telegram.commands import BotCommands
from sayso_bot.channels.telegram.forms import OFFER, PROMPTED, Form, Forms
from sayso_bot.channels.telegram.picks import Picks
from sayso_bot.channels.telegram.questions import QuestionAnswers
from sayso_bot.channels.telegram.replies import Reply, parse_prompted, parse_reply, parse_reply_for_all
from sayso_bot.channels.telegram.typed import is_struck_out, restored, suspected_rewrite
from sayso_gate.features.cards.buttons import read_button
from sayso_gate.features.cards.notice_buttons import is_notice_button
from sayso_gate.features.cards.question_buttons import read_question_button
from sayso_gate.model.errors import Forbidden, Invalid, Refusal, TryAgain
from sayso_gate.model.request import Verb
from sayso_storage.chats import Message
from sayso_storage.db.errors import DatabaseUnavailable

log = logging.getLogger(__name__)

_Parsed = TypeVar("_Parsed", Reply, Reply | None)

NOT_HANDLED = (DatabaseUnavailable, TryAgain)
# Telegram sends the tap again, so a reviewer who took it for lost could be surprised by an approval.
_KEPT = (
    "Sayso cannot reach its database. It keeps your tap and will try again by itself. The card will show the result."
)
_NOT_YOURS = "This is meant for another reviewer. Use the card's own buttons."
_ANONYMOUS = "An anonymous reply cannot decide. Reply from your own account."


class Inbound:
    def __init__(self, api: Api, services: ChannelServices, answers: Answers, migrations: Migrations) -> None:
        self._api = api
        self._interactions = services.interactions
        self._answers = answers
        self._migrations = migrations
        self._commands = BotCommands(api, services.commands, answers)
        self._forms = Forms(services.form_state, answers)
        self._questions = QuestionAnswers(services.interactions, self._forms, Picks(services.form_state))

    async def receive(self, raw: RawUpdate) -> None:
        """Returns once all is committed. After one of `NOT_HANDLED`, have it sent again: a repeat does no harm."""
        update = None
        try:
            update = telegram.Update.de_json(raw)
            if update.callback_query:
                await self._tap(update.callback_query)
            elif update.message:  # never `edited_message`
                await self._message(update.message)
        except NOT_HANDLED:
            raise
        except Exception:  # it would fail again each time, and block all that follow
            log.exception("skipped a Telegram update that could not be handled")
            if update:
                with suppress(Exception):  # the update may be too odd to answer
                    self._apologise(update)

    def _apologise(self, update: telegram.Update) -> None:
        if update.callback_query:
            self._answers.to_tap(update.callback_query, FAILED, alert=True)
        elif update.message:
            self._answers.to_message(update.message, FAILED)

    async def _tap(self, tap: telegram.CallbackQuery) -> None:
        if tap.message is None:
            self._answers.to_tap(tap, "This button is not on a card.", alert=True)
            return
        try:
            answer = await self._tapped(str(tap.from_user.id), tap.message, tap.data or "", tap.id)
        except Refusal as refusal:
            self._answers.to_tap(tap, str(refusal), alert=True)
        except DatabaseUnavailable:
            self._answers.to_tap(tap, _KEPT, alert=True)
            raise
        else:
            self._answers.to_tap(tap, answer)

    async def _tapped(self, user: str, message: telegram.MaybeInaccessibleMessage, data: str, tap_id: str) -> str:
        if offer := data.startswith(OFFER) and await self._forms.offered(message.chat.id, data):
            await self._require_owner(user, offer)
            return await self._press(user, offer.card, offer.token, comment=offer.feedback)
        if is_notice_button(data):
            return await self._interactions.press_notice(user, _identify(message), data)
        if answer := read_question_button(data):
            form = Form(user, _identify(message), None, data)
            return await self._questions.tap(form, answer.key, tap_id, Address.of(message))
        button = read_button(data)
        if button and Reply(button.verb).needs_more:
            await self._prompt(Address.of(message), Form(user, _identify(message), button.verb, data))
            return PROMPTED
        return await self._press(user, _identify(message), data)

    async def _message(self, message: telegram.Message) -> None:
        if message.migrate_to_chat_id:
            await self._migrations.record(message.chat.id, message.migrate_to_chat_id)
        elif message.migrate_from_chat_id:
            await self._migrations.record(message.migrate_from_chat_id, message.chat.id)
        elif message.from_user is None or message.forward_origin or message.via_bot:
            return  # these are not the sender's own words
        elif await self._commands.handle(message, message.from_user.id):
            return
        elif original := message.reply_to_message:
            try:
                answer = await self._reply(message, str(message.from_user.id), original)
            except Refusal as refusal:
                answer = str(refusal)
            if answer:
                self._answers.to_message(message, answer)
        else:
            await self._commands.explain(message, message.from_user.id)

    async def _buttons(self, card: telegram.Message) -> Mapping[Verb, str]:
        if (known := await self._interactions.buttons_of(_identify(card))) is not None:
            return known
        return {button.verb: token for token in await self._tokens_on(card) if (button := read_button(token))}

    async def _answer_button(self, card: telegram.Message) -> str | None:
        if known := await self._interactions.questions.button_of(_identify(card)):
            return known
        tokens = await self._tokens_on(card)
        return next(
            (token for token in tokens if (button := read_question_button(token)) and not button.declines), None
        )

    async def _tokens_on(self, card: telegram.Message) -> list[str]:
        # The answer to its posting may have been lost. But another bot could put copies of the buttons under any text.
        if not card.reply_markup or not card.from_user or card.from_user.id != (await self._api.me()).id:
            return []
        return [str(key.callback_data) for row in card.reply_markup.inline_keyboard for key in row]

    async def _reply(self, message: telegram.Message, user: str, original: telegram.Message) -> str | None:
        """Press the button that a reply names, and give the answer to it, if one is due."""
        if form := await self._forms.prompted_by(original):
            await self._require_owner(user, form)
            if form.verb is None:
                return await self._questions.reply(form, message)
            return await self._complete(message, form, _read(message, partial(parse_prompted, form.verb)))
        if token := await self._answer_button(original):
            if message.sender_chat:
                await self._refuse(user, Forbidden("anonymous", _ANONYMOUS), token)
            return await self._questions.reply(Form(user, _identify(original), None, token), message)
        card, buttons = _identify(original), await self._buttons(original)
        if not buttons:
            await self._commands.explain(message, int(user))
            return None
        reply = _read(message, parse_reply)
        # From an Approve token the gate learns that a message that it did not know shows the whole action.
        any_token = buttons.get(Verb.APPROVE) or next(iter(buttons.values()))
        if (for_all := parse_reply_for_all(message.text or "")) and await self._interactions.is_shared(card):
            reply = for_all
        if reply is None or (reply.verb is Verb.APPROVE and is_struck_out(message)):
            try:
                await self._interactions.begin(user, card, any_token)
            except Forbidden:
                return None  # people may talk about a card; only someone who could have decided gets an answer
            if message.text and Verb.REPLAN in buttons:
                feedback = restored(message)
                await self._forms.offer(message, Form(user, card, Verb.REPLAN, buttons[Verb.REPLAN], feedback))
                return None
            return "That decided nothing. Tap a button on the card, or reply to it in words."
        if message.sender_chat:
            await self._refuse(user, Forbidden("anonymous", _ANONYMOUS), any_token)
        if reply.verb not in buttons:
            await self._interactions.begin(user, card, any_token)
            cause = f"This card cannot {reply.verb}, so a reply to it cannot either."
            await self._refuse(user, Forbidden("no_such_button", cause), any_token)
        return await self._complete(message, Form(user, card, reply.verb, buttons[reply.verb]), reply)

    async def _complete(self, message: telegram.Message, form: Form, reply: Reply) -> str | None:
        if reply.needs_more:
            await self._prompt(Address.of(message), form)
            return None
        if reply.edits and (warning := suspected_rewrite(message, reply.edits)):
            await self._interactions.begin(form.user, form.card, form.token)
            await self._refuse(form.user, Invalid("altered_text", warning), form.token)
        return await self._press(form.user, form.card, form.token, comment=reply.comment, edits=reply.edits)

    async def _prompt(self, address: Address, form: Form) -> None:
        begun = await self._interactions.begin(form.user, form.card, form.token)
        self._forms.prompt(address, form, begun.request)

    async def _press(
        self, user: str, card: Message, token: str, *, comment: str | None = None, edits: dict[str, str] | None = None
    ) -> str:
        answered = await self._interactions.press(user, card, token, comment=comment, edits=edits)
        return answer_to(answered)

    async def _require_owner(self, user: str, form: Form) -> None:
        if user != form.user:
            await self._refuse(user, Forbidden("not_yours", _NOT_YOURS), form.token)

    async def _refuse(self, user: str, refusal: Refusal, token: str) -> NoReturn:
        button = read_button(token) or read_question_button(token)
        await self._interactions.refuse(user, refusal, button.request_id if button else None)
        raise refusal


def _read(message: telegram.Message, parse: Callable[[str], _Parsed]) -> _Parsed:
    """The verb and any edits come from the text as it is shown, and a comment from the text as it was typed."""
    shown = parse(message.text or "")
    if shown and shown.comment and (typed := parse(restored(message))) and typed.verb is shown.verb:
        return typed
    return shown


def _identify(message: telegram.MaybeInaccessibleMessage) -> Message:
    return Message(str(message.chat.id), str(message.message_id))
