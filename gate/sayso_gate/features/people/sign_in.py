"""Signing in to the web inbox: a one-time link is exchanged for a cookie. Only keyed hashes of either are stored.

Whoever can run `sayso link` can sign in, so each sign-in is announced in the reviewer's chats, where they can end it.
"""

import secrets
from collections.abc import Mapping
from datetime import datetime, timedelta
from itertools import pairwise

from sayso_gate.engine.clock import Clock
from sayso_gate.engine.outbox import Outbox
from sayso_gate.engine.rights import Rights
from sayso_gate.features.cards.channel import Channel, Notice, NoticeButton, destination_of, is_for_its_reviewer
from sayso_gate.features.cards.notice_buttons import Command, sign_notice_button
from sayso_gate.model.change import Event, Job
from sayso_gate.model.errors import Forbidden, NotFound, Refusal, Unauthenticated
from sayso_gate.model.keys import Keys
from sayso_gate.rules.config.sign_on import SIGN_IN_LIFE
from sayso_gate.rules.sign_on import Admission
from sayso_storage.chats import ChannelMemory
from sayso_storage.db.database import Database
from sayso_storage.people import sign_ins
from sayso_storage.people.sign_ins import Method, SignIn

CHANNEL = "inbox"
SIGN_IN_JOB = "sign_in"
LINK_MINUTES = 15
_REPEAT_WITHIN = timedelta(minutes=2)
_MOST_TAPS = 5


class SignIns:
    def __init__(self, database: Database, rights: Rights, outbox: Outbox, keys: Keys, clock: Clock) -> None:
        self._database = database
        self._rights = rights
        self._outbox = outbox
        self._keys = keys
        self._clock = clock
        self._addresses = ChannelMemory(database, CHANNEL)

    async def new_link(self, reviewer: str) -> str:
        """A URL that signs `reviewer` in once. Whoever holds it can decide in their name, so send it only to them."""
        self._require_links()
        return f"{await self.base_url()}/inbox/sign-in/{await self._new_token(reviewer, 'link')}"

    async def start(self, admission: Admission, admission_digest: bytes, life: timedelta, epoch: bytes | None) -> str:
        """Sign in a reviewer for whom the provider vouches, by a link that nobody sees. Returns the cookie's value."""
        token, cookie = await self._new_token(admission.reviewer, "sso"), secrets.token_hex(32)
        facts = {"method": "sso", "subject": admission.subject, "groups": admission.groups}
        vouched = await sign_ins.vouch(self._database, self._hash(token), admission_digest, admission.groups, epoch)
        if not (vouched and await self._exchange(token, cookie, life, facts)):
            raise Unauthenticated("rights_changed", "The gate's settings changed while you signed in. Try again.")
        await self._rights.refresh()
        return cookie

    def _require_links(self) -> None:
        if not self._rights.config.allows_links:
            raise Unauthenticated("links_off", "Sign-in links are switched off here. Use single sign-on.")

    async def _new_token(self, reviewer: str, method: Method) -> str:
        if reviewer not in self._rights.config.reviewers:
            raise NotFound("not_reviewer", "There is no such reviewer.")
        if reviewer in self._rights.config.leavers:
            raise Forbidden("deactivated", "This reviewer's chat account is deactivated, so they cannot sign in.")
        token, now = secrets.token_urlsafe(32), self._clock.now()
        expires_at = now + timedelta(minutes=LINK_MINUTES)
        await sign_ins.add_link(self._database, self._hash(token), reviewer, method, now, expires_at)
        return token

    async def base_url(self) -> str:
        """Where reviewers reach the gate, with no slash at the end."""
        listen = self._rights.config.listen
        return self._rights.config.public_url or await self._addresses.get(listen) or f"http://{listen}"

    async def note_address(self, listen: str, url: str) -> None:
        """Record what `listen` came to, for links made here or by a command beside the gate: it may say port 0."""
        await self._addresses.set(listen, url)

    async def link_holder(self, token: str) -> str:
        """Whom a link would sign in. Asking does not use it up."""
        self._require_links()
        reviewer = await self._link_holder(token)
        if reviewer is None:
            raise _dead_link()
        return reviewer

    async def redeem(self, token: str, nonce: str | None = None) -> str:
        """Use a link up, and return the cookie's value.

        Only the page that offered the link knows `nonce`, so a second tap there gets the same sign-in, and nobody else.
        """
        self._require_links()
        seed = f"{token} {nonce or secrets.token_urlsafe(32)}".encode(errors="replace")
        cookies = [self._keys.lookup_hash(f"tap {tap}", seed).hex() for tap in range(_MOST_TAPS + 1)]
        if await self._exchange(token, cookies[0], SIGN_IN_LIFE, {"method": "link"}):
            return cookies[0]
        recent = self._clock.now() + SIGN_IN_LIFE - _REPEAT_WITHIN  # only a sign-in that has just begun lasts till then
        for cookie, fresh in pairwise(cookies):
            if await sign_ins.holder(self._database, "cookie", self._hash(cookie), recent):
                return cookie
            # An earlier tap got as far as `replace`, and the browser may have dropped that answer.
            spent = self._hash(self.successor_of(cookie))
            if await sign_ins.holder(self._database, "cookie", spent, recent):
                await sign_ins.rename(self._database, spent, self._hash(fresh))
                return fresh
        raise _dead_link()

    async def _exchange(self, token: str, cookie: str, life: timedelta, facts: Mapping[str, object]) -> bool:
        reviewer = await self._link_holder(token)
        if reviewer is None:
            return False
        link_hash, now = self._hash(token), self._clock.now()
        payload = {"reviewer": reviewer, "link": link_hash.hex(), "at": now.isoformat()}
        chats = self._rights.config.direct_chats(reviewer)
        jobs = [Job(SIGN_IN_JOB, f"{channel}:{chat}", SIGN_IN_JOB, payload) for channel, chat in chats]
        event = Event("signed_in", None, {"reviewer": reviewer, **facts})
        exchanged = await sign_ins.exchange(self._database, link_hash, self._hash(cookie), now, now + life, jobs, event)
        self._outbox.wake()
        return exchanged

    async def announce(self, channels: Mapping[str, Channel], job: Job) -> None:
        """Even a sign-in that has ended since: it may have been used."""
        channel, chat = destination_of(job, channels)
        if is_for_its_reviewer(job, self._rights.config):
            reviewer, at = job.payload["reviewer"], datetime.fromisoformat(job.payload["at"])
            when = self._rights.config.wall_clock(reviewer, self._clock.now()).dated(at)
            token = sign_notice_button(reviewer, Command.END_SIGN_IN, bytes.fromhex(job.payload["link"]), self._keys)
            notice = Notice(
                "🔑 Someone has signed in to the inbox as you",
                buttons=(NoticeButton("End this sign-in", token),),
                text=f"It was on {when}. If it was not you, end it: it can decide in your name.",
            )
            await channel.notify(chat, notice)

    async def end(self, reviewer: str, link_hash: bytes, channel: str, user_id: str) -> str:
        """What an announcement's button does. Returns the private answer."""
        facts = {"reviewer": reviewer, "channel": channel, "platform_id": user_id}
        event = Event(kind="sign_in_ended", request_id=None, content=facts)
        if await sign_ins.end(self._database, reviewer, link_hash, event, self._clock.now()):
            return "That sign-in has ended, and your unused links with it. What it decided stands: check your history."
        return "That sign-in had already ended. Any unused links of yours have ended now."

    async def in_force(self) -> list[SignIn]:
        return await sign_ins.in_force(self._database, self._clock.now())

    async def end_as_operator(self, reviewer: str | None, only: str | None = None) -> int:
        """End a reviewer's sign-ins, or everyone's, or `only` the one with that id. Returns how many there were.

        Their unused links end too, since each could become another.
        """

        def event_for(name: str) -> Event:
            return Event("sign_in_ended", None, {"reviewer": name, "by_operator": True})

        return await sign_ins.end_all(self._database, reviewer, only, event_for, self._clock.now())

    async def end_after_refusal(self, reviewer: str, refusal: Refusal) -> None:
        """End all of a reviewer's sign-ins and unused links, because the provider no longer admits them."""
        event = Event("sign_in_ended", None, {"reviewer": reviewer, "reason": refusal.code})
        await sign_ins.end_all(self._database, reviewer, None, lambda _: event, self._clock.now())
        await self._rights.refresh()

    async def signed_in_as(self, cookie: str) -> str:
        reviewer = await sign_ins.use(self._database, self._hash(cookie), self._clock.now())
        if reviewer is None or reviewer not in self._rights.config.active_reviewers:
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

    async def _link_holder(self, token: str) -> str | None:
        reviewer = await sign_ins.holder(self._database, "link", self._hash(token), self._clock.now())
        return reviewer if reviewer in self._rights.config.active_reviewers else None

    def _hash(self, token: str) -> bytes:
        return self._keys.lookup_hash("sign-in", token.encode(errors="replace"))


def _signed_out() -> Unauthenticated:
    return Unauthenticated("signed_out", "You are not signed in here, or your sign-in has ended.")


def _dead_link() -> Unauthenticated:
    return Unauthenticated("dead_link", f"This link has been used, or is more than {LINK_MINUTES} minutes old.")
