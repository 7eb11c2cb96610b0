"""Signing in to the web inbox: a one-time link is exchanged for a cookie. Only keyed hashes of either are stored."""

import secrets
from datetime import timedelta

from sayso_gate.core import Core
from sayso_gate.errors import NotFound, Unauthenticated
from sayso_storage import sign_ins
from sayso_storage.channel_memory import ChannelMemory

CHANNEL = "inbox"
LINK_MINUTES = 15
SIGN_IN_LIFE = timedelta(days=7)


async def new_link(core: Core, reviewer: str) -> str:
    """A URL that signs `reviewer` in once. Whoever holds it can decide in their name, so send it only to them."""
    if reviewer not in core.config.reviewers:
        raise NotFound("not_reviewer", "There is no such reviewer.")
    token, now = secrets.token_urlsafe(32), core.clock.now()
    await sign_ins.add_link(core.database, _hash(core, token), reviewer, now, now + timedelta(minutes=LINK_MINUTES))
    return f"{await base_url(core)}/inbox/sign-in/{token}"


async def base_url(core: Core) -> str:
    """Where reviewers reach the gate, with no slash at the end."""
    listen = core.config.listen
    return core.config.public_url or await _addresses(core).get(listen) or f"http://{listen}"


async def note_address(core: Core, url: str) -> None:
    """Record what `listen` came to, for links made here or by a command beside the gate: it may say port 0."""
    await _addresses(core).set(core.config.listen, url)


async def link_holder(core: Core, token: str) -> str:
    """Whom a link would sign in. Asking does not use it up."""
    reviewer = await _holder(core, "link", token)
    if reviewer is None:
        raise _dead_link()
    return reviewer


async def redeem(core: Core, token: str) -> str:
    """Use a link up, and return the cookie's value."""
    await link_holder(core, token)
    cookie = secrets.token_urlsafe(32)
    if not await sign_ins.exchange(
        core.database, _hash(core, token), _hash(core, cookie), core.clock.now() + SIGN_IN_LIFE
    ):
        raise _dead_link()
    return cookie


async def signed_in_as(core: Core, cookie: str) -> str:
    reviewer = await _holder(core, "cookie", cookie)
    if reviewer is None:
        raise Unauthenticated("signed_out", "You are not signed in here, or your sign-in has ended.")
    return reviewer


async def sign_out(core: Core, cookie: str) -> None:
    await sign_ins.drop(core.database, _hash(core, cookie))


async def end_for_removed(core: Core) -> None:
    """Delete the sign-ins of those who are reviewers no longer, so that adding the name again revives none."""
    await sign_ins.keep_only(core.database, core.config.reviewers)


async def _holder(core: Core, kind: sign_ins.Kind, token: str) -> str | None:
    reviewer = await sign_ins.holder(core.database, kind, _hash(core, token), core.clock.now())
    return reviewer if reviewer in core.config.reviewers else None


def _hash(core: Core, token: str) -> bytes:
    return core.keys.lookup_hash("sign-in", token.encode(errors="replace"))


def _addresses(core: Core) -> ChannelMemory:
    return ChannelMemory(core.database, CHANNEL)


def _dead_link() -> Unauthenticated:
    return Unauthenticated("dead_link", f"This link has been used, or is more than {LINK_MINUTES} minutes old.")
