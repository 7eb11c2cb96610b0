"""Telegram's apps rewrite what people type: `--` becomes a dash, and `__x__` an italic x with no underscores.

A message does not say whether that happened or was meant. Feedback is restored on a guess; an edit never is.
"""

import re
from collections.abc import Mapping

from telegram import Message, MessageEntity

from sayso_bot.channels.telegram.replies import parse_prompted
from sayso_gate.model.request import Verb

_MARKS: dict[str, str] = {
    MessageEntity.BOLD: "**",
    MessageEntity.ITALIC: "__",
    MessageEntity.STRIKETHROUGH: "~~",
    MessageEntity.SPOILER: "||",
    MessageEntity.CODE: "`",
    MessageEntity.PRE: "```",
}
_CODE = (MessageEntity.CODE, MessageEntity.PRE)
# Telegram finds these in the text, and leaves it as it is.
_DETECTED = ("url", "email", "mention", "hashtag", "cashtag", "bot_command", "phone_number", "custom_emoji")
_TYPED_AS = {"—": "--", "–": "--", "«": "<<", "»": ">>", "…": "...", "“": '"', "”": '"', "‘": "'", "’": "'"}
_OPTION_DASH = re.compile(r"(?<!\S)[—–](?=[A-Za-z])")
_INSIDE_A_WORD = re.compile(r"(?<=\w)[’–](?=\w)")
_UTF16 = "utf-16-le"


def restored(message: Message) -> str:
    """The text with the marks that its formatting stands for, and with two hyphens before an option."""
    units = (message.text or "").encode(_UTF16)
    marked = [entity for entity in message.entities if entity.type in _MARKS]
    edges = [(entity.offset + entity.length, _MARKS[entity.type]) for entity in reversed(marked)]
    edges += [(entity.offset, _MARKS[entity.type]) for entity in marked]
    text, done = "", 0
    for offset, mark in sorted(edges, key=lambda edge: edge[0]):
        text += units[2 * done : 2 * offset].decode(_UTF16) + mark
        done = offset
    return _OPTION_DASH.sub("--", text + units[2 * done :].decode(_UTF16))


def is_struck_out(message: Message) -> bool:
    return any(entity.type == MessageEntity.STRIKETHROUGH for entity in message.entities)


def suspected_rewrite(message: Message, edits: Mapping[str, str]) -> str | None:
    """Why the values that were read from `message` may not be those that were typed, and what to do."""
    for entity in message.entities:
        if entity.type not in _DETECTED and not _only_quotes(message, entity, edits):
            lost = f"any {_MARKS[entity.type]} that you typed" if entity.type in _MARKS else "the marks that you typed"
            return (
                f"Nothing was edited: Telegram turned part of this into formatting, and dropped {lost}. "
                'Put the whole value between backticks and quotes, as in name="`value`", or edit it in the inbox.'
            )
    for value in edits.values():
        if sign := next((sign for sign in _INSIDE_A_WORD.sub("", value) if sign in _TYPED_AS), None):
            return (
                f"Nothing was edited: this holds {sign}, which Telegram's apps put in place of a typed "
                f"{_TYPED_AS[sign]}. Paste the value in place of typing it. If you mean {sign}, edit it in the inbox."
            )
    return None


def _only_quotes(message: Message, entity: MessageEntity, edits: Mapping[str, str]) -> bool:
    """Code around one whole value, or around all the pairs. Backticks inside a value were part of it."""
    if entity.type not in _CODE:
        return False
    before = (message.text or "").encode(_UTF16)[: 2 * entity.offset].decode(_UTF16).rstrip('"“ \n')
    code = message.parse_entity(entity).strip()
    return parse_prompted(Verb.EDIT, code).edits == edits or any(
        code == value and before.endswith("=") and before[:-1].rstrip().endswith(name) for name, value in edits.items()
    )
