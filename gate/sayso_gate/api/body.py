"""Reads a body within its limits of size, time and memory, and checks it against its model."""

import asyncio
import zlib
from collections.abc import Awaitable
from typing import Any, TypeVar

import msgspec
from aiohttp import web

from sayso_gate.api.limits import BODY_SECONDS, MAX_BODY_BYTES, MAX_KEYLESS_BODY_BYTES, Share
from sayso_gate.errors import Invalid, Malformed, TooLarge, TooSlow
from sayso_gate.strict_json import parse_json

_BYTES_PER_VALUE = 64  # once parsed; `[],[],…` grows twenty-fold
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS

_Model = TypeVar("_Model")


async def read_json(http: web.Request, share: Share) -> Any:
    """For a caller whose key has been checked."""
    _require_size(http.content_length or 0, MAX_BODY_BYTES)
    data = await _in_time(http, _receive(http, share))
    if http.headers.get("Content-Encoding", "identity").lower() != "identity":
        data = _inflate(data)
    share.grow_to(len(data) + _BYTES_PER_VALUE * sum(map(data.count, b",[{")))
    return parse_json(data or b"{}")


async def preload(http: web.Request, share: Share) -> None:
    """For a form or a webhook, whose sender is not yet known. aiohttp keeps the bytes for the route's handler."""
    size = http.content.total_bytes if http.content.is_eof() else http.content_length or MAX_KEYLESS_BODY_BYTES
    _require_size(size, MAX_KEYLESS_BODY_BYTES)
    share.grow_to(size)
    await _in_time(http, http.read())


def as_model(value: object, model: type[_Model], *, strict: bool = True) -> _Model:
    try:
        return msgspec.convert(value, model, strict=strict)
    except msgspec.ValidationError as error:
        raise Invalid("invalid", f"{str(error)[:300]}.") from None


async def _in_time(http: web.Request, reading: Awaitable[bytes]) -> bytes:
    if http.content.is_eof():  # it is all here, so no timer is needed
        return await reading
    try:
        async with asyncio.timeout(BODY_SECONDS):
            return await reading
    except TimeoutError:
        raise TooSlow("too_slow", f"The body did not arrive within {BODY_SECONDS} seconds.") from None


async def _receive(http: web.Request, share: Share) -> bytes:
    data = bytearray()
    try:
        while chunk := await http.content.readany():
            data += chunk
            _require_size(len(data), MAX_BODY_BYTES)
            share.grow_to(len(data))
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
