"""The stand-in's chats, with their messages in the form that the Bot API gives them."""

from dataclasses import dataclass, field
from typing import Literal

from sayso_bot.demo.standins.chat import ChatMessage
from sayso_bot.demo.standins.telegram.rules import ApiError, Json

BOT: Json = {"id": 4242, "is_bot": True, "first_name": "Sayso", "username": "sayso_bot"}


def person(user: str) -> Json:
    return {"id": int(user), "is_bot": False, "first_name": f"User {user}"}


@dataclass
class Chat:
    id: int
    type: Literal["private", "group", "supergroup"]
    topics: set[int] = field(default_factory=set)
    messages: dict[int, Json] = field(default_factory=dict)  # each chat numbers its own
    shown: dict[int, ChatMessage] = field(default_factory=dict)  # the bot's text messages
    refusal: ApiError | None = None  # what the bot gets for writing here
    moved_to: int | None = None  # the supergroup that it has become
    muted: bool = False  # only administrators may write

    @property
    def wire(self) -> Json:
        return {"id": self.id, "type": self.type} | ({"is_forum": True} if self.topics else {})

    @property
    def full_info(self) -> Json:
        gifts = ("unlimited_gifts", "limited_gifts", "unique_gifts", "premium_subscription", "gifts_from_channels")
        required = {"accent_color_id": 0, "max_reaction_count": 11, "accepted_gift_types": dict.fromkeys(gifts, False)}
        permissions = {} if self.type == "private" else {"permissions": {"can_send_messages": not self.muted}}
        return self.wire | required | permissions

    def address(self, topic: int | None) -> str:
        return f"{self.id}/{topic}" if topic else str(self.id)

    def add(self, sender: Json, date: float, topic: int | None, replied: int | None = None, **content: object) -> Json:
        number = len(self.messages) + 1
        message = {"message_id": number, "from": sender, "chat": self.wire, "date": int(date), **content}
        if topic:
            message |= {"message_thread_id": topic, "is_topic_message": True}
        elif replied and self.type == "supergroup":
            message["message_thread_id"] = replied  # a thread of replies, which is no topic
        # An ordinary message in a topic looks like a reply to the topic's first message.
        if original := self.messages.get(replied or topic or 0):
            message["reply_to_message"] = {key: value for key, value in original.items() if key != "reply_to_message"}
        self.messages[number] = message
        return message
