"""All that the gate knows of a chat platform: it posts and updates cards, and sends notices."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

from sayso_gate.features.cards.question_buttons import Key
from sayso_gate.model.change import Job
from sayso_gate.model.errors import Undeliverable
from sayso_gate.model.request import Verb
from sayso_gate.model.view import RequestView
from sayso_gate.model.wall_clock import WallClock

if TYPE_CHECKING:  # the command line draws cards too, and starts sooner without the configuration and the database
    from sayso_gate.rules.config import Config
    from sayso_storage.chats import Message

NOTICE_LINES = 8  # and as many buttons: what fits one message on every platform


@dataclass(frozen=True)
class SharedCard:
    """The items of a batch that are on one card."""

    key: str  # tells it from every other card
    batch: str
    items: tuple[RequestView, ...]  # masked; without any that has been revised since


@dataclass(frozen=True)
class CardState:
    """What a card should show now."""

    request: RequestView  # masked
    buttons: Mapping[Verb, str]  # a signed token of at most 40 ASCII characters for each button; none once it is over
    answers: Mapping[Key, str] = field(default_factory=dict)  # the same for a question, which has no `buttons`
    replaced: bool = False  # a later revision has its own card; `request` describes that one, so show none of it
    notice: str | None = None
    wall_clock: WallClock = field(default_factory=WallClock)  # of whoever reads it
    shared: SharedCard | None = None  # if it is set, draw its items in place of `request`


@dataclass(frozen=True)
class Posted:
    message: "Message"
    complete: bool = True  # False: the attachment failed, and the card went out without its Approve button


@dataclass(frozen=True)
class NoticeButton:
    label: str  # the gate's own words
    token: str  # signed, of at most 64 ASCII characters


@dataclass(frozen=True)
class Notice:
    """A message that is no card, and approves nothing."""

    title: str  # one short line, in the gate's own words
    lines: tuple[str, ...] = ()  # at most `NOTICE_LINES`; masked, but may hold a requester's text
    buttons: tuple[NoticeButton, ...] = ()
    text: str = ""  # follows the lines; a few sentences in the gate's own words
    link: str | None = None  # the gate's own, to be opened and never previewed


class Channel(Protocol):
    """The gate calls one method at a time for each chat, and retries by itself."""

    async def post(self, chat: str, card: CardState) -> Posted:
        """Post to `chat`: a reviewer's user id, or a `notify` address without its `channel:` prefix."""

    async def update(self, message: "Message", card: CardState) -> None:
        """Redraw a message. Its attachment, if it had one, is already there."""

    async def notify(self, chat: str, notice: Notice) -> "Message":
        """Send a notice to `chat`, which is written as for `post`."""

    async def update_notice(self, message: "Message", notice: Notice) -> None:
        """Redraw a notice."""

    async def is_up(self) -> bool:
        """Whether the platform answers at all. It tells an outage from a fault of one chat."""


def destination_of(job: Job, channels: Mapping[str, Channel]) -> tuple[Channel, str]:
    """The channel and the chat that a job's lane names."""
    channel, _, chat = job.lane.partition(":")
    if channel not in channels:
        raise Undeliverable(f"[{channel}] is no longer configured")
    return channels[channel], chat


def is_for_its_reviewer(job: Job, config: "Config") -> bool:
    """Whether a job's chat is still the direct chat of the `reviewer` that it names."""
    channel, _, chat = job.lane.partition(":")
    return (channel, chat) in config.direct_chats(job.payload["reviewer"])
