"""Reads a body within its limits of size, time and memory, and checks it against its model."""

import asyncio
import zlib
from collections.abc import Awaitable
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import msgspec
from aiohttp import web

from sayso_gate.engine.workers import offload
from sayso_gate.model.errors import Busy, Invalid, Malformed, TooLarge, TooSlow
from sayso_gate.model.json import parse_json

MIB = 1024 * 1024

MAX_BODY_BYTES = 4 * MIB

MAX_KEYLESS_BODY_BYTES = MIB  # a tap in Slack carries its whole card

SMALL_BODY_BYTES = 64 * 1024  # never refused for want of budget, so large bodies cannot hold up claims and decisions

KEYED_BUDGET_BYTES = 32 * MIB

KEYLESS_BUDGET_BYTES = 8 * MIB

BODY_SECONDS = 30

HEADER_SECONDS = 75  # it ends idle connections too, so it outlasts the 60 s for which proxies commonly reuse one


_BYTES_PER_VALUE = 64  # once parsed; `[],[],…` grows twenty-fold
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS

_Model = TypeVar("_Model")


def server_limits() -> dict[str, Any]:
    """Options for aiohttp's server."""
    return {
        "keepalive_timeout": HEADER_SECONDS,  # runs until a request's headers are whole, however they trickle in
        "max_headers": 64,
        "read_bufsize": SMALL_BODY_BYTES,
        "auto_decompress": False,  # or it would inflate bodies that nobody reads, for callers with no key
    }


@dataclass(slots=True)
class MemoryBudget:
    """The memory for large bodies in flight. The last one let in may overshoot it, so any lawful body fits alone."""

    size: int
    taken: int = 0


@dataclass(slots=True)
class Reservation:
    """One body's part of a budget, given back at the end of a `with` block."""

    budget: MemoryBudget
    size: int = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.budget.taken -= self.size

    def grow_to(self, size: int) -> None:
        if size <= max(self.size, SMALL_BODY_BYTES):
            return
        if self.budget.taken - self.size >= self.budget.size:
            raise Busy("busy", "The gate is reading too many large bodies. Repeat the call.")
        self.budget.taken += size - self.size
        self.size = size


KEYED_BUDGET = web.AppKey("keyed_room", MemoryBudget)

KEYLESS_BUDGET = web.AppKey("keyless_room", MemoryBudget)


async def read_json(http: web.Request, reservation: Reservation) -> Any:
    """For a caller whose key has been checked."""
    content = http.content
    if content.is_eof() and content.total_bytes <= SMALL_BODY_BYTES:  # as most are: it came with the headers
        data = content.read_nowait()
    else:
        _require_size(http.content_length or 0, MAX_BODY_BYTES)
        data = await _in_time(_receive(http, reservation))
    if http.headers.get("Content-Encoding", "identity").lower() != "identity":
        data = _inflate(data)
    if len(data) * (1 + _BYTES_PER_VALUE) > SMALL_BODY_BYTES:
        reservation.grow_to(len(data) + _BYTES_PER_VALUE * sum(map(data.count, b",[{")))
    return await offload(len(data), parse_json, data or b"{}")


async def preload(http: web.Request, reservation: Reservation) -> None:
    """For a form or a webhook, whose sender is not yet known. aiohttp keeps the bytes for the route's handler."""
    size = http.content.total_bytes if http.content.is_eof() else http.content_length or MAX_KEYLESS_BODY_BYTES
    _require_size(size, MAX_KEYLESS_BODY_BYTES)
    reservation.grow_to(size)
    await _in_time(http.read())


def as_model(value: object, model: type[_Model], *, strict: bool = True) -> _Model:
    try:
        return msgspec.convert(value, model, strict=strict)
    except msgspec.ValidationError as error:
        raise Invalid("invalid", f"{str(error)[:300]}.") from None


async def _in_time(reading: Awaitable[bytes]) -> bytes:
    try:
        async with asyncio.timeout(BODY_SECONDS):
            return await reading
    except TimeoutError:
        raise TooSlow("too_slow", f"The body did not arrive within {BODY_SECONDS} seconds.") from None


async def _receive(http: web.Request, reservation: Reservation) -> bytes:
    data = bytearray()
    try:
        while chunk := await http.content.readany():
            data += chunk
            _require_size(len(data), MAX_BODY_BYTES)
            reservation.grow_to(len(data))
        return bytes(data)
    finally:
        data.clear()  # a refusal's traceback may keep this frame until the next garbage collection


def _inflate(packed: bytes) -> bytes:
    inflater = zlib.decompressobj(_GZIP_OR_ZLIB)
    try:
        data = inflater.decompress(packed, MAX_BODY_BYTES + 1)
    except zlib.error:
        raise Malformed("bad_body", "The body has a Content-Encoding, but is neither gzip nor deflate.") from None
    _require_size(len(data), MAX_BODY_BYTES)
    if not inflater.eof or inflater.unused_data:
        raise Malformed("bad_body", "The compressed body is cut short, or something follows it.")
    return data


def _require_size(size: int, limit: int) -> None:
    if size > limit:
        raise TooLarge("too_large", f"The body is larger than {limit >> 20} MiB.")
