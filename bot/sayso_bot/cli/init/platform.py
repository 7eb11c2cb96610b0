"""What set-up needs of a chat platform. A channel offers it as the class `Setup` in its folder's `setup` module."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from importlib import import_module
from typing import ClassVar, Generic, TypeVar

from sayso_bot.channels.cards.text import visible_line
from sayso_bot.server.settings import channels_with
from sayso_gate.features.cards.pacer import Pacer
from sayso_gate.rules.config import ChannelSettings

_Settings = TypeVar("_Settings", bound=ChannelSettings)


class SetupError(Exception):
    """Set-up cannot go on. The text names the cause and its fix, and never a token."""


@dataclass(frozen=True)
class Account:
    """A person on a platform. They chose their `handle` and `full_name` themselves, so neither proves anything."""

    id: str
    handle: str = ""
    full_name: str = ""

    def __str__(self) -> str:
        known_as = [self.full_name, self.handle and f"@{self.handle}", f"id {self.id}"]
        return visible_line(", ".join(filter(None, known_as)))


class Platform(ABC, Generic[_Settings]):
    """Its coroutines fail with `SetupError`, `Undeliverable` or `TryAgain`."""

    name: ClassVar[str]  # the channel's table
    tokens: ClassVar[dict[str, str]]  # the table's secret keys, each with its name in a prompt
    who_help: ClassVar[str]  # the ways to name a person
    who_prompt: ClassVar[str | None] = None  # None where `find` can do without being told whom to look for

    def __init__(self, settings: _Settings) -> None:
        self.settings = settings

    @classmethod
    @abstractmethod
    def instructions(cls) -> str:
        """How to get the tokens."""

    @property
    @abstractmethod
    def needs_public_url(self) -> bool:
        """Whether taps can reach only the gate at the configured address."""

    @abstractmethod
    async def connect(self) -> str:
        """Try the tokens, and say what they belong to."""

    @abstractmethod
    async def find(self, who: str, *, seconds: float, gate_listens: bool) -> Account:
        """The account that `who` names. `gate_listens` means that a running gate takes this platform's updates."""


class Unpaced(Pacer):
    """Set-up makes a handful of calls, and has no database in which to count them."""

    def __init__(self) -> None:
        pass

    async def turn(self, key: str, *, every: float, burst: int = 1) -> None:
        pass

    async def hold(self, key: str, seconds: float) -> None:
        pass


def platforms() -> dict[str, type[Platform[ChannelSettings]]]:
    return {name: import_module(f"sayso_bot.channels.{name}.setup").Setup for name in channels_with("setup")}
