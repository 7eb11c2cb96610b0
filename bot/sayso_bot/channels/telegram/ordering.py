"""Handles the updates of one poll side by side, with the outcome that they would have had in order."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from sayso_bot.channels.telegram.api import RawUpdate
from sayso_gate.features.cards.buttons import read_button


@dataclass(frozen=True)
class _Subject:
    chat: int
    request_id: str


async def handle_updates(updates: Sequence[RawUpdate], handle: Callable[[RawUpdate], Awaitable[None]]) -> None:
    """Let every update that can finish do so, and then raise the first failure. It holds back all that must follow."""

    async def in_turn(update: RawUpdate, before: list[asyncio.Task[None]]) -> None:
        for task in before:
            await task
        await handle(update)

    started: dict[asyncio.Task[None], _Subject | None] = {}
    for update in updates:
        subject = _subject_of(update)
        before = [task for task, earlier in started.items() if _must_keep_order(earlier, subject)]
        started[asyncio.create_task(in_turn(update, before))] = subject
    for failure in await asyncio.gather(*started, return_exceptions=True):
        if failure:
            raise failure


def _must_keep_order(one: _Subject | None, other: _Subject | None) -> bool:
    """A request can have cards in several chats, and an approval in one must not overtake a rejection in another."""
    return one is None or other is None or one.chat == other.chat or one.request_id == other.request_id


def _subject_of(update: RawUpdate) -> _Subject | None:
    """Known of a tap on a card and of a reply to one. Anything else, such as a command, may bear on any request."""
    try:
        if tap := update.get("callback_query"):
            card, token = tap["message"], tap["data"]
        else:
            card = update["message"]["reply_to_message"]
            token = card["reply_markup"]["inline_keyboard"][0][0]["callback_data"]
        button = read_button(token)
        return _Subject(card["chat"]["id"], button.request_id) if button else None
    except (LookupError, TypeError):
        return None
