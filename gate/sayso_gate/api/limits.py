"""How much time and memory callers may take up."""

from dataclasses import dataclass
from typing import Any, Self

from aiohttp import web

from sayso_gate.errors import Busy

MIB = 1024 * 1024
MAX_BODY_BYTES = 4 * MIB
MAX_KEYLESS_BODY_BYTES = MIB  # a tap in Slack carries its whole card
SMALL_BODY_BYTES = 64 * 1024  # never refused for want of room, so large bodies cannot hold up claims and decisions
KEYED_ROOM_BYTES = 32 * MIB
KEYLESS_ROOM_BYTES = 8 * MIB

BODY_SECONDS = 30
HEADER_SECONDS = 75  # it ends idle connections too, so it outlasts the 60 s for which proxies commonly reuse one


def server_limits() -> dict[str, Any]:
    """Options for aiohttp's server."""
    return {
        "keepalive_timeout": HEADER_SECONDS,  # runs until a request's headers are whole, however they trickle in
        "max_headers": 64,
        "read_bufsize": SMALL_BODY_BYTES,
        "auto_decompress": False,  # or it would inflate bodies that nobody reads, for callers with no key
    }


@dataclass(slots=True)
class Room:
    """The memory for large bodies in flight. The last one let in may overshoot it, so any lawful body fits alone."""

    size: int
    taken: int = 0


@dataclass(slots=True)
class Share:
    """One body's part of a room, given back at the end of a `with` block."""

    room: Room
    size: int = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.room.taken -= self.size

    def grow_to(self, size: int) -> None:
        if size <= max(self.size, SMALL_BODY_BYTES):
            return
        if self.room.taken - self.size >= self.room.size:
            raise Busy("busy", "The gate is reading too many large bodies. Repeat the call.")
        self.room.taken += size - self.size
        self.size = size


KEYED_ROOM = web.AppKey("keyed_room", Room)
KEYLESS_ROOM = web.AppKey("keyless_room", Room)
