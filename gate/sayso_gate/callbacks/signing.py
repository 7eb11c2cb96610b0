"""Signatures as Standard Webhooks defines them."""

import hmac
import re
from base64 import b64decode, b64encode
from datetime import datetime

from pydantic import SecretStr

_SECRET = re.compile(r"(?:whsec_)?((?:[A-Za-z0-9+/]{4}){5,}(?:[A-Za-z0-9+/]{2,3})?)={0,2}")


def check_secret(secret: SecretStr) -> SecretStr:
    _key(secret)
    return secret


def headers(secret: SecretStr | None, message_id: str, now: datetime, body: bytes) -> dict[str, str]:
    """With no secret there is no signature, so a receiver that expects one refuses the call."""
    timestamp = int(now.timestamp())
    unsigned = {"webhook-id": message_id, "webhook-timestamp": str(timestamp)}
    if secret is None:
        return unsigned
    signature = hmac.digest(_key(secret), f"{message_id}.{timestamp}.".encode() + body, "sha256")
    return unsigned | {"webhook-signature": f"v1,{b64encode(signature).decode()}"}


def _key(secret: SecretStr) -> bytes:
    match = _SECRET.fullmatch(secret.get_secret_value())
    if match is None:
        raise ValueError('write "whsec_" followed by the output of `openssl rand -base64 32`')
    return b64decode(match[1] + "==")
