"""Looking behind guessed masks, through the API, the inbox and the command line."""

import json

import pytest

from tests.support.harness import TWO_STAGES, key_of
from tests.support.inbox import Visitor
from tests.support.processes import run_sayso

CONFIG = TWO_STAGES + '[tools.deploy]\nsecret_args = ["pin"]\n'
GUESSED, NAMED, OWN = "hunter2-hunter2", "7391-4482-0057", key_of("other")
ARGS = {"password": GUESSED, "pin": NAMED, "note": f"use {OWN} for it"}


@pytest.fixture
async def gate(open_gate):
    return await open_gate(CONFIG)


def in_sight(text):
    return [secret for secret in (GUESSED, NAMED, OWN) if secret in text]


async def looks(gate):
    events = await gate.events()
    assert not in_sight(json.dumps(events))
    return [(event["reviewer"], event["channel"]) for event in events if event["kind"] == "revealed"]


async def test_only_a_reviewer_whom_the_request_has_reached_reveals_and_only_the_guesses(gate):
    request = await gate.ask(args=ARGS)
    refusals = [(await gate.post(request, "reveal", who=who)).refusal for who in ("agent", "second", "outsider")]
    assert refusals == [(403, "wrong_role"), (403, "stage_not_open"), (404, "not_found")]
    assert [event["kind"] for event in await gate.events(request)].count("refused") == 3

    revealed = (await gate.post(request, "reveal", who="first")).expect(200)
    masked = await gate.get(request, who="first")
    assert (in_sight(json.dumps(revealed)), in_sight(json.dumps(masked))) == ([GUESSED], [])
    assert (masked["revealable"], revealed["action_digest"], revealed["digest"]) == (True, None, request["digest"])

    await gate.decide(request, "reject")
    assert (await gate.post(request, "reveal", who="first")).refusal == (409, "erased")
    assert await looks(gate) == [("first", "api")]


async def test_the_inbox_offers_to_reveal_where_there_are_guesses(gate):
    request, visitor = await gate.ask(args=ARGS), await Visitor.signed_in(gate)
    assert (await visitor.open(await gate.ask(args={"pin": NAMED}))).button("Reveal") is None
    page = await visitor.open(request)
    path = f"{page.path}/reveal"
    assert ((await visitor.get(path)).status, (await visitor.post(path)).status) == (405, 403)

    revealed = await visitor.post(path, page.button("Reveal"))
    assert (in_sight(revealed.html), revealed.headers["Cache-Control"]) == ([GUESSED], "no-store")
    again = await visitor.open(request)
    assert (in_sight(again.html), "first looked behind the masks" in again.text) == ([], True)
    assert await looks(gate) == [("first", "inbox")]


async def test_sayso_show_reveals(gate):
    request = await gate.ask(args=ARGS)
    env = {"SAYSO_URL": gate.url, "SAYSO_KEY": key_of("first")}
    assert in_sight((await run_sayso("show", request["id"], "--reveal", env=env)).stdout) == [GUESSED]
    assert await looks(gate) == [("first", "api")]
