"""Checks a receipt against the gate's public keys, with no call to the gate."""

import json
import time
from base64 import urlsafe_b64decode
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any

from sayso.digest import action_digest, salted_digest
from sayso.errors import SaysoError

_APPROVED = ("approved", "claimed", "succeeded", "failed")


class InvalidReceipt(SaysoError):
    """The receipt proves nothing, so the action must not run."""


def verify_receipt(
    receipt: str,
    jwks: Mapping[str, Any],
    *,
    action: Mapping[str, Any] | None = None,
    trail: Iterable[Mapping[str, Any]] | None = None,
    allow_expired: bool = False,
) -> dict[str, Any]:
    """Return the receipt's claims, or raise `InvalidReceipt`.

    `jwks` is the gate's /.well-known/jwks.json. With `action`, the receipt must be for exactly that action.
    With `trail`, the rows of an audit export or pack, they must record that very action as approved.
    To accept a receipt only once, remember its `jti` until its `exp`.
    """
    claims = _signed_claims(receipt.strip(), jwks)
    if not allow_expired and claims["exp"] <= time.time():
        raise InvalidReceipt(f"The receipt expired at {datetime.fromtimestamp(claims['exp'], UTC):%F %T} UTC.")
    if action is not None and claims["action_digest"] != _digest(action):
        raise InvalidReceipt("The receipt is for another action.")
    if trail is not None:
        _check_trail(claims, trail)
    return claims


def _check_trail(claims: Mapping[str, Any], trail: Iterable[Mapping[str, Any]]) -> None:
    rows = [_facts(row) for row in trail if row.get("request_id") == claims["sub"]]
    approved = {row.get("digest") for row in rows if row.get("status") in _APPROVED}
    if not approved:
        raise InvalidReceipt(
            f"The trail shows no approval of request {claims['sub']}. It may lie outside this export, or be erased."
        )
    digests = {claims["action_digest"]}
    if "salt" in claims:
        digests.add(salted_digest(claims["action_digest"], claims["salt"]))
    # Release 0.1.0 recorded only `digest`, which the receipt's signature ties to the action.
    recorded = [row.get("action_digest") for row in rows if row.get("digest") == claims["digest"]]
    if claims["digest"] not in approved or not digests.issuperset(filter(None, recorded)):
        raise InvalidReceipt(f"The trail shows another action as approved for request {claims['sub']}.")


def _facts(row: Mapping[str, Any]) -> Mapping[str, Any]:
    """An event in a pack keeps them under `content`, as they were sealed."""
    content = row.get("content")
    return content if isinstance(content, Mapping) else row


def _signed_claims(receipt: str, jwks: Mapping[str, Any]) -> dict[str, Any]:
    try:
        header, payload, signature = (_bytes(part) for part in receipt.split("."))
        fields = json.loads(header)
        algorithm, key_id = fields["alg"], fields["kid"]
    except (ValueError, TypeError, KeyError, RecursionError):
        raise InvalidReceipt("This is not a receipt, which is three base64url parts joined by dots.") from None
    if algorithm != "EdDSA":
        raise InvalidReceipt("The receipt is not signed with EdDSA.")
    _check_signature(receipt.rpartition(".")[0].encode(), signature, _public_key(jwks, key_id))
    claims: dict[str, Any] = json.loads(payload)
    return claims


def public_keys(jwks: Mapping[str, Any]) -> dict[str, bytes]:
    """By their `kid`. A set may also hold keys of other kinds, which have no `x`."""
    try:
        return {key["kid"]: _bytes(key["x"]) for key in jwks["keys"] if "x" in key}
    except (ValueError, TypeError, KeyError):
        raise InvalidReceipt("The keys are not a JWKS. Take them from the gate's /.well-known/jwks.json.") from None


def _public_key(jwks: Mapping[str, Any], key_id: object) -> bytes:
    found = [key for kid, key in public_keys(jwks).items() if kid == key_id]
    if not found:
        raise InvalidReceipt("None of these keys signed the receipt. They may be another gate's, or out of date.")
    return found[0]


def _check_signature(signed: bytes, signature: bytes, public_key: bytes) -> None:
    try:  # Most users of the client never check a receipt, so PyNaCl is an extra.
        from nacl.exceptions import CryptoError
        from nacl.signing import VerifyKey
    except ImportError:
        raise SaysoError("Checking a receipt needs PyNaCl. Install sayso-client[receipts].") from None
    try:
        VerifyKey(public_key).verify(signed, signature)
    except CryptoError:
        raise InvalidReceipt("The receipt's signature is wrong: it was altered or forged.") from None


def _digest(action: Mapping[str, Any]) -> str:
    try:
        return action_digest(action)
    except ValueError as error:
        raise InvalidReceipt(f"No receipt can be for this action: {error}.") from None


def _bytes(base64url: str) -> bytes:
    return urlsafe_b64decode(base64url + "==")
