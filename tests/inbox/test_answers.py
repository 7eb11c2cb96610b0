"""A request's form: where it leads, and that nothing typed into it is lost."""

import asyncio

from sayso_bot.channels.cards.text import visible
from sayso_bot.inbox.diffs import diff_lines
from sayso_storage.db.errors import DatabaseUnavailable
from tests.support.harness import PEOPLE
from tests.support.inbox import Visitor

REFUNDS = PEOPLE + '[tools.refund]\neditable = { amount = "new > 0 && new <= old", note = "true" }\n'
REFUND = {"amount": 300, "note": "Broken"}
TYPED = {"comment": "Only the grinder", "arg:amount": "120"}


async def opened(open_gate):
    gate = await open_gate(REFUNDS)
    request, visitor = await gate.ask("refund", REFUND), await Visitor.signed_in(gate)
    return gate, request, visitor, await visitor.open(request)


def holds_what_was_typed(page):
    return TYPED.items() <= page.button("Edit").items()


async def test_a_decision_opens_the_next_request_and_says_what_was_decided(gate):
    first, second = await gate.ask("deploy"), await gate.ask("restart")
    visitor = await Visitor.signed_in(gate)

    page = await visitor.press(await visitor.open(first), "Replan")
    assert "First write what the requester should do" in page.notices[0]
    page = await visitor.press(page, "Too risky", {"comment": "It is Friday"})
    assert page.path.endswith(second["id"])
    assert "Rejected by first" in page.notices[0]
    assert "deploy" in page.notices[0]
    assert (await gate.get(first))["comment"] == "Too risky. It is Friday"
    assert (await visitor.press(page, "Approve")).path == "/inbox"


async def test_approve_never_passes_the_old_value_beside_a_typed_one(open_gate):
    gate, request, visitor, page = await opened(open_gate)

    refused = await visitor.press(page, "Approve", TYPED)
    assert "Nothing was approved: you changed amount" in refused.notices[0]
    assert holds_what_was_typed(refused)
    assert (await gate.get(request))["status"] == "pending"

    too_much = await visitor.press(refused, "Edit", {"arg:amount": "900"})
    assert "at most 300" in too_much.notices[0].lower()
    assert [field["name"] for _, field in too_much.tags if "aria-invalid" in field] == ["arg:amount"]

    await visitor.press(await visitor.press(too_much, "Undo changes"), "Approve")
    approved = await gate.get(request)
    assert (approved["status"], approved["action"]["args"]) == ("approved", REFUND)
    assert approved["comment"] == TYPED["comment"]


async def test_typing_outlasts_a_colleagues_edit_and_does_not_undo_it(open_gate):
    gate, request, visitor, page = await opened(open_gate)
    (await gate.decide(request, "edit", who="second", args={"note": "Dented"})).expect(200)

    refused = await visitor.press(page, "Edit", TYPED)
    assert (refused.status, holds_what_was_typed(refused)) == (409, True)

    taps = await asyncio.gather(*(visitor.press(refused, "Edit") for _ in range(2)))
    assert [tap.status for tap in (*taps, await visitor.press(refused, "Edit"))] == [200, 200, 200]
    edited = await gate.get(request)
    assert (edited["revision"], edited["action"]["args"]) == (3, {"amount": 120, "note": "Dented"})
    assert edited["comment"] == TYPED["comment"]


async def test_typing_outlasts_an_outage_a_colleagues_decision_and_the_sign_in(open_gate, monkeypatch):
    gate, request, visitor, page = await opened(open_gate)

    async def unavailable():
        raise DatabaseUnavailable

    with monkeypatch.context() as outage:
        outage.setattr(gate.services.epochs, "confirm", unavailable)
        failed = await visitor.press(page, "Edit", TYPED)
    assert failed.status == 503
    assert holds_what_was_typed(await visitor.press(failed, "Back to the request"))

    (await gate.decide(request, "reject", who="second")).expect(200)
    too_late = await visitor.press(page, "Edit", TYPED)
    await visitor.press(page, "Sign out")
    signed_out = await visitor.press(page, "Edit", TYPED)
    assert (too_late.status, signed_out.status) == (409, 401)
    for answer in (too_late, signed_out):
        assert "Only the grinder" in answer.text
        assert "amount: 120" in answer.text


async def test_an_approval_that_has_lapsed_is_not_announced_as_standing(gate):
    request, visitor = await gate.ask(), await Visitor.signed_in(gate)
    page = await visitor.open(request)
    await visitor.send("POST", page.path, page.button("Approve"), {}, follow=False)
    (await gate.claim(request, action_digest="0" * 64)).expect(409)

    (notice,) = (await visitor.open(request)).notices
    assert "has changed since you answered" in notice


def test_a_diff_is_numbered_from_its_hunks():
    lines = diff_lines(visible("--- a/x.sql\n+++ b/x.sql\n@@ -7,2 +9,2 @@\n keep\n--- old\n+new\n@ line 40\n+last"))
    assert [(line.kind, line.number) for line in lines if line.kind != "note"] == [
        ("same", 9),
        ("removed", 8),
        ("added", 10),
        ("added", 40),
    ]


async def test_a_second_tap_on_forget_is_answered_as_the_first(gate):
    await gate.approved(tool="read_file", args={"path": "a.txt"}, action={"workspace": "/data/shop"})
    visitor = await Visitor.signed_in(gate)
    page = await visitor.get("/inbox/learned")

    first, second = [await visitor.press(page, "Forget") for _ in range(2)]
    assert first.notices == second.notices == ["Forgotten: read_file."]
