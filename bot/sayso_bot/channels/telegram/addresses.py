"""Where a message goes, and where it goes instead once its group has become a supergroup."""

from dataclasses import dataclass
from typing import Self

from telegram import MaybeInaccessibleMessage, Message

from sayso_bot.channels.opening import ChannelServices

_FIRST_SUPERGROUP = -(10**12)


@dataclass(frozen=True)
class Address:
    chat: int
    topic: int | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        chat, _, topic = text.partition("/")
        return cls(int(chat), int(topic) if topic else None)

    @classmethod
    def of(cls, message: MaybeInaccessibleMessage) -> Self:
        # Outside topics, `message_thread_id` names a thread of replies, to which nothing can be sent.
        topic = message.message_thread_id if isinstance(message, Message) and message.is_topic_message else None
        return cls(message.chat.id, topic)

    @property
    def is_basic_group(self) -> bool:
        """Only such a chat can move."""
        return _FIRST_SUPERGROUP < self.chat < 0

    def __str__(self) -> str:
        return f"{self.chat}/{self.topic}" if self.topic else str(self.chat)


class Migrations:
    def __init__(self, services: ChannelServices) -> None:
        self._redrawing = services.redrawing

    async def current(self, address: Address) -> Address:
        moved = await self._redrawing.successor_of(str(address.chat)) if address.is_basic_group else None
        return Address(int(moved), address.topic) if moved else address

    async def record(self, old: int, new: int) -> None:
        await self._redrawing.chat_moved(str(old), str(new))
