"""The people's side of the stand-in: what users and admins can do. The bot sees every message in its chats."""

from collections.abc import Mapping
from contextlib import suppress
from itertools import count
from typing import Literal

from sayso_bot.demo.standins.chat import ChatMessage
from sayso_bot.demo.standins.telegram.api import BotApi, Tap
from sayso_bot.demo.standins.telegram.chats import Chat, person
from sayso_bot.demo.standins.telegram.keyboard import as_sent
from sayso_bot.demo.standins.telegram.rules import ApiError, Json

_ANONYMOUS_ADMIN = {"id": 1087968824, "is_bot": True, "first_name": "Group", "username": "GroupAnonymousBot"}


class StandInTelegram(BotApi):
    users = tuple(str(user) for user in range(1001, 1065))
    groups = tuple(str(-1001000000000 - number) for number in range(1, 17))

    def __init__(self, transport: Literal["polling", "webhook"] = "polling") -> None:
        super().__init__()
        self.transport = transport
        self._serial = count(101)
        self._chats |= {int(user): Chat(int(user), "private") for user in self.users}
        self._chats |= {int(group): Chat(int(group), "supergroup") for group in self.groups}

    def config(self, gate_url: str) -> str:
        table = f'[telegram]\ntoken = "{self.token}"\napi_url = "{self.url}"\n'
        return table + (f'webhook_url = "{gate_url}/telegram/updates"\n' if self.transport == "webhook" else "")

    async def tap(self, message: ChatMessage, user: str, value: str) -> None:
        update_id, tap = self.leave_tap(message, user, value)
        await self.until(lambda: tap.answered or update_id not in self.updates.waiting())
        with suppress(TimeoutError):  # a bot that is killed just after confirming the update never answers
            await self.until(lambda: tap.answered, timeout=5)

    async def answer_to_tap(self, message: ChatMessage, user: str, value: str) -> str:
        _, tap = self.leave_tap(message, user, value)
        return await self.until(lambda: tap.answer)

    async def fill_in(self, message: ChatMessage, user: str, value: str, entry: str | Mapping[str, str]) -> str:
        prompt = await self.prompt_after(message, user, value)
        if prompt is None:
            return self.told(user)[-1]
        text = entry if isinstance(entry, str) else "\n".join(f"{name}={new}" for name, new in entry.items())
        return await self.answer_to(await self.reply(prompt, user, text, pasted=True))

    async def prompt_after(self, message: ChatMessage, user: str, value: str) -> ChatMessage | None:
        """Press a button, and wait for the prompt that follows. None if the press got an alert instead."""
        seen = len(self.prompts)
        _, tap = self.leave_tap(message, user, value)
        await self.until(lambda: tap.answered)
        return None if tap.alerted else (await self.until(lambda: self.prompts[seen:]))[0]

    def leave_tap(self, message: ChatMessage, user: str, value: str) -> tuple[int, Tap]:
        """Press a button whether or not the bot is listening. Gives the update's id too."""
        chat, _ = self._find(message.chat)
        query_id = str(next(self._serial))
        tap = self._taps[query_id] = Tap(user, message.chat, self.now())
        query = {"id": query_id, "from": person(user), "chat_instance": str(chat.id), "data": value}
        return self.updates.add("callback_query", query | {"message": chat.messages[int(message.id)]}), tap

    async def reply(
        self, message: ChatMessage, user: str, text: str, *, anonymously: bool = False, pasted: bool = False
    ) -> Json:
        """Reply to a message. Like all that follow, it returns when the bot has confirmed the update."""
        chat, topic = self._find(message.chat)
        sender, signature = (_ANONYMOUS_ADMIN, {"sender_chat": chat.wire}) if anonymously else (person(user), {})
        content = as_sent(text, pasted=pasted) | signature
        return await self._deliver(chat.add(sender, self.now(), topic, int(message.id), **content))

    async def write(self, address: str, user: str, text: str) -> Json:
        """Send a message that replies to nothing."""
        chat, topic = self._find(address)
        return await self._deliver(chat.add(person(user), self.now(), topic, **as_sent(text)))

    async def edit(self, sent: Json, text: str) -> Json:
        """Change a message that `reply` or `write` gave."""
        return await self._deliver(sent | {"text": text, "edit_date": int(self.now())}, "edited_message")

    async def answer_to(self, sent: Json) -> str:
        """Wait for the bot's reply to a message that `reply` or `write` gave."""
        return (await self.until(lambda: self.answers_to(sent)))[0]

    def answers_to(self, sent: Json) -> list[str]:
        chat = self._chats[sent["chat"]["id"]]
        return [
            shown.text
            for number, shown in chat.shown.items()
            if chat.messages[number].get("reply_to_message", {}).get("message_id") == sent["message_id"]
        ]

    def imitate(self, message: ChatMessage, text: str) -> ChatMessage:
        """Another bot in the chat posts its own text above a copy of this message's buttons."""
        chat, topic = self._find(message.chat)
        other_bot = {"id": 9999, "is_bot": True, "first_name": "Sayso"}
        markup = chat.messages[int(message.id)]["reply_markup"]
        copy = chat.add(other_bot, self.now(), topic, text=text, reply_markup=markup)
        return ChatMessage(message.chat, str(copy["message_id"]), text, dict(message.buttons))

    def block_bot(self, user: str) -> None:
        self.refuse(user, "bot was blocked by the user")

    def refuse(self, chat: str, description: str) -> None:
        """From now on, the bot gets a 403 for writing to this chat."""
        self._chats[int(chat)].refusal = ApiError(403, description)

    def mute(self, group: str) -> None:
        self._chats[int(group)].muted = True

    def new_topic(self, group: str) -> str:
        """Gives the topic's address."""
        chat = self._chats[int(group)]
        created = chat.add(person(self.users[0]), self.now(), None, forum_topic_created={"name": "A", "icon_color": 0})
        chat.topics.add(created["message_id"])
        return chat.address(created["message_id"])

    def new_basic_group(self) -> str:
        chat = Chat(-next(self._serial), "group")
        self._chats[chat.id] = chat
        return str(chat.id)

    async def upgrade(self, group: str, *, announce: bool = True) -> str:
        """Turn a basic group into a supergroup, which has a new id and numbers its messages afresh."""
        old, new = self._chats[int(group)], Chat(int(group) - 1002000000000, "supergroup")
        self._chats[new.id] = new
        old.moved_to = new.id
        if announce:
            admin = person(self.users[0])
            await self._deliver(old.add(admin, self.now(), None, migrate_to_chat_id=new.id))
            await self._deliver(new.add(admin, self.now(), None, migrate_from_chat_id=old.id))
        return str(new.id)

    def _find(self, address: str) -> tuple[Chat, int | None]:
        chat, _, topic = address.partition("/")
        return self._chats[int(chat)], int(topic) if topic else None

    async def _deliver(self, message: Json, kind: str = "message") -> Json:
        update_id = self.updates.add(kind, message)
        await self.until(lambda: update_id not in self.updates.waiting())
        return message
