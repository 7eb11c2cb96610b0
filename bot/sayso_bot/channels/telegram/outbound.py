"""Posts cards and notices, and redraws cards."""

import logging

from telegram import InlineKeyboardMarkup, ReplyParameters
from telegram.constants import ChatAction

from sayso_bot.channels.cards.fit import Attachment, Fitted, drawn_to_post, drawn_to_update, without_approval
from sayso_bot.channels.telegram.addresses import Address, Migrations
from sayso_bot.channels.telegram.api import NO_PREVIEW, Api, ChatMoved
from sayso_bot.channels.telegram.render import Text, card_text, fits, keyboard, notice_keyboard, notice_text
from sayso_gate.features.cards.channel import CardState, Notice, Posted
from sayso_gate.model.errors import TryAgain, Undeliverable
from sayso_storage.chats import Message

log = logging.getLogger(__name__)


class TelegramChannel:
    def __init__(self, api: Api, migrations: Migrations) -> None:
        self._api = api
        self._migrations = migrations

    async def post(self, chat: str, card: CardState) -> Posted:
        address = await self._migrations.current(Address.parse(chat))
        fitted = await drawn_to_post(card, fits)
        try:
            posted = await self._post(address, fitted)
            await self._require_unmoved(address)  # a move that was announced meanwhile knew nothing of this card
            return posted
        except ChatMoved as moved:
            await self._migrations.record(address.chat, moved.new_chat)
            return await self._post(Address(moved.new_chat, address.topic), fitted)

    async def update(self, message: Message, card: CardState) -> None:
        drawn = await drawn_to_update(card, fits)
        await self._edit(message, card_text(drawn), keyboard(drawn))

    async def update_notice(self, message: Message, notice: Notice) -> None:
        await self._edit(message, notice_text(notice), notice_keyboard(notice))

    async def _edit(self, message: Message, text: Text, keys: InlineKeyboardMarkup) -> None:
        address = Address(int(message.chat))
        try:
            await self._require_unmoved(address)
            await self._edit_in_place(message, text, keys)
        except ChatMoved as moved:
            # Never try the edit there: a supergroup numbers its messages afresh, so this id is another message's.
            await self._migrations.record(address.chat, moved.new_chat)
            raise

    async def _require_unmoved(self, address: Address) -> None:
        if (current := await self._migrations.current(address)) != address:
            raise ChatMoved(current.chat)

    async def _edit_in_place(self, message: Message, text: Text, keys: InlineKeyboardMarkup) -> None:
        chat = int(message.chat)
        try:
            await self._api.change(
                chat,
                lambda bot: bot.edit_message_text(
                    str(text),
                    chat,
                    int(message.id),
                    entities=text.entities,
                    reply_markup=keys,
                    link_preview_options=NO_PREVIEW,
                ),
            )
        except Undeliverable as refusal:
            if "not modified" in str(refusal):
                return
            if Address(chat).is_basic_group and not isinstance(refusal, ChatMoved):
                # A refused edit does not say that the group has moved. Only a call that writes does.
                await self._api.call(lambda bot: bot.send_chat_action(chat, ChatAction.TYPING))
            raise

    async def notify(self, chat: str, notice: Notice) -> Message:
        address = await self._migrations.current(Address.parse(chat))
        text, keys = notice_text(notice), notice_keyboard(notice)
        try:
            return await self._send(address, text, keys)
        except ChatMoved as moved:
            await self._migrations.record(address.chat, moved.new_chat)
            return await self._send(Address(moved.new_chat, address.topic), text, keys)

    async def is_up(self) -> bool:
        try:
            await self._api.call(lambda bot: bot.get_me())
        except (TryAgain, Undeliverable):
            return False
        return True

    async def _post(self, address: Address, fitted: Fitted) -> Posted:
        file = await self._attach(address, fitted.attachment) if fitted.attachment else None
        complete = fitted.attachment is None or file is not None
        card = fitted.card if complete else without_approval(fitted.card)
        return Posted(await self._send(address, card_text(card), keyboard(card), file), complete)

    async def _send(
        self, address: Address, text: Text, keys: InlineKeyboardMarkup, file: ReplyParameters | None = None
    ) -> Message:
        sent = await self._api.send(
            address.chat,
            lambda bot: bot.send_message(
                address.chat,
                str(text),
                message_thread_id=address.topic,
                entities=text.entities,
                reply_markup=keys,
                reply_parameters=file,
                link_preview_options=NO_PREVIEW,
            ),
        )
        return Message(str(sent.chat.id), str(sent.message_id))

    async def _attach(self, address: Address, attachment: Attachment) -> ReplyParameters | None:
        """Send the file. Gives the link from the card to it, or None if Telegram will not take it."""
        try:
            sent = await self._api.send(
                address.chat,
                lambda bot: bot.send_document(
                    address.chat,
                    attachment.content,
                    filename=attachment.filename,
                    message_thread_id=address.topic,
                    disable_notification=True,
                ),
            )
        except ChatMoved:
            raise
        except Undeliverable as refusal:
            log.warning("cannot attach a card's file in chat %s: %s", address, refusal)
            return None
        except TryAgain as failure:
            failure.in_doubt = False  # whatever became of the file, no card was posted
            raise
        return ReplyParameters(sent.message_id, allow_sending_without_reply=True)
