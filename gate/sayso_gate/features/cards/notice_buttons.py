"""The signed buttons of notices, which are the gate's messages other than cards. See `buttons` for the scheme.

A notice's token holds a command and the key of a pattern or a sign-in. Its tag also covers the one reviewer who may
press it. A fold's token has the same length, and holds a command, the fold, and how far its message had counted.
"""

import re
import struct
from base64 import urlsafe_b64decode, urlsafe_b64encode
from dataclasses import dataclass
from enum import IntEnum
from functools import partial

from sayso_gate.features.cards.buttons import is_signed
from sayso_gate.model.keys import Keys, keyed_hash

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
    if not is_signed(token, partial(_notice_token, reviewer, head), keys):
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
    if not head or not is_signed(token, partial(_fold_token, head), keys):
        return None
    command, fold_id, up_to = _FOLD_HEAD.unpack(head)
    return FoldButton(FoldCommand(command), fold_id.hex(), up_to)


def _fold_token(head: bytes, key: bytes) -> str:
    return urlsafe_b64encode(head + keyed_hash(key, "fold button", head)[:_NOTICE_TAG_BYTES]).decode()


def _notice_token(reviewer: str, head: bytes, key: bytes) -> str:
    return urlsafe_b64encode(head + keyed_hash(key, "notice button", head, reviewer)[:_NOTICE_TAG_BYTES]).decode()
