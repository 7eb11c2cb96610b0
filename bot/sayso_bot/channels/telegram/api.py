"""Calls to the Bot API: inside its rate limits, with its failures sorted, and with the token in no log or error."""

import logging
import re
import warnings
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from datetime import timedelta
from typing import Any, TypeVar

import httpx
from telegram import Bot, LinkPreviewOptions, User, error
from telegram.request import HTTPXRequest
from telegram.warnings import PTBDeprecationWarning

from sayso_bot.channels.telegram.settings import Settings
from sayso_gate.features.cards.pacer import Pacer
from sayso_gate.model.errors import TryAgain, Undeliverable

_Result = TypeVar("_Result")
RawUpdate = dict[str, Any]

ALLOWED_UPDATES = ("message", "callback_query")
NO_PREVIEW = LinkPreviewOptions(is_disabled=True)
_TIMEOUT = 10
_CHAT_PACE = 1.05  # Telegram allows one message a second in a chat
_CHAT_BURST = 3  # and short bursts, which only edits use
_FLOOD_WAIT = re.compile(r"(?:too many requests: retry after |flood_(?:premium_)?wait_)(\d{1,6})", re.IGNORECASE)
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)


class TokenRejected(Undeliverable):
    pass


class ChatMoved(Undeliverable):
    def __init__(self, new_chat: int) -> None:
        super().__init__(f"the group has become the supergroup {new_chat}")
        self.new_chat = new_chat


class _Bot(Bot):
    async def get_raw_updates(self, offset: int | None, timeout: int) -> list[RawUpdate]:
        """`get_updates` fails a whole batch over one update that it cannot read, and would do so for ever."""
        call = {"offset": offset, "timeout": timeout, "allowed_updates": ALLOWED_UPDATES}
        updates: list[RawUpdate] = await self._post("getUpdates", call, read_timeout=timeout + _TIMEOUT)
        return updates


class Api:
    """Every method raises only `Undeliverable`, `TryAgain` or, where it is paced, `DatabaseUnavailable`."""

    def __init__(self, bot: _Bot, pacer: Pacer) -> None:
        self._bot = bot
        self._pacer = pacer
        self._me: User | None = None

    async def me(self) -> User:
        self._me = self._me or await self.call(lambda bot: bot.get_me())
        return self._me

    async def updates(self, offset: int | None, timeout: int) -> list[RawUpdate]:
        with self._sorted_failures():
            return await self._bot.get_raw_updates(offset, timeout)

    async def call(self, method: Callable[[Bot], Awaitable[_Result]]) -> _Result:
        """A call that no rate limit covers."""
        with self._sorted_failures():
            return await method(self._bot)

    async def send(self, chat: int, method: Callable[[Bot], Awaitable[_Result]]) -> _Result:
        """A call that adds a message to a chat."""
        await self._pacer.turn(f"send:{chat}", every=_CHAT_PACE)
        return await self.change(chat, method)

    async def change(self, chat: int, method: Callable[[Bot], Awaitable[_Result]]) -> _Result:
        """A call that changes a chat. Each burst and rate together stay under a limit, whatever its window's start."""
        if chat < 0:
            await self._pacer.turn(f"group:{chat}", every=4, burst=4)  # 20 a minute
        await self._pacer.turn(f"chat:{chat}", every=_CHAT_PACE, burst=_CHAT_BURST)
        await self._pacer.turn("all", every=0.05, burst=5)  # 30 a second
        try:
            return await self.call(method)
        except TryAgain as failure:
            if failure.after:
                await self._pacer.hold(f"chat:{chat}", failure.after)
            raise

    @contextmanager
    def _sorted_failures(self) -> Iterator[None]:
        try:
            yield
        except error.TelegramError as failure:
            raise self._sort(failure) from None

    def _sort(self, failure: error.TelegramError) -> Undeliverable | TryAgain:
        # A proxy's error page may quote the URL, and the URL holds the token.
        cause = f"Telegram: {failure.message.replace(self._bot.token.rpartition(':')[2], '…')[:200]}"
        match failure:
            case error.InvalidToken():
                return TokenRejected("Telegram rejected the bot's token")
            case error.ChatMigrated():
                return ChatMoved(failure.new_chat_id)
            case error.BadRequest() if wait := _FLOOD_WAIT.search(failure.message):  # as an upload reports it
                return TryAgain(cause, after=max(1, int(wait[1])))
            case error.BadRequest() | error.Forbidden():
                return Undeliverable(cause)
            case error.RetryAfter():
                with warnings.catch_warnings(action="ignore", category=PTBDeprecationWarning):
                    after = failure.retry_after
                return TryAgain(cause, after=after.total_seconds() if isinstance(after, timedelta) else after)
            case _:
                return TryAgain(cause, in_doubt=not isinstance(failure.__cause__, _NEVER_SENT))


@asynccontextmanager
async def open_api(settings: Settings, pacer: Pacer) -> AsyncIterator[Api]:
    # These libraries log URLs with the token, and the text of every card.
    for library in ("httpx", "httpcore", "telegram"):
        logging.getLogger(library).setLevel(logging.CRITICAL)
    async with HTTPXRequest(read_timeout=_TIMEOUT, write_timeout=_TIMEOUT, media_write_timeout=60) as request:
        token, base_url = settings.token.get_secret_value(), settings.api_url.rstrip("/") + "/bot"
        yield Api(_Bot(token, base_url=base_url, request=request, get_updates_request=request), pacer)
