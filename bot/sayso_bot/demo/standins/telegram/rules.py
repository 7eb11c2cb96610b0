"""What the Bot API refuses, and what it does to a message's text."""

import json
import re
from collections import defaultdict, deque
from collections.abc import Callable
from itertools import combinations
from math import ceil
from typing import Any

Json = dict[str, Any]

_STATUS_WORDS = {400: "Bad Request: ", 403: "Forbidden: ", 409: "Conflict: ", 429: "Too Many Requests: "}
_VANISHING = re.compile("[\r\u2028-\u202e\u030a\u0333\u033f]")
_BLANKED = re.compile("[\x00-\x09\x0b-\x1f]")
_DETECTED = re.compile(r"\w+://\S+|\b[\w-]+(?:\.[\w-]+)*\.[a-z]{2,}\b|(?<![\w/])[@/#$][A-Za-z]\w*")
_ACTIVE_ENTITIES = ("text_link", "text_mention", "url", "mention", "bot_command", "spoiler")
_QUOTATIONS = ("blockquote", "expandable_blockquote")
_MARKUP_BUDGET = 10_000  # undocumented, like the counts of buttons; bytes, as users report it
_CHAT_BURST = 4  # Telegram tolerates "short bursts" and gives no number


class ApiError(Exception):
    def __init__(self, status: int, description: str, **parameters: int) -> None:
        super().__init__(_STATUS_WORDS.get(status, "") + description)
        self.status = status
        self.parameters = parameters


class Breach(ApiError):
    """A refusal that a careful bot never meets."""


def shown_text(text: str) -> str:
    shown = _BLANKED.sub(" ", _VANISHING.sub("", text)).strip()
    if not shown:
        raise Breach(400, "message text is empty")
    if len(shown) > 4096:
        raise Breach(400, "message is too long")
    return shown


def _check_nesting(entities: list[Json]) -> None:
    """Entities that share text lie one inside the other. Code holds none, and a quotation holds no quotation."""
    spans = sorted(entities, key=lambda each: (each["offset"], -each["length"], each["type"] not in _QUOTATIONS))
    for outer, inner in combinations(spans, 2):
        end = outer["offset"] + outer["length"]
        if inner["offset"] < end and (
            inner["offset"] + inner["length"] > end
            or outer["type"] in ("code", "pre")
            or (outer["type"] in _QUOTATIONS and inner["type"] in _QUOTATIONS)
        ):
            raise Breach(400, f"can't parse entities: {inner['type']} cannot start inside {outer['type']}")


def live_parts(text: str, entities: list[Json]) -> list[str]:
    """The links, mentions and commands that Telegram would make of this text: all that stand outside code."""
    units = text.encode("utf-16-le")
    outside_code = bytearray(units)
    live = []
    _check_nesting(entities[:100])
    for entity in entities[:100]:
        start, end = 2 * entity["offset"], 2 * (entity["offset"] + entity["length"])
        if not 0 <= start <= end <= len(units):
            raise Breach(400, "can't parse entities: entity ends after the end of the text")
        try:
            covered = units[start:end].decode("utf-16-le")
        except UnicodeDecodeError:
            raise Breach(400, "can't parse entities: entity ends in a middle of a UTF-16 symbol") from None
        if entity["type"] in ("code", "pre"):
            outside_code[start:end] = b" \0" * entity["length"]
        elif entity["type"] in _ACTIVE_ENTITIES:
            live.append(covered)
    return live + _DETECTED.findall(outside_code.decode("utf-16-le"))


def callback_buttons(markup: Json) -> dict[str, str]:
    rows = markup.get("inline_keyboard", [])
    buttons = {key["text"]: key.get("callback_data", "") for row in rows for key in row}
    size = len(json.dumps(rows, ensure_ascii=False).encode())
    if sum(map(len, rows)) > 100 or any(len(row) > 8 for row in rows) or size > _MARKUP_BUDGET:
        raise Breach(400, "reply markup is too long")
    if any(not 1 <= len(data.encode()) <= 64 for data in buttons.values()):
        raise Breach(400, "BUTTON_DATA_INVALID")
    return buttons


class RateLimits:
    """One call a second in a chat, 20 a minute in a group, 30 a second in all. Edits count like messages."""

    def __init__(self, now: Callable[[], float]) -> None:
        self._now = now
        self._chat_busy_until: dict[int, float] = defaultdict(float)
        self._in_group: dict[int, deque[float]] = defaultdict(lambda: deque(maxlen=20))
        self._overall: deque[float] = deque(maxlen=30)

    def spend(self, chat: int) -> None:
        now = self._now()
        windows = [(self._overall, 1), (self._in_group[chat], 60)] if chat < 0 else [(self._overall, 1)]
        busy_until = max(self._chat_busy_until[chat], now) + 1
        free_at = [calls[0] + seconds for calls, seconds in windows if len(calls) == calls.maxlen]
        if (wait := ceil(max([busy_until - _CHAT_BURST, *free_at]) - now)) > 0:
            raise Breach(429, f"retry after {wait}", retry_after=wait)
        self._chat_busy_until[chat] = busy_until
        for calls, _ in windows:
            calls.append(now)
