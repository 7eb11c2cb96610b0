"""Telegram has no forms, so the bot asks for a reply, or offers to use one. Both are remembered across restarts."""

import asyncio
from weakref import WeakValueDictionary

import msgspec
import telegram
from telegram import Bot, ForceReply, InlineKeyboardButton, InlineKeyboardMarkup, MessageEntity, ReplyParameters

from sayso_bot.channels.cards.calls import FINDINGS
from sayso_bot.channels.cards.question import NO_SECRETS
from sayso_bot.channels.cards.text import visible_line
from sayso_bot.channels.cards.values import shown_name
from sayso_bot.channels.telegram.addresses import Address
from sayso_bot.channels.telegram.answers import Answers
from sayso_bot.channels.telegram.api import NO_PREVIEW
from sayso_bot.channels.telegram.render import Text
from sayso_gate.features.cards.form_state import FormState
from sayso_gate.model.request import Verb
from sayso_gate.model.view import RequestView
from sayso_storage.chats import Message

OFFER = "feedback:"  # starts the data of an offer's button; no token holds a colon

PROMPTED = "Reply to the message that follows."

_UNCLEAR = (
    "That decided nothing. Tap a button on the card, or reply to it with just “yes” or “no”, or “approve: REASON”. "
    "Or send your words to the requester as feedback, and this request will not run."
)
_PLACEHOLDERS = {Verb.EDIT: "name=value", Verb.REPLAN: "What should change?", None: "Your answer"}
_LONGEST_BOUNDS = 1000


class Form(msgspec.Struct, frozen=True):
    """A press of a card's button that is yet to be completed. The gate checks the button again then."""

    user: str
    card: Message
    verb: Verb | None  # None for the answer to a question
    token: str
    feedback: str | None = None


class Forms:
    def __init__(self, state: FormState, answers: Answers) -> None:
        self._state = state
        self._answers = answers
        self._prompting: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()

    def prompt(self, address: Address, form: Form, request: RequestView) -> None:
        text = _prompt_text(form, request)
        placeholder = _PLACEHOLDERS.get(form.verb, "How do you know?")

        async def send(bot: Bot) -> None:
            async with self._lock(address.chat):
                sent = await bot.send_message(
                    address.chat,
                    str(text),
                    entities=text.entities,
                    message_thread_id=address.topic,
                    reply_parameters=ReplyParameters(int(form.card.id), allow_sending_without_reply=True),
                    reply_markup=ForceReply(selective=address.chat < 0, input_field_placeholder=placeholder),
                    link_preview_options=NO_PREVIEW,
                )
                await self._state.save(form.user, f"prompt:{address.chat}:{sent.message_id}", form)

        self._answers.to_chat(address.chat, send)

    async def prompted_by(self, message: telegram.Message) -> Form | None:
        async with self._lock(message.chat.id):  # a quick reply can arrive before its prompt has been stored
            return await self._state.load(f"prompt:{message.chat.id}:{message.message_id}", Form)

    async def offer(self, unclear: telegram.Message, form: Form) -> None:
        """The words are stored as they are now, so editing the message does not change what the button sends."""
        data = f"{OFFER}{unclear.message_id}"
        await self._state.save(form.user, f"{data}:{unclear.chat.id}", form)
        button = InlineKeyboardButton("Replan with this feedback", callback_data=data)
        self._answers.to_message(unclear, _UNCLEAR, InlineKeyboardMarkup([[button]]))

    async def offered(self, chat: int, data: str) -> Form | None:
        return await self._state.load(f"{data}:{chat}", Form) if data.removeprefix(OFFER).isdecimal() else None

    def _lock(self, chat: int) -> asyncio.Lock:
        return self._prompting.setdefault(chat, asyncio.Lock())


def _prompt_text(form: Form, request: RequestView) -> Text:
    text = Text()
    text.add("Reviewer")
    # In a group, a selective ForceReply opens only for the people that its message mentions.
    reviewer = telegram.User(int(form.user), "Reviewer", is_bot=False)
    text.entities.append(MessageEntity(MessageEntity.TEXT_MENTION, 0, text.length, user=reviewer))
    if form.verb is None:
        text.add(f", reply to this message with your answer to the question. {NO_SECRETS}")
        return text
    if form.verb.resolves:
        text.add(f", to record “{FINDINGS[form.verb]}”, reply to this message with how you know. It cannot be changed.")
        return text
    if form.verb is Verb.REPLAN:
        text.add(", reply to this message with your feedback. The requester gets it, and this action will not run.")
        return text
    text.add(", reply to this message with name=value for each change. You can edit:\n")
    bounds = "\n".join(
        f"{shown_name(name)}: {visible_line(bound) or 'Any value.'}" for name, bound in request.bounds.items()
    )
    text.add(bounds if len(bounds) <= _LONGEST_BOUNDS else f"{bounds[:_LONGEST_BOUNDS]}…", MessageEntity.PRE)
    return text
