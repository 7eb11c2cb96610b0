"""What every stand-in chat offers, so that one scenario can be played on each."""

import asyncio
from abc import ABC, abstractmethod
from collections import Counter, deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal, Self, TypeVar

_Found = TypeVar("_Found")

Operation = Literal["post", "update", "upload", "answer"]
Fault = Literal[
    "refused",  # the platform's permanent error
    "server_error",  # a 5xx, with no effect
    "passing",  # an error that comes in the form of a permanent one, and goes away
    "rate_limited",  # asks for a pause of one second
    "lost_reply",  # takes effect, then the connection drops
]


@dataclass
class ChatMessage:
    """A message from the bot as people see it. An edit changes it in place."""

    chat: str  # as the configuration names it: a direct message stands under its user's id
    id: str
    text: str
    buttons: dict[str, str]  # label to hidden value
    live: list[str] = field(default_factory=list)  # mentions, links and markup that the platform would act on
    files: list[str] = field(default_factory=list)  # the names of the uploaded files that it links to

    def button(self, word: str) -> str | None:
        return next((value for label, value in self.buttons.items() if word in label), None)


@dataclass(frozen=True)
class ChatFile:
    chat: str
    name: str
    content: bytes


class StandInChat(ABC):
    """Serves on a free loopback port inside `async with`. Call `changed` after every change worth waiting for."""

    name: str  # the channel's table in the configuration
    users: tuple[str, ...]  # at least four user ids that the bot can write to
    groups: tuple[str, ...]  # at least two shared chats that hold the bot and those users

    def __init__(self) -> None:
        self.messages: list[ChatMessage] = []
        self.files: list[ChatFile] = []
        self.breaches: list[str] = []  # limits of size or rate that the bot broke
        self.faults_met: Counter[Fault] = Counter()  # those of `fail` that a call has run into
        self._faults: dict[tuple[Operation, str | None], deque[Fault]] = {}
        self._change = asyncio.Event()

    @abstractmethod
    async def __aenter__(self) -> Self: ...

    @abstractmethod
    async def __aexit__(self, *error: object) -> None: ...

    @abstractmethod
    def config(self, gate_url: str) -> str:
        """The channel's TOML table for a gate at `gate_url`, on the transport that the constructor was given."""

    @abstractmethod
    async def tap(self, message: ChatMessage, user: str, value: str) -> None:
        """Press a button with this hidden value, once the bot is listening. Returns when the bot has acknowledged."""

    @abstractmethod
    async def answer_to_tap(self, message: ChatMessage, user: str, value: str) -> str:
        """Press a button, and wait for the private answer to this very press."""

    @abstractmethod
    async def fill_in(self, message: ChatMessage, user: str, value: str, entry: str | Mapping[str, str]) -> str:
        """Press Replan and give the feedback, or Edit and give values by name. Returns the bot's answer, if any."""

    @abstractmethod
    def told(self, user: str) -> list[str]:
        """What the bot has answered to this user in private, oldest first."""

    def fail(self, operation: Operation, fault: Fault, *, chat: str | None = None, times: int = 1) -> None:
        """Make the next calls of a kind fail, in one chat or in any."""
        self._faults.setdefault((operation, chat), deque()).extend([fault] * times)

    def next_fault(self, operation: Operation, chat: str | None) -> Fault | None:
        faults = self._faults.get((operation, chat)) or self._faults.get((operation, None))
        if not faults:
            return None
        self.faults_met[faults[0]] += 1
        return faults.popleft()

    def changed(self) -> None:
        self._change.set()
        self._change = asyncio.Event()

    async def until(self, look: Callable[[], _Found | None], timeout: float = 20) -> _Found:
        """Wait until `look` finds something."""
        async with asyncio.timeout(timeout):
            while not (found := look()):
                await self._change.wait()
        return found

    async def card(self, text: str, *, chat: str | None = None) -> ChatMessage:
        """Wait for a message that has buttons and shows `text`."""
        return await self.until(
            lambda: next((m for m in self.messages if m.buttons and text in m.text and chat in (None, m.chat)), None)
        )
