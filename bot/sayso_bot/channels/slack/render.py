"""Cards, notices and private answers as Block Kit.

Request text goes only into `rich_text` and `plain_text`, where Slack parses nothing. Its `mrkdwn` has no escape for
backticks or asterisks, so it is not used.
"""

import html
import json
import re
from typing import Any

from sayso_bot.channels.cards.model import TOOL, Button, Card, Field, Section
from sayso_bot.channels.cards.notice import shown_lines
from sayso_bot.channels.cards.text import utf16_length
from sayso_gate.features.cards.channel import Notice

Json = dict[str, Any]

ADD_REASON = "add_reason"  # the id of the private button

_FILE_LINK = "Open the file with the whole action before you answer"
_MOST_BLOCKS = 50
_LONGEST_TEXT = 3000
_MOST_BYTES = 10_000  # Slack documents no total, but has refused messages from about 11,000 characters
_LONGEST_INLINE_VALUE = 60
_INERT_NAME = re.compile(r"[A-Za-z0-9]{1,30}+(?:[_-]{1,2}[A-Za-z0-9]{1,30}+){0,5}")


def card_message(card: Card, file_url: str | None = None) -> Json:
    """The link fits in the margin that `fits` leaves."""
    blocks = _card_blocks(card)
    if file_url:
        blocks[0]["elements"].append(_line({"type": "link", "url": file_url, "text": _FILE_LINK}))
    return {"text": _notification(card), "blocks": blocks, "parse": "none"}


def fits(card: Card) -> bool:
    if card.least_length > _MOST_BYTES:
        return False
    blocks = _card_blocks(card)
    return (
        len(blocks) <= _MOST_BLOCKS
        and utf16_length(_escaped("\n".join(card.footer))) <= _LONGEST_TEXT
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
    return {"text": _escaped(notice.title), "blocks": blocks, "parse": "none"}


def private_answer(text: str, *, add_reason: str | None = None) -> Json:
    """`add_reason` is the hidden value of a button that offers to add one."""
    blocks = [_rich_text([_line(_text(text))])]
    if add_reason:
        blocks.append({"type": "actions", "elements": [_plain_button(ADD_REASON, "Add a reason", add_reason)]})
    return {"text": _escaped(text), "mrkdwn": False, "blocks": blocks}


def _notification(card: Card) -> str:
    """Slack reads this as markup, so the tool is named only if nothing in it could come alive."""
    tool = next((field.value for section in card.sections for field in section.fields if field.label == TOOL), "")
    return _escaped(f"{card.headline}: {tool}" if _INERT_NAME.fullmatch(tool) else card.headline)


def _card_blocks(card: Card) -> list[Json]:
    # The headline is rich text too, because Slack refuses an update that takes all rich text out of a message.
    blocks = [_rich_text([_line(_text(card.headline, bold=True))])]
    blocks += [_section(section) for section in card.sections if section.heading or section.fields]
    if card.footer:
        blocks.append({"type": "context", "elements": [plain("\n".join(card.footer))]})
    if card.buttons:
        blocks.append({"type": "actions", "elements": [_button(button) for button in card.buttons]})
    return blocks


def _section(section: Section) -> Json:
    heading = [_line(_text(section.heading, italic=True))] if section.heading else []
    return _rich_text(heading + [part for field in section.fields for part in _field(field)])


def _field(field: Field) -> list[Json]:
    """A value is always set as code, so that it cannot pass for the gate's own words."""
    label = _text(f"{field.label}: ", bold=True)
    if not field.value:
        return [_line(label)]
    if len(field.value) <= _LONGEST_INLINE_VALUE and "\n" not in field.value:
        return [_line(label, _text(field.value, code=True))]
    return [_line(label), {"type": "rich_text_preformatted", "elements": [_text(field.value)]}]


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
