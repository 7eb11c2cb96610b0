"""The bot's side of the stand-in: the Bot API's methods over HTTP."""

import asyncio
import json
import re
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self

from aiohttp import web

from sayso_bot.demo.standins.chat import ChatFile, ChatMessage, Operation, StandInChat
from sayso_bot.demo.standins.telegram.chats import BOT, Chat, person
from sayso_bot.demo.standins.telegram.rules import (
    ApiError,
    Breach,
    Json,
    RateLimits,
    callback_buttons,
    live_parts,
    shown_text,
)
from sayso_bot.demo.standins.telegram.updates import Updates, Webhook

_NESTED = ("entities", "reply_markup", "reply_parameters", "link_preview_options", "allowed_updates", "commands")
_ANSWER_WITHIN = 15
_LARGEST_FILE = 50 * 2**20
_QUERY_TOO_OLD = "query is too old and response timeout expired or query ID is invalid"
_REFUSALS: dict[Operation, tuple[int, str]] = {
    "post": (403, "bot was blocked by the user"),
    "update": (400, "message to edit not found"),
    "upload": (400, "not enough rights to send documents to the chat"),
    "answer": (400, _QUERY_TOO_OLD),
}


@dataclass
class Tap:
    user: str
    chat: str
    at: float
    answered: bool = False  # the bot tried, whether or not it succeeded
    alerted: bool = False
    answer: str | None = None  # what the person was shown


class _ReplyLost(Exception):
    """The call took effect, and its answer must not arrive."""


class BotApi(StandInChat):
    name = "telegram"
    token = f"{BOT['id']}:stand-in-token_of_no_value"

    def __init__(self) -> None:
        super().__init__()
        self.url = ""
        self.reachable = True  # if not, every call gets a 502
        self.updates = Updates(self.now, self.changed)
        self.answers_flow = asyncio.Event()  # clear it to leave answers to taps hanging
        self.answers_flow.set()
        self.prompts: list[ChatMessage] = []  # the messages that force a reply
        self.menu: dict[str, str] = {}  # each command's description
        self._skipped = 0.0
        self._chats: dict[int, Chat] = {}
        self._taps: dict[str, Tap] = {}
        self._told: dict[str, list[str]] = defaultdict(list)
        self._limits = RateLimits(self.now)
        self._methods: dict[str, Callable[[Json], Awaitable[object]]] = {
            "getme": self._get_me,
            "getchat": self._get_chat,
            "getchatmember": self._get_chat_member,
            "getwebhookinfo": self._get_webhook_info,
            "sendchataction": self._send_chat_action,
            "getupdates": self._get_updates,
            "setwebhook": self._set_webhook,
            "deletewebhook": self._set_webhook,
            "setmycommands": self._set_my_commands,
            "sendmessage": self._send_message,
            "senddocument": self._send_document,
            "editmessagetext": self._edit_message_text,
            "answercallbackquery": self._answer_callback_query,
        }

    async def __aenter__(self) -> Self:
        app = web.Application(client_max_size=_LARGEST_FILE)
        app.router.add_route("*", "/bot{token}/{method}", self._serve)
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        self._delivery = asyncio.create_task(self.updates.deliver_to_webhook())
        return self

    async def __aexit__(self, *error: object) -> None:
        self.reachable = False
        self.updates.end_poll()
        self.answers_flow.set()
        self._delivery.cancel()
        await asyncio.wait([self._delivery])
        await self._runner.cleanup()

    def now(self) -> float:
        return time.time() + self._skipped

    def skip(self, seconds: float) -> None:
        """Let time pass for Telegram, which forgets taps and forgives rates."""
        self._skipped += seconds

    def forgive_rates(self) -> None:
        """Count calls afresh, with no time passing: a tap that waits for its answer stays valid."""
        self._limits = RateLimits(self.now)

    def told(self, user: str) -> list[str]:
        return list(self._told[user])

    async def _serve(self, request: web.Request) -> web.Response:
        name = request.match_info["method"]
        try:
            if not self.reachable:
                raise ApiError(502, "Bad Gateway")
            if request.match_info["token"] != self.token:
                raise ApiError(401, "Unauthorized")
            if name.lower() not in self._methods:
                raise ApiError(404, "Not Found")
            return web.json_response({"ok": True, "result": await self._methods[name.lower()](await _read(request))})
        except ApiError as error:
            if isinstance(error, Breach):
                self.breaches.append(f"{name}: {error}")
            body = {"ok": False, "error_code": error.status, "description": str(error)}
            parameters = {"parameters": error.parameters} if error.parameters else {}
            return web.json_response(body | parameters, status=error.status)
        except _ReplyLost:
            if request.transport:
                request.transport.abort()
            return web.Response()
        finally:
            self.changed()

    @contextmanager
    def _planned_fault(self, operation: Operation, address: str) -> Iterator[None]:
        fault = self.next_fault(operation, address)
        if fault == "refused":
            raise ApiError(*_REFUSALS[operation])
        if fault == "server_error":
            raise ApiError(500, "Internal Server Error")
        if fault == "passing" or (fault == "rate_limited" and operation == "upload"):
            raise ApiError(400, "too Many Requests: retry after 1")  # with no parameters
        if fault == "rate_limited":
            raise ApiError(429, "retry after 1", retry_after=1)
        yield
        if fault == "lost_reply":
            raise _ReplyLost

    def _destination(self, call: Json, *, writing: bool = True) -> tuple[Chat, int | None]:
        chat = self._chats.get(int(call["chat_id"]))
        if chat is None:
            raise ApiError(400, "chat not found")
        if chat.moved_to and writing:  # an edit or a look-up is told nothing of it
            raise ApiError(400, "group chat was upgraded to a supergroup chat", migrate_to_chat_id=chat.moved_to)
        if chat.refusal:
            raise chat.refusal.with_traceback(None)
        topic = int(call.get("message_thread_id", 0)) or None
        if topic and topic not in chat.topics:
            raise ApiError(400, "message thread not found")
        return chat, topic

    async def _get_me(self, call: Json) -> Json:
        return BOT

    async def _get_chat(self, call: Json) -> Json:
        chat = self._chats.get(int(call["chat_id"]))
        # Being blocked does not hide a person from the bot.
        return (chat if chat and chat.type == "private" else self._destination(call, writing=False)[0]).full_info

    async def _get_chat_member(self, call: Json) -> Json:
        self._destination(call, writing=False)
        return {"status": "member", "user": BOT if int(call["user_id"]) == BOT["id"] else person(call["user_id"])}

    async def _get_webhook_info(self, call: Json) -> Json:
        return self.updates.webhook_info

    async def _send_chat_action(self, call: Json) -> bool:
        self._destination(call)
        return True

    async def _get_updates(self, call: Json) -> list[Json]:
        self.updates.allowed = call.get("allowed_updates", self.updates.allowed)
        offset, limit, timeout = call.get("offset", 0), call.get("limit", 100), call.get("timeout", 0)
        return await self.updates.poll(int(offset), int(limit), float(timeout))

    async def _set_webhook(self, call: Json) -> bool:
        self.updates.set_webhook(Webhook(call["url"], call.get("secret_token", "")) if call.get("url") else None)
        self.updates.allowed = call.get("allowed_updates", self.updates.allowed)
        return True

    async def _set_my_commands(self, call: Json) -> bool:
        menu = {entry["command"]: entry["description"] for entry in call["commands"]}
        if not all(re.fullmatch("[a-z0-9_]{1,32}", word) and 1 <= len(text) <= 256 for word, text in menu.items()):
            raise Breach(400, "BOT_COMMAND_INVALID")
        self.menu = menu
        return True

    async def _send_message(self, call: Json) -> Json:
        chat, topic = self._destination(call)
        if chat.muted:
            raise ApiError(400, "not enough rights to send text messages to the chat")
        content, buttons, live = _content(call)
        replied = _replied(chat, call)
        with self._planned_fault("post", chat.address(topic)):
            self._limits.spend(chat.id)
            message = chat.add(BOT, self.now(), topic, replied, **content)
            shown = ChatMessage(chat.address(topic), str(message["message_id"]), message["text"], buttons, live)
            chat.shown[message["message_id"]] = shown
            self.messages.append(shown)
            if call.get("reply_markup", {}).get("force_reply"):
                self.prompts.append(shown)
            if chat.type == "private" and replied and chat.messages[replied]["from"] != BOT:
                self._told[str(chat.id)].append(shown.text)
            return message

    async def _send_document(self, call: Json) -> Json:
        chat, topic = self._destination(call)
        name, content = call["document"].filename, call["document"].file.read()
        if not content:
            raise Breach(400, "file must be non-empty")
        if len(call.get("caption", "")) > 1024:
            raise Breach(400, "message caption is too long")
        with self._planned_fault("upload", chat.address(topic)):
            self._limits.spend(chat.id)
            self.files.append(ChatFile(chat.address(topic), name, content))
            file_id = f"file{len(self.files)}"
            document = {"file_id": file_id, "file_unique_id": file_id, "file_name": name}
            return chat.add(BOT, self.now(), topic, _replied(chat, call), document=document)

    async def _edit_message_text(self, call: Json) -> Json:
        chat, _ = self._destination(call, writing=False)
        number = int(call["message_id"])
        if number not in chat.shown or chat.moved_to:
            raise ApiError(400, "message can't be edited" if number in chat.messages else "message to edit not found")
        message, shown = chat.messages[number], chat.shown[number]
        content, buttons, live = _content(call)
        with self._planned_fault("update", shown.chat):
            self._limits.spend(chat.id)
            parts = ("text", "entities", "reply_markup")
            if all(message.get(part) == content.get(part) for part in parts):
                raise ApiError(400, "message is not modified: specified new message content is exactly the same")
            edited = {key: value for key, value in message.items() if key not in parts} | content
            chat.messages[number] = edited | {"edit_date": int(self.now())}
            shown.text, shown.buttons, shown.live = content["text"], buttons, live
            return chat.messages[number]

    async def _answer_callback_query(self, call: Json) -> bool:
        await self.answers_flow.wait()
        tap = self._taps.get(call["callback_query_id"])
        if tap is None:
            raise ApiError(400, _QUERY_TOO_OLD)
        tap.answered, tap.alerted = True, call.get("show_alert") in (True, "true")
        if self.now() - tap.at > _ANSWER_WITHIN:
            raise ApiError(400, _QUERY_TOO_OLD)
        if len(call.get("text", "")) > 200:
            raise Breach(400, "MESSAGE_TOO_LONG")
        with self._planned_fault("answer", tap.chat):
            del self._taps[call["callback_query_id"]]
            if call.get("text"):
                tap.answer = call["text"]
                self._told[tap.user].append(call["text"])
            return True


async def _read(request: web.Request) -> Json:
    if request.content_type == "application/json":
        return dict(await request.json())
    form: Json = {**request.query, **await request.post()}
    return {key: json.loads(value) if key in _NESTED else value for key, value in form.items()}


def _content(call: Json) -> tuple[Json, dict[str, str], list[str]]:
    """A text message's fields, its buttons, and what is live in it."""
    if "parse_mode" in call:
        raise Breach(400, "the stand-in reads explicit entities only, not parse_mode")
    content: Json = {"text": shown_text(call.get("text", ""))}
    if entities := call.get("entities", [])[:100]:
        content["entities"] = entities
    if buttons := callback_buttons(call.get("reply_markup", {})):
        content["reply_markup"] = call["reply_markup"]
    live = live_parts(call["text"], entities)
    if any("://" in part for part in live) and not call.get("link_preview_options", {}).get("is_disabled"):
        live.append("a link preview")
    return content, buttons, live


def _replied(chat: Chat, call: Json) -> int | None:
    reply = call.get("reply_parameters")
    if reply and reply["message_id"] in chat.messages:
        return int(reply["message_id"])
    if reply and not reply.get("allow_sending_without_reply"):
        raise ApiError(400, "message to be replied not found")
    return None
