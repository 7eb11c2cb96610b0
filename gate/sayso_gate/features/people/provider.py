"""Speaks OpenID Connect's code flow to the provider. Import it only where `[sign_on]` is configured.

Failures are told in our own words, since a provider's or a library's may quote a token.

joserfc checks the ID token's signature, issuer, audience, expiry and nonce, and only public-key signatures count. The
provider's keys are kept for 15 minutes, and fetched at once for a token that names a new one.
"""

import asyncio
import json
import re
from base64 import urlsafe_b64encode
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from hashlib import sha256
from typing import Any, Generic, TypeVar
from urllib.parse import quote
from urllib.request import getproxies, proxy_bypass

import aiohttp
from joserfc import jwt
from joserfc.errors import BadSignatureError, ClaimError, InvalidKeyIdError, JoseError
from joserfc.jwk import KeySet
from joserfc.jws import JWSRegistry
from pydantic import BaseModel, ValidationError
from yarl import URL

from sayso_gate.engine.clock import Clock
from sayso_gate.model.errors import Busy, Forbidden
from sayso_gate.rules.config.sign_on import DISCOVERY_PATH, SignOn
from sayso_gate.rules.config.values import ServiceUrl
from sayso_gate.rules.sign_on import Claims

ANSWER_SECONDS = 10
METADATA_KEPT_FOR = timedelta(minutes=1)  # briefly, so that few browsers are sent to a provider that is down
KEYS_KEPT_FOR = timedelta(minutes=15)
_LEEWAY_SECONDS = 60
_LARGEST_ANSWER_BYTES = 1024 * 1024
# Only those with a public key: whoever knows the client secret could make a token with HMAC.
_ALGORITHMS = [f"{family}{bits}" for family in ("RS", "PS", "ES") for bits in (256, 384, 512)] + ["EdDSA", "Ed25519"]
_UNUSABLE = (JoseError, ValueError, TypeError, LookupError)  # what joserfc raises for malformed input

_Value = TypeVar("_Value")


class Metadata(BaseModel):
    """What the gate uses of a discovery document."""

    issuer: str
    authorization_endpoint: ServiceUrl
    token_endpoint: ServiceUrl
    jwks_uri: ServiceUrl
    userinfo_endpoint: ServiceUrl | None = None
    token_endpoint_auth_methods_supported: list[str] = ["client_secret_basic"]


@dataclass(frozen=True)
class Attempt:
    """What ties the provider's answer to one attempt, in one browser."""

    redirect_uri: str
    state: str
    nonce: str
    verifier: str


@dataclass(frozen=True)
class _Fetched(Generic[_Value]):
    value: _Value
    at: datetime


class ProviderTrouble(Busy):
    def __init__(self, cause: str) -> None:
        super().__init__("provider", f"The sign-on provider {cause}, so you are not signed in. Try again later.")
        self.cause = cause


class Provider:
    def __init__(self, settings: SignOn, clock: Clock) -> None:
        self.settings = settings
        self._clock = clock
        self._metadata: _Fetched[Metadata] | None = None
        self._keys: _Fetched[KeySet] | None = None
        self._discovery: asyncio.Task[Metadata] | None = None

    async def authorization_url(self, attempt: Attempt) -> str:
        query = {
            "response_type": "code",
            "client_id": self.settings.client_id,
            "redirect_uri": attempt.redirect_uri,
            "scope": " ".join(dict.fromkeys(("openid", *self.settings.scopes))),
            "state": attempt.state,
            "nonce": attempt.nonce,
            "code_challenge": urlsafe_b64encode(sha256(attempt.verifier.encode()).digest()).decode().rstrip("="),
            "code_challenge_method": "S256",
        }
        return str(URL((await self.metadata()).authorization_endpoint).update_query(query))

    async def redeem(self, code: str, attempt: Attempt) -> tuple[Claims, str]:
        """The claims of a valid ID token, and the access token."""
        tokens = await self._tokens(code, attempt)
        id_token, access_token = tokens.get("id_token"), tokens.get("access_token")
        if not isinstance(id_token, str) or not isinstance(access_token, str):
            raise ProviderTrouble("sent no ID token")
        try:
            claims = (await self._verified(id_token)).claims
            (await self._expected(claims, attempt)).validate(claims)
        except ClaimError as error:
            raise _bad_token(f"its claim “{error.claim}” is missing, wrong or out of date") from None
        except _UNUSABLE:
            raise _bad_token("it is not signed with one of the provider's public keys") from None
        return claims, access_token

    async def user_info(self, subject: str, access_token: str) -> Claims:
        if (url := (await self.metadata()).userinfo_endpoint) is None:
            return {}
        claims = await _fetch(url, headers={"Authorization": f"Bearer {access_token}"})
        if claims.get("sub") != subject:
            raise ProviderTrouble("described another person than it signed in")
        return claims

    async def metadata(self) -> Metadata:
        if self._metadata and not self._clock.has_passed(METADATA_KEPT_FOR, self._metadata.at):
            return self._metadata.value
        # Anyone can begin to sign in, so all who wait share one call.
        if self._discovery is None or self._discovery.done():
            self._discovery = asyncio.create_task(self._discover())
        return await asyncio.shield(self._discovery)

    async def fetch_keys(self) -> KeySet:
        published: Any = await _fetch((await self.metadata()).jwks_uri)
        try:
            self._keys = _Fetched(KeySet.import_key_set(published), self._clock.now())
        except _UNUSABLE:
            raise ProviderTrouble("publishes no usable keys") from None
        return self._keys.value

    async def _discover(self) -> Metadata:
        issuer = self.settings.issuer.rstrip("/")
        try:
            metadata = Metadata.model_validate(await _fetch(issuer + DISCOVERY_PATH))
        except ValidationError as error:
            name = error.errors()[0]["loc"][0]
            raise ProviderTrouble(f"gives no usable {name} (an address needs https, except on loopback)") from None
        if URL(metadata.issuer.rstrip("/")) != URL(issuer):
            raise ProviderTrouble(f"calls itself {metadata.issuer[:200]!r}, which is not the configured issuer")
        self._metadata = _Fetched(metadata, self._clock.now())
        return metadata

    async def _tokens(self, code: str, attempt: Attempt) -> Claims:
        metadata, client, headers = await self.metadata(), self.settings.client_id, {}
        form = {
            "grant_type": "authorization_code",
            "code": code,
            "redirect_uri": attempt.redirect_uri,
            "code_verifier": attempt.verifier,
        }
        if (secret := self.settings.client_secret) is None:
            form["client_id"] = client
        elif "client_secret_basic" in metadata.token_endpoint_auth_methods_supported:
            pair = quote(client, safe=""), quote(secret.get_secret_value(), safe="")
            headers["Authorization"] = aiohttp.encode_basic_auth(*pair)
        else:
            form |= {"client_id": client, "client_secret": secret.get_secret_value()}
        return await _fetch(metadata.token_endpoint, form, headers)

    async def _expected(self, claims: Claims, attempt: Attempt) -> jwt.JWTClaimsRegistry:
        """What OpenID Connect Core, section 3.1.3.7, asks of an ID token's claims."""
        has_other_audience = isinstance(audience := claims.get("aud"), list) and len(audience) > 1
        return jwt.JWTClaimsRegistry(
            int(self._clock.now().timestamp()),
            _LEEWAY_SECONDS,
            iss={"essential": True, "value": (await self.metadata()).issuer},
            sub={"essential": True},
            aud={"essential": True, "value": self.settings.client_id},
            azp={"essential": has_other_audience, "value": self.settings.client_id},
            exp={"essential": True},
            iat={"essential": True},
            nonce={"essential": True, "value": attempt.nonce},
        )

    async def _verified(self, id_token: str) -> jwt.Token:
        registry = JWSRegistry(algorithms=_ALGORITHMS, strict_check_header=False)
        if self._keys and not self._clock.has_passed(KEYS_KEPT_FOR, self._keys.at):
            with suppress(InvalidKeyIdError, BadSignatureError):  # the provider may have a new key
                return jwt.decode(id_token, self._keys.value, registry=registry)
        return jwt.decode(id_token, await self.fetch_keys(), registry=registry)


def error_code(text: object) -> str:
    """An OAuth error's code in brackets, or nothing if it is any other text."""
    return f" ({text})" if isinstance(text, str) and re.fullmatch(r"[a-z_]{1,40}", text) else ""


def _bad_token(fault: str) -> Forbidden:
    return Forbidden("bad_token", f"You are not signed in, because the provider's token was refused: {fault}.")


def _proxy_for(url: URL) -> str | None:
    """Plain http means loopback, and a proxy would see the secret. aiohttp's `trust_env` would also read .netrc."""
    return getproxies().get("https") if url.scheme == "https" and not proxy_bypass(url.authority) else None


async def _fetch(url: str, form: Mapping[str, str] | None = None, headers: Mapping[str, str] | None = None) -> Claims:
    """One JSON object. No redirect is followed, since it could lead away from https."""
    body = bytearray()
    try:
        async with (
            asyncio.timeout(ANSWER_SECONDS),
            aiohttp.ClientSession(headers={"Accept": "application/json"}, proxy=_proxy_for(URL(url))) as session,
            session.request("POST" if form else "GET", url, data=form, headers=headers, allow_redirects=False) as reply,
        ):
            async for chunk in reply.content.iter_any():
                body += chunk
                if len(body) > _LARGEST_ANSWER_BYTES:
                    raise ProviderTrouble("sent an answer of more than 1 MiB")
    except TimeoutError:
        raise ProviderTrouble(f"did not answer within {ANSWER_SECONDS} seconds") from None
    except aiohttp.ClientSSLError:
        raise ProviderTrouble("has no certificate that the gate trusts") from None
    except (aiohttp.ClientProxyConnectionError, aiohttp.ClientHttpProxyError):
        raise ProviderTrouble("cannot be reached through the proxy in HTTPS_PROXY") from None
    except (aiohttp.ClientError, ValueError):
        raise ProviderTrouble("cannot be reached") from None
    answer = None
    with suppress(ValueError, RecursionError):
        answer = json.loads(body)
    if reply.status != 200:
        code = error_code(answer.get("error")) if isinstance(answer, dict) else ""
        raise ProviderTrouble(f"answered with status {reply.status}{code}")
    if not isinstance(answer, dict):
        raise ProviderTrouble("sent an answer that is no JSON object")
    return answer
