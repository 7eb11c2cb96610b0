"""Cards, notices and private answers as Block Kit.

Request text goes only into `rich_text` and `plain_text`, where Slack parses nothing. Its `mrkdwn` has no escape for
backticks or asterisks, so it is not used, and is switched off for the text of a notification.
"""

import html
import json
import re
from typing import Any

from sayso_bot.channels.cards.model import Button, Card, Field, Kind, Section
from sayso_bot.channels.cards.notice import shown_lines
from sayso_bot.channels.cards.plain import plain_details
from sayso_bot.channels.cards.text import utf16_length
from sayso_gate.features.cards.channel import Notice
from sayso_gate.features.cards.question_buttons import Use
from sayso_gate.model.request import Verb

Json = dict[str, Any]

ADD_REASON = "add_reason"  # the id of the private button
WITH_REASON = "with_reason"  # the id of the button that asks for a reason before it approves

_FILE_LINK = "Open the file with the whole action before you answer"
_QUESTION_LINK = "Open the file with the whole question before you answer"
_LONGEST_TEXT = 3000
_MOST_BYTES = 10_000  # Slack documents no total, but has refused messages from about 11,000 characters
_LONGEST_INLINE_VALUE = 60
_MARKUP = re.compile(r"[`*~@#]|(?<!\w)_|:\S|\w\.\w")  # all that could become a style, a mention, an emoji or a link


def card_message(card: Card, file_url: str | None = None) -> Json:
    """The link fits in the margin that `fits` leaves."""
    blocks = _card_blocks(card)
    if file_url:
        blocks[0]["elements"].append(
            _line({"type": "link", "url": file_url, "text": _QUESTION_LINK if card.answers else _FILE_LINK})
        )
    return _message(" · ".join(filter(None, (card.preview, card.headline))), blocks)


def as_update(message: Json) -> Json:
    """An update cannot switch markup off. It notifies nobody, so a text that may hold some is given up."""
    text = "Updated" if _MARKUP.search(message["text"]) else message["text"]
    return {"text": text, "blocks": message["blocks"], "parse": "none"}


def fits(card: Card) -> bool:
    if card.least_length > _MOST_BYTES:
        return False
    blocks = _card_blocks(card)
    return (
        utf16_length(_escaped(plain_details(card))) <= _LONGEST_TEXT
        and len(_escaped(json.dumps(blocks, ensure_ascii=False)).encode()) <= _MOST_BYTES
    )


def notice_message(notice: Notice) -> Json:
    lines = [_line(_text(line, code=True)) for line in shown_lines(notice)]
    if notice.text:
        lines.append(_line(_text(notice.text)))
    if notice.link:
        lines.append(_line({"type": "link", "url": notice.link, "text": notice.link}))
    blocks = [_rich_text([_line(_text(notice.title, bold=True)), *lines])]
    if notice.buttons:
        buttons = [_plain_button(f"notice_{at}", key.label, key.token) for at, key in enumerate(notice.buttons)]
        blocks.append({"type": "actions", "elements": buttons})
    return _message(" · ".join([notice.title, *shown_lines(notice)[:1]]), blocks)


def private_answer(text: str, *, add_reason: str | None = None) -> Json:
    """`add_reason` is the hidden value of a button that offers to add one."""
    blocks = [_rich_text([_line(_text(text))])]
    if add_reason:
        blocks.append({"type": "actions", "elements": [_plain_button(ADD_REASON, "Add a reason", add_reason)]})
    return {"text": _escaped(text), "mrkdwn": False, "blocks": blocks}


def _message(notification: str, blocks: list[Json]) -> Json:
    return {"text": _escaped(notification), "mrkdwn": False, "blocks": blocks, "parse": "none"}


def _card_blocks(card: Card) -> list[Json]:
    """One block holds all but the details, since Slack leaves a gap between blocks."""
    parts = [_line(_text(card.first_line, bold=True))] if card.first_line else []
    parts += [part for section in card.body for part in _section(section)]
    if card.headline:
        parts.append(_line(_text(card.headline, bold=True)))
    blocks = [_rich_text(parts + [_line(_text(line)) for line in card.footer])]
    if card.buttons:
        blocks.append({"type": "actions", "elements": _buttons(card)})
    if card.answers:
        blocks.append({"type": "actions", "elements": _answer_buttons(card)})
    if details := plain_details(card):
        blocks.append({"type": "context", "elements": [plain(details)]})
    return blocks


def _section(section: Section) -> list[Json]:
    heading = [_line(_text(section.heading, italic=True))] if section.heading else []
    return heading + [part for field in section.fields for part in _field(field)]


def _field(field: Field) -> list[Json]:
    """A value is always set as code, so that it cannot pass for the gate's own words."""
    label = [_text(f"{field.label}: ", bold=True)] if field.label else []
    if not field.value:
        return [_line(*label) if label else _line(_text("⟨empty⟩"))]  # Slack refuses an empty line
    if len(field.value) <= _LONGEST_INLINE_VALUE and "\n" not in field.value and field.kind is not Kind.COMMAND:
        return [_line(*label, _text(field.value, code=True))]
    box = {"type": "rich_text_preformatted", "elements": [_text(field.value)]}
    return [_line(*label), box] if label else [box]


def _buttons(card: Card) -> list[Json]:
    approvals = (button for button in card.buttons if button.verb is Verb.APPROVE and not card.is_shared)
    with_reason = (_plain_button(WITH_REASON, "Approve with a reason", button.token) for button in approvals)
    return [*map(_button, card.buttons), *with_reason]


def _answer_buttons(card: Card) -> list[Json]:
    """Several choices are made in a form, which has its own Send."""
    shown = (button for button in card.answers if button.use is not Use.SEND)
    return [_plain_button(f"answer_{at}", button.label, button.token) for at, button in enumerate(shown)]


def _button(button: Button) -> Json:
    style = {} if button.style == "plain" else {"style": button.style}
    return _plain_button(button.verb.value, button.label, button.token) | style


def _plain_button(action_id: str, label: str, value: str) -> Json:
    return {"type": "button", "action_id": action_id, "text": plain(label), "value": value}


def _rich_text(parts: list[Json]) -> Json:
    return {"type": "rich_text", "elements": parts}


def _line(*elements: Json) -> Json:
    return {"type": "rich_text_section", "elements": list(elements)}


def _text(text: str, **style: bool) -> Json:
    return {"type": "text", "text": text, **({"style": style} if style else {})}


def plain(text: str) -> Json:
    return {"type": "plain_text", "text": text, "emoji": False}


def _escaped(text: str) -> str:
    return html.escape(text, quote=False)
