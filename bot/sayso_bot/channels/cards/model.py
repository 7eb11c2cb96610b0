"""The one card that every channel renders."""

from dataclasses import dataclass
from typing import Literal

from sayso_gate.model.request import Verb

TOOL = "Tool"  # the label of the field that names the tool


@dataclass(frozen=True)
class Field:
    """Both label and value may hold request text: already masked and made visible, never to be read as markup."""

    label: str
    value: str


@dataclass(frozen=True)
class Section:
    heading: str | None
    fields: tuple[Field, ...]


@dataclass(frozen=True)
class Button:
    verb: Verb
    label: str
    token: str
    style: Literal["primary", "danger", "plain"]


@dataclass(frozen=True)
class Card:
    request_id: str
    headline: str  # one short line, in the gate's own words: "Approval needed", "Approved by first"
    sections: tuple[Section, ...]  # what changed, the action, why it asks and who, then the requester's words
    footer: tuple[str, ...]  # who may answer, the deadline, the id; holds no request text
    buttons: tuple[Button, ...]

    @property
    def least_length(self) -> int:
        """No drawing of the card is shorter, and this is far quicker to find out than to draw a huge one."""
        return sum(len(field.label) + len(field.value) for section in self.sections for field in section.fields)
