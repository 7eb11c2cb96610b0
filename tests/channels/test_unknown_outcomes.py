"""What reviewers see of a call that the gate makes, and how they record an outcome that it did not see."""

from types import SimpleNamespace

import pytest

from sayso_bot.channels.commands.reviewing import pending
from sayso_bot.demo.bank import Bank
from sayso_bot.demo.shop import Order
from sayso_gate.model.call import CallResult
from sayso_gate.rules.transitions.execute import settle
from tests.support.chats import PLATFORMS, stage, user_of
from tests.support.harness import key_of
from tests.support.inbox import Visitor
from tests.support.processes import run_sayso

pytestmark = pytest.mark.usefixtures("unpaced")

SMALL_ONES_PASS = """
[[rules]]
name = "small"
when = 'tool == "bank_refund" && amount <= 5'
then = "allow"
"""


@pytest.fixture
async def bank():
    async with Bank() as bank:
        bank.orders |= {"fine": Order("fine"), "lost": Order("lost", loses_reply=True)}
        yield bank


@pytest.fixture
async def gate(gate_with, bank):
    return await gate_with(tables=bank.config(["agent"]) + SMALL_ONES_PASS, agent=[stage("first"), stage("second")])


def execute(gate, request):
    return gate.call("agent", "POST", f"/v1/requests/{request['id']}/execute?wait=30")


async def lost_call(gate, amount=5):
    request = await gate.ask("bank_refund", {"order": "lost", "amount": amount})
    assert (await execute(gate, request)).refusal == (409, "outcome_unknown")
    return request


@pytest.mark.parametrize("transport", PLATFORMS)
async def test_cards_say_where_a_call_goes_what_the_gate_saw_and_what_it_did_not(chat, seat, gate):
    async def called(order):
        request = await gate.ask("bank_refund", {"order": order, "amount": 40})
        card = await seat.card(request)
        assert "POST http://127.0.0.1:" in card.text
        assert f"/orders/{order}/refunds" in card.text
        (await gate.decide(request)).expect(200)
        await execute(gate, request)
        return request, card

    _, card = await called("fine")
    await chat.until(lambda: "The gate called it: 200" in card.text and "/refunds" in card.text)

    request, card = await called("lost")
    await chat.until(lambda: "Outcome unknown" in card.text)
    new = await chat.until(lambda: next((m for m in chat.messages if m is not card and request["id"] in m.text), None))
    assert list(card.buttons) == list(new.buttons) == ["It took effect", "It had no effect"]
    late = card.button("It took effect")
    await chat.fill_in(new, user_of(chat, "first"), new.button("It had no effect"), "Not on the statement")
    await chat.until(lambda: "It had no effect, as recorded by first" in card.text and not card.buttons)
    assert "already been recorded" in await seat.press(card, "first", late)
    [event] = [event for event in await gate.events(request) if event["kind"] == "outcome_recorded"]
    assert (event["reviewer"], event["channel"], event["comment"]) == ("first", chat.name, "Not on the statement")

    await gate.services.requests.apply(request["id"], lambda now, it: settle(now, it, it.attempt, CallResult(200, "")))
    await chat.until(lambda: sum("It did take effect" in message.text for message in chat.messages) == 3)

    unasked = await seat.card(await lost_call(gate), seat.direct("first"))
    assert "Outcome unknown" in unasked.text
    assert unasked.button("It took effect")
    notice = await pending(SimpleNamespace(services=gate.services, reviewer="first", prefix="/"))
    [line] = notice.lines
    assert line.startswith("Outcome unknown")
    assert line.split()[-1] in unasked.text


@pytest.mark.parametrize("transport", ["inbox"])
async def test_an_outcome_is_recorded_once_with_a_note_by_someone_who_could_have_decided(gate, bank):
    request, visitor = await lost_call(gate), await Visitor.signed_in(gate)
    assert "outcome is unknown" in (await visitor.get("/inbox")).text
    assert "outcome is unknown" not in (await (await Visitor.signed_in(gate, "second")).get("/inbox")).text
    assert "Outcome unknown" in (await visitor.get("/inbox/history")).text
    for who in ("agent", "second", "third"):
        assert (await gate.decide(request, "took_effect", who=who, comment="Seen")).status == 403
    assert (await gate.decide(request, "took_effect", comment=" ")).refusal == (422, "no_note")

    page = await visitor.press(await visitor.open(request), "It took effect", {"comment": "Seen"})

    assert "It took effect, as recorded by first" in page.notices[0]
    assert "outcome is unknown" not in (await visitor.get("/inbox")).text
    assert (await gate.decide(request, "took_effect", comment="Seen")).expect(200)["status"] == "succeeded"
    assert (await gate.decide(request, "no_effect", comment="Or not")).refusal == (409, "already_recorded")
    waiting = await gate.ask("bank_refund", {"order": "fine", "amount": 40})
    assert (await gate.decide(waiting, "took_effect", comment="Seen")).refusal == (409, "not_unknown")

    other, env = await lost_call(gate, 4), {"SAYSO_URL": gate.url, "SAYSO_KEY": key_of("first")}
    finished = await run_sayso("resolve", other["id"], "--no-effect", "-m", "Not there", env=env)
    assert "It had no effect, as recorded by first" in finished.stdout
    assert [payment.amount for payment in bank.orders["lost"].payments] == [5, 4]


@pytest.mark.parametrize("transport", [*PLATFORMS, "inbox"])
async def test_a_secret_argument_is_masked_in_the_url_and_kept_from_the_trail(seat, gate_with, bank):
    bank.orders["hush-8214"] = Order("hush-8214")
    gate = await gate_with(tables=bank.config(["agent"]) + 'secret_args = ["order"]\n', agent=[stage("first")])
    request = await gate.ask("bank_refund", {"order": "hush-8214", "amount": 40})
    card = await seat.card(request)
    assert "/orders/⟦" in card.text
    assert "hush" not in card.text
    (await gate.decide(request)).expect(200)
    (await execute(gate, request)).expect(200)
    assert "hush" not in str(await gate.events(request))


@pytest.mark.parametrize("transport", ["inbox"])
async def test_calls_of_unknown_outcome_are_listed_until_they_are_recorded(gate):
    older, newer = await lost_call(gate, 4), await lost_call(gate)

    async def listed(who, query=""):
        page = (await gate.call(who, "GET", f"/v1/requests?outcome=unknown{query}")).expect(200)
        return [item["id"] for item in page["items"]], page["next"]

    assert await listed("agent", "&limit=1") == ([newer["id"]], newer["id"])
    assert await listed("first", f"&after={newer['id']}") == ([older["id"]], None)
    assert await listed("second") == ([], None)

    (await gate.decide(await gate.get(older), "no_effect", comment="Not there.")).expect(200)
    printed = (await run_sayso("pending", env={"SAYSO_URL": gate.url, "SAYSO_KEY": key_of("first")})).stdout
    assert printed.startswith("Outcome unknown")
    assert (newer["id"] in printed, older["id"] in printed) == (True, False)
