"""Draws cards and notices for Telegram. Request text stands only in code entities, where nothing comes alive."""

import re
from dataclasses import dataclass, field

from telegram import InlineKeyboardButton, InlineKeyboardMarkup, MessageEntity
from telegram.constants import MessageLimit

from sayso_bot.channels.cards.model import Card, Field, Kind
from sayso_bot.channels.cards.notice import shown_lines
from sayso_bot.channels.cards.text import utf16_length
from sayso_gate.features.cards.channel import Notice
from sayso_gate.features.cards.question_buttons import Use

_STYLES = {"primary": "success", "danger": "danger", "plain": None}
_BUTTONS_IN_A_ROW = 2
_HINTS = {
    Use.SEND: "Tap options to switch them on or off, and then Send.",
    Use.WRITE: "A reply to this message is sent as your answer.",
}
_INERT_LABEL = re.compile(r"[A-Za-z_ ]+")  # Telegram finds no link, mention, command or phone number in these


@dataclass
class Text:
    """Text with explicit entities. No markup is parsed, so nothing needs escaping."""

    parts: list[str] = field(default_factory=list)
    entities: list[MessageEntity] = field(default_factory=list)
    length: int = 0

    def add(self, part: str, entity: str | None = None) -> None:
        length = utf16_length(part)
        if entity and length:
            self.entities.append(MessageEntity(entity, self.length, length))
        self.parts.append(part)
        self.length += length

    def add_line(self, line: str, entity: str | None = None) -> None:
        if line:
            self.start_line()
            self.add(line, entity)

    def start_line(self) -> None:
        if self.length:
            self.add("\n")

    def __str__(self) -> str:
        return "".join(self.parts)


def card_text(card: Card) -> Text:
    """A notification shows the start of this text, which is the danger and the action."""
    text = Text()
    text.add_line(card.first_line, MessageEntity.BOLD)
    for section in card.body:
        text.add_line(section.heading or "", MessageEntity.ITALIC)
        for line in section.fields:
            _add_field(text, line)
    text.add_line(card.headline, MessageEntity.BOLD)
    uses = {button.use for button in card.answers}
    text.add_line("\n".join([*(hint for use, hint in _HINTS.items() if use in uses), *card.footer]))
    _add_folded(text, card)
    return text


def _add_folded(text: Text, card: Card) -> None:
    start, place = text.length + 1, len(text.entities)  # past the line break
    for line in card.details:
        _add_field(text, line)
    text.add_line("\n".join(card.small_print))
    if text.length > start:
        text.entities.insert(place, MessageEntity(MessageEntity.EXPANDABLE_BLOCKQUOTE, start, text.length - start))


def _add_field(text: Text, line: Field) -> None:
    # A command, or a value of several lines, gets a box, so that no line of it can pass for one of the card's.
    boxed = "\n" in line.value or line.kind is Kind.COMMAND
    text.start_line()
    if line.label:
        text.add(line.label, None if _INERT_LABEL.fullmatch(line.label) else MessageEntity.CODE)
        text.add(":\n" if boxed else ": ")
    text.add(line.value, MessageEntity.PRE if boxed else MessageEntity.CODE)


def fits(card: Card) -> bool:
    """Telegram ignores entities past its limit, which would set the rest of the request's text live."""
    if card.least_length > MessageLimit.MAX_TEXT_LENGTH:
        return False
    text = card_text(card)
    return text.length <= MessageLimit.MAX_TEXT_LENGTH and len(text.entities) <= MessageLimit.MESSAGE_ENTITIES


def keyboard(card: Card) -> InlineKeyboardMarkup:
    if card.answers:
        return _answer_keyboard(card)
    keys = [InlineKeyboardButton(key.label, callback_data=key.token, style=_STYLES[key.style]) for key in card.buttons]
    # A grant's label says what it covers, and would be cut in a shared row.
    grants = [key for key, button in zip(keys, card.buttons, strict=True) if button.verb.grants]
    answers = _in_rows([key for key in keys if key not in grants]).inline_keyboard
    return InlineKeyboardMarkup([*answers, *([key] for key in grants)])


def _answer_keyboard(card: Card) -> InlineKeyboardMarkup:
    """Each option has a row of its own, above the gate's buttons."""
    keys = [InlineKeyboardButton(button.label, callback_data=button.token) for button in card.answers]
    options = sum(button.use in (Use.CHOOSE, Use.PICK) for button in card.answers)
    return InlineKeyboardMarkup([*([key] for key in keys[:options]), *_in_rows(keys[options:]).inline_keyboard])


def notice_text(notice: Notice) -> Text:
    text = Text()
    text.add(notice.title, MessageEntity.BOLD)
    for line in shown_lines(notice):
        text.add("\n")
        text.add(line, MessageEntity.CODE)
    for paragraph in filter(None, (notice.text, notice.link)):
        text.add(f"\n\n{paragraph}")
    return text


def notice_keyboard(notice: Notice) -> InlineKeyboardMarkup:
    return _in_rows([InlineKeyboardButton(key.label, callback_data=key.token) for key in notice.buttons])


def _in_rows(keys: list[InlineKeyboardButton]) -> InlineKeyboardMarkup:
    return InlineKeyboardMarkup([keys[at : at + _BUTTONS_IN_A_ROW] for at in range(0, len(keys), _BUTTONS_IN_A_ROW)])
