"""The signed buttons of a question's card. None of them reads as a button of an approval's card, nor the reverse."""

import re
import struct
from base64 import urlsafe_b64decode, urlsafe_b64encode
from dataclasses import dataclass
from enum import IntEnum
from functools import partial
from typing import NamedTuple

from sayso_gate.features.cards.buttons import is_signed
from sayso_gate.model.keys import Keys, keyed_hash
from sayso_gate.model.request import Request

_HEAD = struct.Struct("!10sHBB")
_TAG_BYTES = 16  # fills the last base64 group, so that a token has one spelling
_TOKEN = re.compile(r"[A-Za-z0-9_-]{40}")


class Use(IntEnum):
    """Live buttons depend on these numbers. They stand where an approval's button has its verb, and match none."""

    CHOOSE = 128  # the one option, which answers at once
    PICK = 129  # one of several, which are sent together
    SEND = 130
    WRITE = 131
    DECLINE = 132


class Key(NamedTuple):
    use: Use
    option: int = 0  # its position: masks can make two options look alike


@dataclass(frozen=True)
class QuestionButton:
    request_id: str
    slot: int
    key: Key

    @property
    def declines(self) -> bool:
        return self.key.use is Use.DECLINE


def question_buttons(request: Request, slot: int, keys: Keys, *, complete: bool) -> dict[Key, str]:
    """A card that could not show the whole question can only decline it."""
    if (question := request.question) is None:
        return {}
    offered = []
    if complete:
        offered = [Key(Use.PICK if question.multiple else Use.CHOOSE, at) for at in range(len(question.options))]
        offered += [Key(Use.SEND)] if question.multiple else []
        offered += [Key(Use.WRITE)] if question.free_text else []
    return {key: sign_question_button(request, slot, key, keys) for key in (*offered, Key(Use.DECLINE))}


def sign_question_button(request: Request, slot: int, key: Key, keys: Keys) -> str:
    return _token(request, slot, key, keys.button_keys[0])


def read_question_button(token: str) -> QuestionButton | None:
    """What a token claims to be. It proves nothing until `is_of_question` agrees."""
    if not _TOKEN.fullmatch(token):
        return None
    request_id, slot, use, option = _HEAD.unpack_from(urlsafe_b64decode(token))
    return QuestionButton(request_id.hex(), slot, Key(Use(use), option)) if use in list(Use) else None


def is_of_question(token: str, button: QuestionButton, request: Request, keys: Keys) -> bool:
    sign = partial(_token, request, button.slot, button.key)
    return button.slot < len(request.cards) and is_signed(token, sign, keys)


def _token(request: Request, slot: int, key: Key, secret: bytes) -> str:
    head = _HEAD.pack(bytes.fromhex(request.id), slot, *key)
    tag = keyed_hash(secret, "question button", head, request.cards[slot].digest)[:_TAG_BYTES]
    return urlsafe_b64encode(head + tag).decode()
