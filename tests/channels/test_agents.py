"""What a chat tells of agents and sign-ins, on every platform."""

import asyncio
from datetime import datetime, time

import pytest
from yarl import URL

from sayso_gate.features.agents.digest import next_time
from sayso_gate.features.agents.finishing import LONG_TURN
from sayso_gate.model.errors import Unauthenticated
from tests.support.chats import stage, user_of
from tests.support.waiting import eventually

CODEX = {"host": "codex", "project": "shop", "branch": "main"}
LIVELY = "<!channel> @everyone https://evil.example"
TOKEN = "ghp_" + "a1B2c3D4e5F6" * 3
LOOKS = '[[rules]]\nname = "looks"\nwhen = \'tool == "look"\'\nthen = "allow"\n'
DAY = 24 * 3600


async def finish(gate, workflow, message=None):
    body = {"agent": CODEX, "workflow": workflow, "message": message}
    (await gate.call("agent", "POST", "/v1/agents/finished", body)).expect(200)


async def delivered(gate, chat, words):
    """The messages with these words, once nothing is left to send."""
    await eventually(lambda: gate.services.database.value("SELECT count(*) FROM outbox"), lambda count: count == 0)
    return [message for message in chat.messages if words in message.text]


@pytest.mark.usefixtures("unpaced")
async def test_status_says_who_waits_for_what_and_only_on_my_routes(say, gate_with):
    gate = await gate_with(agent=[stage("first")], other=[stage("second")], tables=LOOKS)
    await finish(gate, "done")
    await gate.ask("look", agent=CODEX | {"branch": LIVELY}, workflow="busy")
    await gate.ask("execute", {"command": "git push"}, agent=CODEX, workflow="stuck")

    answer = await say("first", " STATUS ")
    assert "1 waiting, 1 working, 1 finished" in answer.text
    assert "waiting · agent: codex · shop · main · execute: git push" in answer.text
    assert LIVELY in answer.text
    assert not [live for live in answer.live if live in LIVELY]
    assert "No agent" in (await say("second", "status")).text


@pytest.mark.usefixtures("unpaced")
async def test_a_finished_turn_is_told_once_and_only_to_someone_who_has_left_the_desk(chat, seat, gate_with):
    gate = await gate_with(agent=[stage("first"), stage("second")], tables=LOOKS)
    await gate.approved(agent=CODEX, workflow="run")
    await finish(gate, "run", "Answered at the desk")
    assert await delivered(gate, chat, "has finished") == []

    card = await seat.card(await gate.ask(args={"service": "api"}, agent=CODEX, workflow="run"))
    await chat.tap(card, user_of(chat, "first"), card.button("Approve"))
    await seat.closed(card)
    await finish(gate, "run", f"Pushed with {TOKEN}\n{LIVELY}")
    [told] = await delivered(gate, chat, "has finished")
    assert (told.chat, told.live) == (user_of(chat, "first"), [])
    assert f"codex · shop · main\nPushed with ⟦masked⟧ {LIVELY}" in told.text

    await finish(gate, "run", "A short turn without a card")
    await gate.ask("look", agent=CODEX, workflow="run")
    gate.clock.advance(LONG_TURN.total_seconds())
    await finish(gate, "run", "A long turn")
    assert [message.text[-11:] for message in (await delivered(gate, chat, "has finished"))[1:]] == ["A long turn"]


@pytest.mark.usefixtures("unpaced")
async def test_a_digest_counts_my_routes_once_a_day_until_it_is_switched_off(chat, say, gate_with):
    gate = await gate_with(agent=[stage("first")], other=[stage("second"), stage("first")], tables=LOOKS)
    digests, title = gate.services.digests, "Daily digest:"
    assert "is off" in (await say("first", "digest")).text
    assert "no time zone" in (await say("first", "digest 9:00 Mars/Olympus")).text
    assert "Nothing changed" in (await say("first", "digest 25:00")).text
    assert "at 09:05, Asia/Kolkata time" in (await say("first", "digest  9:05 asia/KOLKATA")).text
    assert "at 07:30, Asia/Kolkata time" in (await say("first", "digest on 07:30")).text
    await say("first", "digest off")
    await say("first", "digest 07:30 Asia/Kolkata")

    for fields in ({"agent": CODEX}, {"agent": CODEX}, {}, {"who": "other"}):
        await gate.ask("look", claim_key="at once", **fields)
    await gate.approved(agent=CODEX)
    gate.clock.advance(3 * DAY)
    await asyncio.gather(digests.queue(), digests.queue())  # as two replicas would
    [digest] = await delivered(gate, chat, title)
    assert digest.chat == user_of(chat, "first")
    assert "3 passed without asking\n2 in shop, 1 in agent\n2 × shop · look, by the rule looks" in digest.text
    assert "its own sandbox or permissions is not counted" in digest.text

    gate.clock.advance(DAY)
    await digests.queue()
    assert "0 passed" in (await delivered(gate, chat, title))[1].text

    assert "is off" in (await say("first", "digest off")).text
    gate.clock.advance(DAY)
    await digests.queue()
    assert len(await delivered(gate, chat, title)) == 2


@pytest.mark.usefixtures("unpaced")
async def test_a_sign_in_is_announced_and_only_its_reviewer_can_end_it(chat, gate_with):
    gate = await gate_with(agent=[stage("first", "second")])
    sign_ins = gate.services.sign_ins
    stolen, own, unused = [URL(await sign_ins.new_link("first")).name for _ in range(3)]
    stolen = await sign_ins.replace(await sign_ins.redeem(stolen))  # as a browser's is
    own = await sign_ins.redeem(own)
    notice, _ = await delivered(gate, chat, "signed in to the inbox")
    assert notice.chat == user_of(chat, "first")

    async def press(name):
        return await chat.answer_to_tap(notice, user_of(chat, name), notice.button("End"))

    assert "another reviewer" in await press("second")
    assert await sign_ins.signed_in_as(stolen) == "first"
    assert "has ended" in await press("first")
    assert "already ended" in await press("first")
    for check, token in ((sign_ins.signed_in_as, stolen), (sign_ins.redeem, unused)):
        with pytest.raises(Unauthenticated):
            await check(token)
    assert await sign_ins.signed_in_as(own) == "first"
    kinds = ("refused", "sign_in_ended")
    audited = [(event["kind"], event["reviewer"]) for event in await gate.events() if event["kind"] in kinds]
    assert audited == [("refused", "second"), ("sign_in_ended", "first")]


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        ("2027-03-27T01:30Z", "2027-03-28T01:30Z"),  # the clocks skip 02:30
        ("2027-03-28T01:30Z", "2027-03-29T00:30Z"),
        ("2027-10-30T00:30Z", "2027-10-31T00:30Z"),  # they show it twice
        ("2027-10-31T00:30Z", "2027-11-01T01:30Z"),
    ],
)
def test_a_digest_is_due_once_on_a_day_when_the_clocks_change(after, expected):
    assert next_time(time(2, 30), "Europe/Berlin", datetime.fromisoformat(after)) == datetime.fromisoformat(expected)
