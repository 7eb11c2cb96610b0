"""Short answers to taps and messages. They go out in the background: no decision waits for one or depends on it."""

import asyncio
import logging
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress

from telegram import Bot, CallbackQuery, InlineKeyboardMarkup, Message, ReplyParameters
from telegram.constants import CallbackQueryLimit

from sayso_bot.channels.telegram.addresses import Address
from sayso_bot.channels.telegram.api import NO_PREVIEW, Api
from sayso_gate.engine.tasks import spawn
from sayso_gate.model.errors import TryAgain, Undeliverable
from sayso_storage.db.errors import DatabaseUnavailable

log = logging.getLogger(__name__)

_Send = Callable[[Bot], Awaitable[object]]

_WAITING_IN_A_CHAT = 3  # answers share a chat's rate limit with its cards, and chatter must not starve those
_GRACE = 1


class Answers:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._tasks: set[asyncio.Task[object]] = set()
        self._waiting: Counter[int] = Counter()

    def to_tap(self, tap: CallbackQuery, text: str, *, alert: bool = False) -> None:
        """Only the person who tapped sees it. An alert stays until they dismiss it."""
        limit = CallbackQueryLimit.ANSWER_CALLBACK_QUERY_TEXT_LENGTH
        short = text if len(text) <= limit else text[: limit - 1] + "…"
        self._start(self._api.call(lambda bot: bot.answer_callback_query(tap.id, short, show_alert=alert)))

    def to_message(self, message: Message, text: str, keyboard: InlineKeyboardMarkup | None = None) -> None:
        address = Address.of(message)
        self.to_chat(
            address.chat,
            lambda bot: bot.send_message(
                address.chat,
                text,
                message_thread_id=address.topic,
                reply_parameters=ReplyParameters(message.message_id, allow_sending_without_reply=True),
                reply_markup=keyboard,
                link_preview_options=NO_PREVIEW,
                disable_notification=True,
            ),
        )

    def to_chat(self, chat: int, send: _Send) -> None:
        if self._waiting[chat] < _WAITING_IN_A_CHAT:
            self._waiting[chat] += 1
            self._start(self._in_turn(chat, send))

    async def aclose(self) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.gather(*self._tasks, return_exceptions=True), _GRACE)

    async def _in_turn(self, chat: int, send: _Send) -> None:
        try:
            await self._api.send(chat, send)
        finally:
            self._waiting -= Counter([chat])

    def _start(self, answer: Awaitable[object]) -> None:
        task = spawn(_try_once(answer))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)


async def _try_once(answer: Awaitable[object]) -> None:
    try:
        await answer
    except (Undeliverable, TryAgain, DatabaseUnavailable) as failure:
        log.warning("cannot answer a tap or reply: %s", failure)
