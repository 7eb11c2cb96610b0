"""Slack's rate limits, as sliding windows."""

import math
import time
from collections import defaultdict, deque

_PER_MINUTE = {
    "apps.connections.open": 50,
    "chat.update": 50,
    "conversations.open": 50,
    "files.completeUploadExternal": 100,
    "files.getUploadURLExternal": 100,
    "usergroups.users.list": 20,
    "users.info": 100,
    "views.open": 100,
}
_POST_WINDOWS = ((3, 2.0), (62, 60.0))  # for each channel: one a second, with a short burst forgiven


class Rates:
    def __init__(self) -> None:
        self._calls: defaultdict[tuple[str, str | None], deque[float]] = defaultdict(lambda: deque(maxlen=100))
        self._held_until: dict[tuple[str, str | None], float] = {}

    def hold(self, method: str, chat: str | None, seconds: int) -> None:
        """Note that the bot was told to wait."""
        self._held_until[method, chat] = time.monotonic() + seconds

    def admit(self, method: str, chat: str | None) -> int:
        """Count a call and return 0, or return the seconds that it came too early by."""
        now = time.monotonic()
        windows: tuple[tuple[int, float], ...]
        if method == "chat.postMessage":
            calls, windows = self._calls[method, chat], _POST_WINDOWS
        else:
            calls, windows = self._calls[method, None], ((_PER_MINUTE[method], 60.0),) if method in _PER_MINUTE else ()
        free_at = [calls[-most] + seconds for most, seconds in windows if len(calls) >= most]
        early = max([*free_at, self._held_until.get((method, chat), now)]) - now
        if early > 0:
            return math.ceil(early)
        calls.append(now)
        return 0
