"""The language between the client's logic and its transports.

The logic is written once, as generators that do no I/O. They yield a `Step`; a transport performs it,
then sends the result back in, or throws in whatever went wrong, a cancellation included.
"""

from collections.abc import Awaitable, Generator
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")


class HttpCall(NamedTuple):
    method: str
    base_url: str
    path: str
    headers: dict[str, str]
    body: bytes | None
    timeout: float


class Pause(NamedTuple):
    seconds: float


class Await(NamedTuple):
    """What one of the caller's own async functions returned."""

    awaitable: Awaitable[Any]


class Reply(NamedTuple):
    status: int
    body: bytes


class NoReply(Exception):
    """A call got no whole answer. It may or may not have reached the gate."""


Step = HttpCall | Pause | Await
Steps = Generator[Step, Any, T]
