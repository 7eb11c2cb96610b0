"""Junk in the inbox's forms and in both webhooks, from strangers and from those who hold the secret."""

import hmac
import json
import time
from urllib.parse import quote, urlencode

from hypothesis import strategies as st
from yarl import URL

from sayso_bot.demo.standins.slack.delivery import SIGNING_SECRET
from tests.support.chats import CHATS, reviewer_tables
from tests.support.harness import REQUESTERS
from tests.support.inbox import Visitor

FORM = "application/x-www-form-urlencoded"
KINDS = [
    FORM,
    f"{FORM}; charset=nonsense",
    "application/json",
    "text/plain; charset=x",
    "multipart/form-data; boundary=b",
]
NAMES = "type user id team actions action_id value view message chat from data callback_query text command payload"

texts = st.text(max_size=8) | st.sampled_from(["\0", "9" * 30, "block_actions", "view_submission", "edit", "reject"])
values = st.recursive(
    st.none() | st.integers() | texts,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(NAMES.split()), inner, max_size=4),
    max_leaves=8,
).map(json.dumps)
bodies = st.one_of(
    st.binary(),
    values.map(str.encode),
    values.map(lambda text: f"payload={quote(text)}".encode()),
    st.sampled_from([b"[" * 2000, b"payload=" + b"[" * 2000, b"\xff"]),
)


async def post(gate, path, data, headers):
    async with gate.session.post(gate.url + path, data=data, headers=headers, allow_redirects=False) as response:
        return response.status


async def test_junk_to_slacks_route_is_no_fault(open_gate, fuzz):
    async def check(example):
        body, kind, stamp = example
        now = str(int(time.time()))
        signature = "v0=" + hmac.digest(SIGNING_SECRET.encode(), f"v0:{now}:".encode() + body, "sha256").hex()
        signed = {"Content-Type": kind, "X-Slack-Request-Timestamp": now, "X-Slack-Signature": signature}
        assert await post(gate, "/slack/events", body, signed) < 500
        for forged in ({"X-Slack-Request-Timestamp": stamp}, {"X-Slack-Signature": stamp}):
            assert await post(gate, "/slack/events", body, signed | forged) == 401

    async with CHATS["slack-http"]() as slack:
        gate = await open_gate(REQUESTERS + reviewer_tables(slack), chats=[slack])
        await fuzz(st.tuples(bodies, st.sampled_from(KINDS), st.sampled_from(["", "x", "é", "9" * 400])), check, 60)


async def test_junk_to_telegrams_route_is_no_fault(open_gate, fuzz):
    async def check(example):
        body, kind = example
        assert await post(gate, path, body, {"Content-Type": kind}) == 401
        secret = {"X-Telegram-Bot-Api-Secret-Token": webhook.secret}
        assert await post(gate, path, body, {"Content-Type": kind} | secret) in (200, 400)

    async with CHATS["telegram-webhook"]() as telegram:
        gate = await open_gate(REQUESTERS + reviewer_tables(telegram), chats=[telegram])
        webhook = telegram.updates.webhook
        path = URL(webhook.url).path
        await fuzz(st.tuples(bodies, st.sampled_from(KINDS)), check, 60)


async def test_junk_in_the_inbox_is_no_fault_and_approves_nothing(gate, fuzz):
    visitor, request = await Visitor.signed_in(gate), await gate.ask()
    page = await visitor.open(request)
    sound = page.button("Reject")
    controls = ("forget", "revoke", "keep-asking", "undo-keep-asking", "automatic", "erase", "decisions")
    paths = [page.path, "/inbox/history", "/inbox/burden", "/inbox/sign-in/%00", "/inbox/requests/%00", "/inbox"]
    paths += [f"/inbox/learned/{control}" for control in controls]
    names = "verb digest comment arg:service pattern tool on after since status q version"
    fields = st.dictionaries(st.sampled_from(names.split()), texts, max_size=4)

    async def check(example):
        path, junk, raw, kind = example
        answers = [
            await visitor.get(f"{path}?{urlencode(junk)}"),
            await visitor.post(path, sound | junk),
            await visitor.post(path, raw, **{"Content-Type": kind}),
        ]
        assert all(answer.status < 500 for answer in answers), [answer.status for answer in answers]

    await fuzz(st.tuples(st.sampled_from(paths), fields, bodies, st.sampled_from(KINDS)), check, 60)
    assert (await gate.get(request))["status"] != "approved"
