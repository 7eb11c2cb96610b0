"""An OpenID Connect provider on loopback that can be made to lie. It holds its client to PKCE and to its secret."""

import secrets
import time
from base64 import b64encode, urlsafe_b64encode
from contextlib import asynccontextmanager
from hashlib import sha256

import jwt
from aiohttp import web
from aiohttp.test_utils import TestServer
from cryptography.hazmat.primitives.asymmetric import ec
from yarl import URL

CLIENT_SECRET = "the-client-secret-of-forty-characters-00"


def new_key():
    return ec.generate_private_key(ec.SECP256R1())


class StandInProvider:
    def __init__(self):
        self.url, self.key = "", new_key()
        self.discovery, self.user_info = {}, {}
        self.is_down, self.key_fetches = False, 0
        self.client_proof = {"Authorization": f"Basic {b64encode(f'sayso:{CLIENT_SECRET}'.encode()).decode()}"}
        self._grants = {}

    def authorize(self, location, claims, *, key=None, algorithm="ES256"):
        """The path to which a browser comes back. A claim that is None is left out."""
        asked, now, code = URL(location).query, int(time.time()), secrets.token_hex()
        usual = {"iss": self.url, "aud": asked["client_id"], "iat": now, "exp": now + 3600, "nonce": asked["nonce"]}
        claims = {name: value for name, value in (usual | claims).items() if value is not None}
        token = jwt.encode(claims, None if algorithm == "none" else key or self.key, algorithm)
        self._grants[code] = asked, token
        return URL(asked["redirect_uri"]).with_query(code=code, state=asked["state"]).path_qs

    async def answer(self, http):
        if self.is_down:
            raise web.HTTPBadGateway
        match http.path:
            case "/token":
                return await self._token(http)
            case "/userinfo":
                return web.json_response(self.user_info)
            case "/jwks":
                self.key_fetches += 1
                return web.json_response({"keys": [jwt.algorithms.ECAlgorithm.to_jwk(self.key.public_key(), True)]})
        endpoints = {f"{name}_endpoint": f"{self.url}/{name}" for name in ("authorization", "token", "userinfo")}
        return web.json_response({"issuer": self.url, "jwks_uri": f"{self.url}/jwks"} | endpoints | self.discovery)

    async def _token(self, http):
        form = await http.post()
        asked, token = self._grants.pop(form["code"], ({}, None))
        challenge = urlsafe_b64encode(sha256(form["code_verifier"].encode()).digest()).rstrip(b"=").decode()
        if (challenge, form["redirect_uri"]) != (asked.get("code_challenge"), asked.get("redirect_uri")):
            return web.json_response({"error": "invalid_grant"}, status=400)
        sent = {**http.headers, **form}
        if {
            name: sent[name] for name in ("Authorization", "client_id", "client_secret") if name in sent
        } != self.client_proof:
            return web.json_response({"error": "invalid_client"}, status=401)
        return web.json_response({"id_token": token, "access_token": "access"})


@asynccontextmanager
async def running_provider():
    provider, app = StandInProvider(), web.Application()
    app.router.add_route("*", "/{path:.*}", provider.answer)
    async with TestServer(app) as server:
        provider.url = str(server.make_url(""))
        yield provider
