"""Posts cards and notices to Slack, and redraws cards."""

import logging

from sayso_bot.channels.cards.fit import Attachment, drawn_to_post, drawn_to_update, without_approval
from sayso_bot.channels.slack.api import SlackApi, translated_failures
from sayso_bot.channels.slack.render import Json, card_message, fits, notice_message
from sayso_gate.features.cards.channel import CardState, Notice, Posted
from sayso_gate.model.errors import TryAgain, Undeliverable
from sayso_storage.chats import Message

log = logging.getLogger(__name__)


class SlackChannel:
    def __init__(self, api: SlackApi) -> None:
        self._api = api
        self._client = api.client

    async def post(self, chat: str, card: CardState) -> Posted:
        fitted = await drawn_to_post(card, fits)
        complete = fitted.attachment is None or await self._attach(chat, fitted.attachment)
        message = card_message(fitted.card if complete else without_approval(fitted.card))
        return Posted(await self._send(chat, message), complete)

    async def update(self, message: Message, card: CardState) -> None:
        drawn = card_message(await drawn_to_update(card, fits))
        await self._edit(message, drawn)

    async def notify(self, chat: str, notice: Notice) -> Message:
        return await self._send(chat, notice_message(notice))

    async def update_notice(self, message: Message, notice: Notice) -> None:
        await self._edit(message, notice_message(notice))

    async def is_up(self) -> bool:
        try:
            with translated_failures():
                await self._client.auth_test()
        except (TryAgain, Undeliverable):
            return False
        return True

    async def _edit(self, message: Message, drawn: Json) -> None:
        await self._api.call(
            "chat.update", lambda: self._client.chat_update(channel=message.chat, ts=message.id, **drawn)
        )

    async def _send(self, chat: str, message: Json) -> Message:
        posted = await self._api.call(
            "chat.postMessage",
            lambda: self._client.chat_postMessage(channel=chat, unfurl_links=False, unfurl_media=False, **message),
            chat=chat,
        )
        # For a direct message this is the conversation's id, which updates need and taps carry.
        return Message(posted["channel"], posted["ts"])

    async def _attach(self, chat: str, file: Attachment) -> bool:
        """False if Slack refuses the file for good."""
        try:
            conversation = await self._conversation(chat)
            await self._api.call(
                "files.upload",
                lambda: self._client.files_upload_v2(
                    channel=conversation, filename=file.filename, content=file.content
                ),
            )
        except Undeliverable as refusal:
            log.warning("The card in %s cannot approve, because its attachment failed: %s", chat, refusal)
            return False
        except TryAgain as failure:
            failure.in_doubt = False  # the card itself has not been sent
            raise
        return True

    async def _conversation(self, chat: str) -> str:
        """A message can be sent to a user's id, but a file cannot."""
        if not chat.startswith(("U", "W")):
            return chat
        opened = await self._api.call("conversations.open", lambda: self._client.conversations_open(users=chat))
        return str(opened["channel"]["id"])
