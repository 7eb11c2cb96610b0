"""Posts cards and notices to Slack, and redraws cards."""

import logging

from sayso_bot.channels.cards.fit import Attachment, drawn_to_post, drawn_to_update, without_approval
from sayso_bot.channels.slack.api import SlackApi, translated_failures
from sayso_bot.channels.slack.membership import Membership
from sayso_bot.channels.slack.render import Json, as_update, card_message, fits, notice_message
from sayso_gate.features.cards.channel import CardState, Notice, Posted
from sayso_gate.model.errors import TryAgain, Undeliverable
from sayso_gate.model.request import Verb
from sayso_storage.chats import ChannelMemory, Message

log = logging.getLogger(__name__)


class SlackChannel:
    def __init__(self, api: SlackApi, membership: Membership, memory: ChannelMemory) -> None:
        self._api = api
        self._membership = membership
        self._memory = memory
        self._client = api.client

    async def post(self, chat: str, card: CardState) -> Posted:
        fitted = await drawn_to_post(card, fits)
        link = await self._attach(chat, card, fitted.attachment) if fitted.attachment else None
        complete = fitted.attachment is None or link is not None
        message = card_message(fitted.card if complete else without_approval(fitted.card), link)
        return Posted(await self._send(chat, message), complete)

    async def update(self, message: Message, card: CardState) -> None:
        asks = Verb.APPROVE in card.buttons or card.answers
        link = await self._memory.get(_link_key(card, message.chat)) if asks else None
        drawn = card_message(await drawn_to_update(card, fits), link)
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
            "chat.update", lambda: self._client.chat_update(channel=message.chat, ts=message.id, **as_update(drawn))
        )

    async def _send(self, chat: str, message: Json) -> Message:
        posted = await self._api.call(
            "chat.postMessage",
            lambda: self._client.chat_postMessage(channel=chat, unfurl_links=False, unfurl_media=False, **message),
            chat=chat,
        )
        # For a direct message this is the conversation's id, which updates need and taps carry.
        return Message(posted["channel"], posted["ts"])

    async def _attach(self, chat: str, card: CardState, file: Attachment) -> str | None:
        """The file's link, or None if Slack refuses it for good. It may show in the chat well after its card."""
        try:
            conversation = await self._conversation(chat)
            uploaded = await self._api.call(
                "files.upload",
                lambda: self._client.files_upload_v2(
                    channel=conversation, filename=file.filename, content=file.content
                ),
            )
            link = await self._link_to(uploaded["files"][0])
        except Undeliverable as refusal:
            log.warning("The card in %s cannot approve, because its attachment failed: %s", chat, refusal)
            return None
        except TryAgain as failure:
            failure.in_doubt = False  # the card itself has not been sent
            raise
        await self._memory.set(_link_key(card, conversation), link)  # for the redraws
        return link

    async def _link_to(self, file: Json) -> str:
        """Slack gives a permalink, but promises only the id."""
        return file.get("permalink") or f"slack://file?team={(await self._membership.home()).team}&id={file['id']}"

    async def _conversation(self, chat: str) -> str:
        """A message can be sent to a user's id, but a file cannot."""
        if not chat.startswith(("U", "W")):
            return chat
        opened = await self._api.call("conversations.open", lambda: self._client.conversations_open(users=chat))
        return str(opened["channel"]["id"])


def _link_key(card: CardState, conversation: str) -> str:
    shown = card.shared.key if card.shared else f"{card.request.id}.{card.request.revision}"
    return f"file:{shown}:{conversation}"
