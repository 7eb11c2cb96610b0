"""The one card that every channel renders."""

from dataclasses import dataclass
from enum import StrEnum, auto
from typing import Literal

from sayso_gate.features.cards.question_buttons import Use
from sayso_gate.model.request import Verb


class Kind(StrEnum):
    TEXT = auto()
    TITLE = auto()  # names the action: the tool's title, or else the tool
    COMMAND = auto()
    DIFF = auto()  # after a first line, each has the gutter and then `+`, `-` or neither


class Part(StrEnum):
    """What a section is about, in the order of a card."""

    ACTION = auto()  # the first field of all is the card's lead
    CHANGES = auto()  # since the revision before
    CONTEXT = auto()  # who asks and why, and what reviewers said
    WORDS = auto()  # the requester's own, which nobody has checked
    DETAILS = auto()  # small or folded; never an argument


@dataclass(frozen=True)
class Field:
    """Both label and value may hold request text: already masked and made visible, never to be read as markup."""

    label: str  # empty for a title or a command, which stands bare and must be set apart from the gate's own lines
    value: str
    kind: Kind = Kind.TEXT


@dataclass(frozen=True)
class Section:
    heading: str | None
    fields: tuple[Field, ...]
    part: Part = Part.ACTION


@dataclass(frozen=True)
class Button:
    verb: Verb
    label: str
    token: str
    style: Literal["primary", "danger", "plain"]


@dataclass(frozen=True)
class AnswerButton:
    use: Use
    label: str  # an option's is request text
    token: str


@dataclass(frozen=True, kw_only=True)
class Card:
    """Drawn in this order: first line, body, headline, footer, and, small or folded, details and small print."""

    request_id: str
    preview: str = ""  # one line for a notification or a list. It holds request text, and may be cut
    sections: tuple[Section, ...] = ()
    buttons: tuple[Button, ...] = ()
    is_shared: bool = False  # by items of a batch, whose id is then in `request_id`
    answers: tuple[AnswerButton, ...] = ()  # a question's, in place of `buttons`
    # The rest are the gate's own words, and hold no request text.
    opening: str = ""  # marks a question, which has no danger
    danger: str = ""  # "⛔ Deletes files"
    headline: str = ""  # the state, such as "✅ Approved by first"; empty while the request simply waits
    footer: tuple[str, ...] = ()  # the deadline, or what follows from the state
    small_print: tuple[str, ...] = ()  # what the grants mean, who may answer, the id

    @property
    def first_line(self) -> str:
        return self.opening or self.danger

    @property
    def body(self) -> tuple[Section, ...]:
        return tuple(section for section in self.sections if section.part is not Part.DETAILS)

    @property
    def details(self) -> tuple[Field, ...]:
        return tuple(field for section in self.sections if section.part is Part.DETAILS for field in section.fields)

    @property
    def least_length(self) -> int:
        """No drawing of the card is shorter, and this is far quicker to find out than to draw a huge one."""
        return sum(len(field.label) + len(field.value) for section in self.sections for field in section.fields)
