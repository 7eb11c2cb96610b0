"""Reads Block Kit as Slack does: what people would see, what would come alive, and which limits are broken."""

import html
import json
import re
from collections.abc import Sized
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]

_MESSAGE_BUDGET = 11_000  # undocumented; the least at which `msg_blocks_too_long` has been reported
_MARKUP = re.compile(r"<[^<>]+>|```|`[^`\n]+`|(?<!\w)([*_~])[^\n]+?\1(?!\w)|https?://\S+|(?<!\w)[@#]\w+")
_CONTROL_SEQUENCE = re.compile(r"<[^<>]+>")  # a mention or a link, which must be escaped even with `mrkdwn` off
FILES_URL = "https://stand-in.slack.invalid/files"
_FILE_LINK = re.compile(rf"{re.escape(FILES_URL)}/\w+/(.+)")
_EMOJI_CODE = re.compile(r":[a-z0-9_+-]*[a-z][a-z0-9_+-]*:")


class Breach(Exception):
    """A call that Slack would refuse because of the bot's own mistake."""

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(f"{code}: {detail}")
        self.code = code
        self.pointer: str | None = None  # to the block at fault


@dataclass
class Surface:
    """A message or a modal, once drawn."""

    lines: list[str] = field(default_factory=list)
    live: list[str] = field(default_factory=list)
    buttons: list[Json] = field(default_factory=list)  # each as a `block_actions` payload names it
    inputs: list[Json] = field(default_factory=list)
    checkboxes: list[Json] = field(default_factory=list)
    files: list[str] = field(default_factory=list)  # the names of those that it links to
    rich: bool = False

    @property
    def text(self) -> str:
        return "\n".join(self.lines)


def read_message(message: Json) -> Surface:
    blocks, text = message.get("blocks") or [], message.get("text") or ""
    if not blocks and not text:
        raise Breach("no_text", "the message is empty")
    _check_size("text", text, 4000, least=0, code="msg_too_long")
    surface = _read_blocks(blocks, most=50)
    _check_size("blocks", json.dumps(blocks, ensure_ascii=False), _MESSAGE_BUDGET, code="msg_blocks_too_long")
    if message.get("mrkdwn") is False:
        surface.live += _CONTROL_SEQUENCE.findall(text)
    else:
        surface.live += _markup_in(text)
    if not blocks:
        surface.lines.append(html.unescape(text))
    return surface


def read_modal(view: Json) -> Surface:
    surface = _read_blocks(view["blocks"], most=100)
    for part in ("title", "submit", "close"):
        if part in view:
            _read_text(view[part], surface, 24, plain=True)
    _check_size("private_metadata", view.get("private_metadata", ""), 3000, least=0, code="invalid_arguments")
    if "title" not in view or ((surface.inputs or surface.checkboxes) and "submit" not in view):
        raise Breach("invalid_arguments", "a modal needs a title, and a submit button if it has inputs")
    return surface


def _read_blocks(blocks: list[Json], most: int) -> Surface:
    _check_size("blocks", blocks, most, least=0)
    _check_ids("block_id", blocks)
    surface = Surface()
    for number, block in enumerate(blocks):
        try:
            _read_block({"block_id": f"block{number}"} | block, surface)
        except Breach as breach:
            breach.pointer = f"/blocks/{number}"
            raise
    return surface


def _read_block(block: Json, surface: Surface) -> None:
    match block:
        case {"type": "divider"}:
            pass
        case {"type": "header", "text": text}:
            surface.lines.append(_read_text(text, surface, 150, plain=True))
        case {"type": "section", "text": text}:
            surface.lines.append(_read_text(text, surface, 3000))
        case {"type": "context", "elements": elements}:
            _check_size("context elements", elements, 10)
            surface.lines += [_read_text(text, surface, 3000) for text in elements]
        case {"type": "rich_text", "elements": [_, *_] as parts}:
            surface.rich = True
            surface.lines += [_read_rich_text(part, surface) for part in parts]
        case {"type": "actions", "elements": elements}:
            _check_size("buttons", elements, 25)
            _check_ids("action_id", elements)
            for button in elements:
                _read_text(button["text"], surface, 75, plain=True)
                _check_size("button value", button["value"], 2000)
                if button.get("style", "primary") not in ("primary", "danger"):
                    raise Breach("invalid_blocks", "unknown button style")
                surface.buttons.append(button | {"block_id": block["block_id"]})
        case {"type": "input", "label": label, "element": {"type": "plain_text_input"} as element}:
            if element.get("max_length", 1) > 3000:
                raise Breach("invalid_blocks", "max_length is over 3000")
            surface.lines.append(_read_text(label, surface, 2000, plain=True))
            _check_size("initial_value", element.get("initial_value", " "), 3000)
            if "hint" in block:
                surface.lines.append(_read_text(block["hint"], surface, 2000, plain=True))
            surface.inputs.append(element | {"block_id": block["block_id"]})
        case {"type": "input", "label": label, "element": {"type": "checkboxes"} as element}:
            surface.lines.append(_read_text(label, surface, 2000, plain=True))
            _read_checkboxes(element, surface)
            surface.checkboxes.append(element | {"block_id": block["block_id"]})
        case _:
            raise Breach("invalid_blocks", f"unknown or incomplete {block.get('type')} block")


def _read_checkboxes(element: Json, surface: Surface) -> None:
    options = element["options"]
    _check_size("checkboxes", options, 10)
    _check_ids("value", options)
    for option in options:
        surface.lines.append(_read_text(option["text"], surface, 75))
        _check_size("option value", option["value"], 150)
    ticked = element.get("initial_options", options)
    if not ticked or any(option not in options for option in ticked):
        raise Breach("invalid_blocks", "initial_options must be one or more of the options")


def _read_text(text: Json, surface: Surface, most: int, *, plain: bool = False) -> str:
    words: str = text["text"]
    _check_size("text", words, most)
    if text["type"] == "plain_text":
        if text.get("emoji") is not False:
            surface.live += _EMOJI_CODE.findall(words)
        return words
    if plain:
        raise Breach("invalid_blocks", "only plain_text is allowed here")
    surface.live += _markup_in(words)
    return html.unescape(words)


def _read_rich_text(part: Json, surface: Surface) -> str:
    if part["type"] not in ("rich_text_section", "rich_text_preformatted", "rich_text_quote") or not part["elements"]:
        raise Breach("invalid_blocks", f"unknown or empty {part['type']}")
    for element in part["elements"]:
        if element["type"] == "link" and (file := _FILE_LINK.fullmatch(element["url"])):
            surface.files.append(file[1])
        elif element["type"] != "text":
            surface.live.append(json.dumps(element))
        elif not element["text"]:
            raise Breach("invalid_blocks", "a text element is empty")
    return "".join(element.get("text", "") for element in part["elements"])


def _markup_in(text: str) -> list[str]:
    return [found.group() for pattern in (_MARKUP, _EMOJI_CODE) for found in pattern.finditer(text)]


def _check_ids(key: str, items: list[Json]) -> None:
    ids = [item[key] for item in items if key in item]
    if len(set(ids)) < len(ids):
        raise Breach("invalid_blocks", f"a {key} is used twice")
    for name in ids:
        _check_size(key, name, 255)


def _check_size(what: str, value: Sized, most: int, *, least: int = 1, code: str = "invalid_blocks") -> None:
    size = len(value.encode("utf-16-le")) // 2 if isinstance(value, str) else len(value)
    if not least <= size <= most:
        raise Breach(code, f"{what} has size {size}; {least} to {most} is allowed")
