"""Single sign-on: sends a browser to the provider, and starts a sign-in for the reviewer who comes back.

The provider holds the truth about who someone is, but only the configuration makes them a reviewer.

Nothing is stored while the browser is away. It keeps a random seed in a cookie, and the state, the nonce and the PKCE
verifier are keyed hashes of that seed. So any replica can finish an attempt, but only for the browser that began it.

A failed attempt signs nobody in. A provider that is down leaves existing sign-ins as they are, but a reviewer whom it
no longer lists in `allowed_groups` loses theirs.
"""

import secrets
from collections.abc import Mapping
from datetime import timedelta
from hmac import compare_digest
from typing import TYPE_CHECKING

from sayso_gate.engine.clock import Clock
from sayso_gate.engine.refusals import Refusals
from sayso_gate.engine.rights import Rights
from sayso_gate.features.people.sign_in import CHANNEL, SignIns
from sayso_gate.model.errors import Forbidden, NotFound, Refusal, Unauthenticated
from sayso_gate.model.keys import Keys
from sayso_gate.rules.config import Config
from sayso_gate.rules.sign_on import Claims, admission_digests, admit, missing_claims, reviewer_with

if TYPE_CHECKING:
    from sayso_gate.features.people.provider import Attempt, Provider

ATTEMPT_LIFE = timedelta(minutes=15)


def redirect_uri(config: Config) -> str:
    return f"{config.public_url}/inbox/sign-on/callback"


class SingleSignOn:
    def __init__(self, rights: Rights, sign_ins: SignIns, refusals: Refusals, keys: Keys, clock: Clock) -> None:
        self._rights = rights
        self._sign_ins = sign_ins
        self._refusals = refusals
        self._keys = keys
        self._clock = clock
        self._cached: Provider | None = None

    async def begin(self, seed: str) -> str:
        """Where to send the browser that holds `seed`."""
        label = f"{(self._clock.now() + ATTEMPT_LIFE).timestamp():.0f}.{secrets.token_hex(8)}"
        provider = self._provider()
        return await provider.authorization_url(self._attempt(provider, seed, label))

    async def finish(self, seed: str, answer: Mapping[str, str]) -> str:
        """Take the query that the provider sent the browser back with, and return the sign-in's cookie."""
        config, epoch, provider = self._rights.config, self._rights.epoch, self._provider()
        attempt = self._resumed(provider, seed, answer.get("state", ""))
        who: dict[str, str] = {}  # as much as is known by the time of a refusal
        try:
            claims = await self._claims(config, provider, attempt, answer)
            who["platform_id"] = claims["sub"]
            who["reviewer"] = reviewer = reviewer_with(config, claims)
            try:
                admission = admit(config, provider.settings, reviewer, claims)
            except Forbidden as refusal:  # what the provider says now outweighs what it said at an earlier sign-in
                await self._sign_ins.end_after_refusal(reviewer, refusal)
                raise
            digests = admission_digests(config, self._keys)
            return await self._sign_ins.start(admission, digests[reviewer], provider.settings.lasts, epoch)
        except Refusal as refusal:
            await self._refusals.record(None, refusal, verb="sign_on", channel=CHANNEL, **who)
            raise

    async def _claims(
        self, config: Config, provider: "Provider", attempt: "Attempt", answer: Mapping[str, str]
    ) -> Claims:
        if "error" in answer or not answer.get("code"):
            from sayso_gate.features.people.provider import error_code

            raise Forbidden("declined", f"Your provider did not sign you in{error_code(answer.get('error'))}.")
        claims, access_token = await provider.redeem(answer["code"], attempt)
        if missing := missing_claims(config, provider.settings, claims):
            more = await provider.user_info(claims["sub"], access_token)
            claims = {**claims, **{name: more.get(name) for name in missing}}
        return claims

    def _resumed(self, provider: "Provider", seed: str, state: str) -> "Attempt":
        attempt = self._attempt(provider, seed, state.rpartition(".")[0])
        is_ours = seed and state.isascii() and compare_digest(state, attempt.state)
        if not is_ours or int(state.partition(".")[0]) <= self._clock.now().timestamp():
            raise Unauthenticated("dead_attempt", "This attempt to sign in has ended, or began in another browser.")
        return attempt

    def _attempt(self, provider: "Provider", seed: str, label: str) -> "Attempt":
        """`label` says when the attempt ends, and tells it from the browser's others."""
        from sayso_gate.features.people.provider import Attempt

        source = f"{provider.settings.issuer} {label} {seed}".encode(errors="replace")
        proof, nonce, verifier = (
            self._keys.lookup_hash(f"sign-on {purpose}", source).hex() for purpose in ("state", "nonce", "verifier")
        )
        return Attempt(redirect_uri(self._rights.config), f"{label}.{proof}", nonce, verifier)

    def _provider(self) -> "Provider":
        if (settings := self._rights.config.sign_on) is None:
            raise NotFound("no_sign_on", "Single sign-on is not set up on this gate.")
        if self._cached is None or self._cached.settings != settings:
            from sayso_gate.features.people.provider import Provider  # only a gate that uses it pays for the import

            self._cached = Provider(settings, self._clock)
        return self._cached
