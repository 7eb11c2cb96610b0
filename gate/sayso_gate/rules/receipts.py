"""What a winning claim gets: its credentials, and a receipt that anyone can check without asking the gate."""

from base64 import urlsafe_b64encode
from datetime import timedelta
from functools import cache
from hashlib import sha256

import msgspec
from msgspec import Struct
from nacl.signing import SigningKey

from sayso_gate.model.errors import Conflict
from sayso_gate.model.keys import Keys
from sayso_gate.model.lifecycle import readable_contents
from sayso_gate.model.request import Request
from sayso_gate.rules.config import Config
from sayso_gate.rules.transitions.claim import REPEAT_WINDOW
from sayso_gate.rules.transitions.terms import salt_of

LIFETIME = timedelta(minutes=5)


class PublicKey(Struct, frozen=True):
    """An Ed25519 key, as in RFC 8037."""

    kid: str
    x: str
    kty: str = "OKP"
    crv: str = "Ed25519"
    alg: str = "EdDSA"
    use: str = "sig"


class KeySet(Struct, frozen=True):
    """The keys that receipts and audit packs are signed with. The first signs new ones."""

    keys: list[PublicKey]


def issue(keys: Keys, request: Request) -> str:
    """A compact JWS for a request just claimed. It rests only on what the claim stored, so a repeat gets the same."""
    if request.execution:
        claimed_at = request.execution.started_at
    else:
        assert request.due_at is not None
        claimed_at = request.due_at - REPEAT_WINDOW
    claims = {
        "jti": f"{request.id}-{request.revision}",
        "sub": request.id,
        "requester": request.requester,
        "action_digest": request.action_digest,
        "digest": request.digest,
        "approvers": request.decided_by,
        "iat": int(claimed_at.timestamp()),
        "exp": int((claimed_at + LIFETIME).timestamp()),
    }
    if salt := salt_of(keys, request):
        claims["salt"] = salt
    private, public = signing_pair(keys)
    header = {"alg": public.alg, "typ": "JWT", "kid": public.kid}
    signed = ".".join(_base64url(msgspec.json.encode(part)) for part in (header, claims))
    return f"{signed}.{_base64url(private.sign(signed.encode()).signature)}"


def signing_pair(keys: Keys) -> tuple[SigningKey, PublicKey]:
    return _key_pair(keys.derive("receipts")[0])


def key_set(keys: Keys) -> KeySet:
    return KeySet([_key_pair(seed)[1] for seed in keys.derive("receipts")])


@cache
def _key_pair(seed: bytes) -> tuple[SigningKey, PublicKey]:
    private = SigningKey(seed)
    public = bytes(private.verify_key)
    return private, PublicKey(kid=sha256(public).hexdigest()[:16], x=_base64url(public))


def _base64url(data: bytes) -> str:
    return urlsafe_b64encode(data).rstrip(b"=").decode()


def released(config: Config, claimed: Request) -> dict[str, str]:
    """The one place where a credential is handed out. Rights are checked here too, since a repeat skips policy."""
    tool = config.tool(readable_contents(claimed).action.tool)
    for name in claimed.release:
        if name not in tool.release or claimed.requester not in config.credentials[name].requesters:
            raise Conflict("credential_not_allowed", f"{claimed.requester} may no longer have the credential {name}.")
    return {name: config.credentials[name].value.get_secret_value() for name in claimed.release}
