"""Signing in to the web inbox: a one-time link is exchanged for a cookie. Only keyed hashes of either are stored."""

import secrets
from datetime import timedelta

from sayso_gate.engine.clock import Clock
from sayso_gate.engine.rights import Rights
from sayso_gate.model.errors import NotFound, Unauthenticated
from sayso_gate.model.keys import Keys
from sayso_storage.chats import ChannelMemory
from sayso_storage.db.database import Database
from sayso_storage.people import sign_ins

CHANNEL = "inbox"
LINK_MINUTES = 15
SIGN_IN_LIFE = timedelta(days=7)


class SignIns:
    def __init__(self, database: Database, rights: Rights, keys: Keys, clock: Clock) -> None:
        self._database = database
        self._rights = rights
        self._keys = keys
        self._clock = clock
        self._addresses = ChannelMemory(database, CHANNEL)

    async def new_link(self, reviewer: str) -> str:
        """A URL that signs `reviewer` in once. Whoever holds it can decide in their name, so send it only to them."""
        if reviewer not in self._rights.config.reviewers:
            raise NotFound("not_reviewer", "There is no such reviewer.")
        token, now = secrets.token_urlsafe(32), self._clock.now()
        await sign_ins.add_link(self._database, self._hash(token), reviewer, now, now + timedelta(minutes=LINK_MINUTES))
        return f"{await self.base_url()}/inbox/sign-in/{token}"

    async def base_url(self) -> str:
        """Where reviewers reach the gate, with no slash at the end."""
        listen = self._rights.config.listen
        return self._rights.config.public_url or await self._addresses.get(listen) or f"http://{listen}"

    async def note_address(self, listen: str, url: str) -> None:
        """Record what `listen` came to, for links made here or by a command beside the gate: it may say port 0."""
        await self._addresses.set(listen, url)

    async def link_holder(self, token: str) -> str:
        """Whom a link would sign in. Asking does not use it up."""
        reviewer = await self._holder("link", token)
        if reviewer is None:
            raise _dead_link()
        return reviewer

    async def redeem(self, token: str) -> str:
        """Use a link up, and return the cookie's value."""
        await self.link_holder(token)
        cookie = secrets.token_urlsafe(32)
        if not await sign_ins.exchange(
            self._database, self._hash(token), self._hash(cookie), self._clock.now() + SIGN_IN_LIFE
        ):
            raise _dead_link()
        return cookie

    async def signed_in_as(self, cookie: str) -> str:
        reviewer = await self._holder("cookie", cookie)
        if reviewer is None:
            raise _signed_out()
        return reviewer

    async def replace(self, cookie: str) -> str:
        """Use a cookie up, and return its successor, which ends when it would have."""
        await self.signed_in_as(cookie)
        successor = self.successor_of(cookie)
        if not await sign_ins.rename(self._database, self._hash(cookie), self._hash(successor)):
            raise _signed_out()
        return successor

    def successor_of(self, cookie: str) -> str:
        """Only the gate can work it out."""
        return self._keys.lookup_hash("next sign-in", cookie.encode(errors="replace")).hex()

    async def sign_out(self, cookie: str) -> None:
        await sign_ins.drop(self._database, self._hash(cookie))

    async def _holder(self, kind: sign_ins.Kind, token: str) -> str | None:
        reviewer = await sign_ins.holder(self._database, kind, self._hash(token), self._clock.now())
        return reviewer if reviewer in self._rights.config.reviewers else None

    def _hash(self, token: str) -> bytes:
        return self._keys.lookup_hash("sign-in", token.encode(errors="replace"))


def _signed_out() -> Unauthenticated:
    return Unauthenticated("signed_out", "You are not signed in here, or your sign-in has ended.")


def _dead_link() -> Unauthenticated:
    return Unauthenticated("dead_link", f"This link has been used, or is more than {LINK_MINUTES} minutes old.")
