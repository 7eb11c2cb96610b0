"""The signed tokens in a card's buttons. They need no stored state, and fit Telegram's limit of 64 bytes.

A token comes back through the chat platform, so it is untrusted until its tag has been checked. It names a request, one
of its cards and a verb. The tag covers those and the digest of what the card showed, so a button can never answer
another revision. A token says nothing about who pressed it: `interactions` checks that.

Tokens live on in chats, so their layout must not change. Each kind of button is signed under its own label, and so
cannot pass for another kind. A token that fails any check is refused, and decides nothing.
"""

import hmac
import re
import struct
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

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
    sign = partial(_token, request, button.slot, button.verb)
    return button.slot < len(request.cards) and is_signed(token, sign, keys)


def is_signed(token: str, sign: Callable[[bytes], str], keys: Keys) -> bool:
    """Whether `sign` makes this token with any of the gate's keys. Old ones count, so cards survive a rotation."""
    return any(hmac.compare_digest(token, sign(key)) for key in keys.button_keys)


def _token(request: Request, slot: int, verb: Verb, key: bytes) -> str:
    head = _HEAD.pack(bytes.fromhex(request.id), slot, _VERBS.index(verb))
    tag = keyed_hash(key, "button", head, request.cards[slot].digest)[:_TAG_BYTES]
    return urlsafe_b64encode(head + tag).decode()
