"""Signed button tokens. They need no stored state, and fit Telegram's 64 bytes.

A card's holds the card, a verb, and a tag over those and the digest. A notice's holds a command, the key of a pattern
or a sign-in, and a tag over those and the one reviewer who may press it. A fold's has the same form, and holds a
command, the fold, and how far its message had counted.
"""

import hmac
import re
import struct
from base64 import urlsafe_b64decode, urlsafe_b64encode
from dataclasses import dataclass
from enum import IntEnum

from sayso_gate.model.keys import Keys, keyed_hash
from sayso_gate.model.request import Request, Verb

_VERBS = (
    Verb.APPROVE,
    Verb.REJECT,
    Verb.EDIT,
    Verb.REPLAN,
    Verb.ALLOW_RUN,
    Verb.ALLOW_ALWAYS,
    Verb.TRUST_PROJECT,
    Verb.REVOKE,
    Verb.TOOK_EFFECT,
    Verb.NO_EFFECT,
)  # live buttons depend on this order
_HEAD = struct.Struct("!10sHB")
_TAG_BYTES = 17  # fills the last base64 group, so that a token has one spelling
_TOKEN = re.compile(r"[A-Za-z0-9_-]{40}")

_NOTICE_HEAD = struct.Struct("!B32s")
_NOTICE_TAG_BYTES = 15
_NOTICE_TOKEN = re.compile(r"[A-Za-z0-9_-]{64}")
_FOLD_HEAD = struct.Struct("!B24sQ")  # as long as a notice's


class Command(IntEnum):
    """What a notice's button does to its pattern or sign-in. Live buttons depend on these numbers."""

    KEEP_ASKING = 0
    FORGET = 1
    END_SIGN_IN = 2


class FoldCommand(IntEnum):
    """Live buttons depend on these numbers."""

    SHOW = 0
    REJECT = 1


@dataclass(frozen=True)
class FoldButton:
    command: FoldCommand
    fold_id: str
    up_to: int  # the position of the last request that the message counted


@dataclass(frozen=True)
class Button:
    request_id: str
    slot: int
    verb: Verb


def sign_button(request: Request, slot: int, verb: Verb, keys: Keys) -> str:
    return _token(request, slot, verb, keys.button_keys[0])


def read_button(token: str) -> Button | None:
    """What a token claims to be. It proves nothing until `is_genuine` agrees."""
    if not _TOKEN.fullmatch(token):
        return None
    request_id, slot, verb = _HEAD.unpack_from(urlsafe_b64decode(token))
    return Button(request_id.hex(), slot, _VERBS[verb]) if verb < len(_VERBS) else None


def is_genuine(token: str, button: Button, request: Request, keys: Keys) -> bool:
    return button.slot < len(request.cards) and any(
        hmac.compare_digest(token, _token(request, button.slot, button.verb, key)) for key in keys.button_keys
    )


def sign_notice_button(reviewer: str, command: Command, subject: bytes, keys: Keys) -> str:
    return _notice_token(reviewer, _NOTICE_HEAD.pack(command, subject), keys.button_keys[0])


def is_notice_button(token: str) -> bool:
    """By its form alone."""
    return bool(_NOTICE_TOKEN.fullmatch(token))


def open_notice_button(token: str, reviewer: str, keys: Keys) -> tuple[Command, bytes] | None:
    """The command and its subject's key, if the gate signed this token for this reviewer."""
    if not is_notice_button(token):
        return None
    head = urlsafe_b64decode(token)[: _NOTICE_HEAD.size]
    if not any(hmac.compare_digest(token, _notice_token(reviewer, head, key)) for key in keys.button_keys):
        return None
    command, subject = _NOTICE_HEAD.unpack(head)
    return Command(command), subject


def sign_fold_button(button: FoldButton, keys: Keys) -> str:
    return _fold_token(
        _FOLD_HEAD.pack(button.command, bytes.fromhex(button.fold_id), button.up_to), keys.button_keys[0]
    )


def open_fold_button(token: str, keys: Keys) -> FoldButton | None:
    """None unless the gate signed this token for a fold."""
    head = urlsafe_b64decode(token)[: _FOLD_HEAD.size] if is_notice_button(token) else b""
    if not head or not any(hmac.compare_digest(token, _fold_token(head, key)) for key in keys.button_keys):
        return None
    command, fold_id, up_to = _FOLD_HEAD.unpack(head)
    return FoldButton(FoldCommand(command), fold_id.hex(), up_to)


def _fold_token(head: bytes, key: bytes) -> str:
    return urlsafe_b64encode(head + keyed_hash(key, "fold button", head)[:_NOTICE_TAG_BYTES]).decode()


def _notice_token(reviewer: str, head: bytes, key: bytes) -> str:
    return urlsafe_b64encode(head + keyed_hash(key, "notice button", head, reviewer)[:_NOTICE_TAG_BYTES]).decode()


def _token(request: Request, slot: int, verb: Verb, key: bytes) -> str:
    head = _HEAD.pack(bytes.fromhex(request.id), slot, _VERBS.index(verb))
    tag = keyed_hash(key, "button", head, request.cards[slot].digest)[:_TAG_BYTES]
    return urlsafe_b64encode(head + tag).decode()
