"""All that the gate knows of a chat platform: it can post a card, update it, and send a notice."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

from sayso_gate.views import RequestView
from sayso_storage.records import Message, Verb

NOTICE_LINES = 8  # and as many buttons: what fits one message on every platform


@dataclass(frozen=True)
class CardState:
    """What a card should show now."""

    request: RequestView  # masked
    buttons: Mapping[Verb, str]  # a signed token of at most 40 ASCII characters for each button; none once it is over
    replaced: bool = False  # a later revision has its own card; `request` describes that one, so show none of it
    notice: str | None = None


@dataclass(frozen=True)
class Posted:
    message: Message
    complete: bool = True  # False: the attachment failed, and the card went out without its Approve button


@dataclass(frozen=True)
class NoticeButton:
    label: str  # the gate's own words
    token: str  # signed, of at most 64 ASCII characters


@dataclass(frozen=True)
class Notice:
    """A message that decides no request and is never redrawn."""

    title: str  # one short line, in the gate's own words
    lines: tuple[str, ...] = ()  # at most `NOTICE_LINES`; masked, but may hold a requester's text
    buttons: tuple[NoticeButton, ...] = ()
    text: str = ""  # follows the lines; a few sentences in the gate's own words
    link: str | None = None  # the gate's own, to be opened and never previewed


class Undeliverable(Exception):
    """The platform refused for good. The text names the cause and holds no secret."""


class TryAgain(Exception):
    """A passing failure. The text names the cause and holds no secret."""

    def __init__(self, cause: str, *, after: float | None = None, in_doubt: bool = False) -> None:
        super().__init__(cause)
        self.after = after  # seconds that a rate limit asked for
        self.in_doubt = in_doubt  # the card may have been posted all the same


class Channel(Protocol):
    """The gate calls one method at a time for each chat, and retries by itself."""

    async def post(self, chat: str, card: CardState) -> Posted:
        """Post to `chat`: a reviewer's user id, or a `notify` address without its `channel:` prefix."""

    async def update(self, message: Message, card: CardState) -> None:
        """Redraw a message. Its attachment, if it had one, is already there."""

    async def notify(self, chat: str, notice: Notice) -> None:
        """Send a notice to `chat`, which is written as for `post`."""
