"""The parts of Slack's interaction payloads that the gate reads."""

from typing import Annotated, Self

import msgspec
from msgspec import Meta, Struct

from sayso_gate.model.errors import Malformed
from sayso_storage.chats import Message


class User(Struct):
    id: str
    team_id: str | None = None


class Action(Struct):
    value: str = ""


class Container(Struct):
    channel_id: str
    message_ts: str


class Tap(Struct):
    user: User
    actions: Annotated[list[Action], Meta(min_length=1)]
    container: Container
    response_url: str | None = None
    trigger_id: str = ""

    @property
    def value(self) -> str:
        return self.actions[0].value

    @property
    def message(self) -> Message:
        return Message(self.container.channel_id, self.container.message_ts)


class SlashCommand(Struct):
    user_id: str
    team_id: str | None = None  # where it was typed; guests from a shared channel cannot use an app's commands
    command: str = "/sayso"
    text: str = ""
    response_url: str | None = None

    @property
    def user(self) -> User:
        return User(self.user_id, self.team_id)


class Written(Struct):
    """A `message` event. One with a subtype or a bot's id is not a person's new message."""

    channel: str = ""
    channel_type: str = ""
    user: str | None = None
    team: str | None = None
    subtype: str | None = None
    bot_id: str | None = None


class Option(Struct):
    value: str


class Input(Struct):
    value: str | None = None
    selected_options: list[Option] = []


class State(Struct):
    values: dict[str, dict[str, Input]]


class Element(Struct):
    initial_value: str = ""


class Block(Struct):
    block_id: str = ""
    element: Element | None = None


class View(Struct):
    private_metadata: str
    state: State
    blocks: list[Block] = []

    @property
    def changed(self) -> dict[str, str]:
        """The inputs that no longer hold what they started with."""
        initial = {block.block_id: block.element.initial_value for block in self.blocks if block.element}
        return {name: text for name, text in self.typed.items() if text.strip() != initial.get(name, "").strip()}

    @property
    def ticked(self) -> list[str]:
        inputs = (field for fields in self.state.values.values() for field in fields.values())
        return [option.value for field in inputs for option in field.selected_options]

    @property
    def typed(self) -> dict[str, str]:
        """The text of each block's input; empty where it was left blank."""
        return {block: field.value or "" for block, fields in self.state.values.items() for field in fields.values()}


class Submission(Struct):
    user: User
    view: View


class CardButton(Struct):
    """A card's button, carried through a private message or a modal. The gate checks it again each time."""

    message: Message
    token: str

    def pack(self) -> str:
        return msgspec.json.encode(self).decode()

    @classmethod
    def unpack(cls, packed: str) -> Self:
        try:
            return msgspec.json.decode(packed, type=cls)
        except msgspec.DecodeError:
            raise Malformed("bad_button", "This button is not one that the gate made.") from None
