"""The pending list, a request's page and a workflow's steps. The rules of deciding are in the channel contract."""

import re
from datetime import timedelta

from sayso_bot.inbox.answers import REASONS
from sayso_bot.inbox.pages import pending
from sayso_bot.inbox.pages import request as request_pages
from sayso_bot.inbox.rendering import span
from tests.support.chats import requester_tables, stage
from tests.support.harness import PEOPLE, REVIEWERS, TWO_STAGES
from tests.support.inbox import Visitor

REFUNDS = PEOPLE + '[tools.refund]\neditable = { amount = "new <= old", note = "true" }\n'
MARKUP = '</textarea><marquee title="x">{{ 7 * 7 }}&amp;'


def listed(page):
    return re.findall(r'class="row" href="/inbox/requests/(\w+)', page.html)


async def test_the_list_follows_changes_on_another_replica(gate, open_gate):
    replica, visitor = await open_gate(), await Visitor.signed_in(gate)
    page = await visitor.get("/inbox")
    assert "All clear" in page.text

    request = await replica.ask()
    page = await visitor.get(page.attribute("data-live"))
    assert listed(page) == [request["id"]]
    await replica.decide(request)
    page = await visitor.get(page.attribute("data-live"))
    assert (page.status, listed(page)) == (200, [])

    if (quiet := await visitor.get(page.attribute("data-live"))).status == 200:  # the minute turned
        quiet = await visitor.get(quiet.attribute("data-live"))
    assert quiet.status == 204


async def test_a_long_list_and_a_long_workflow_come_in_pages(gate, monkeypatch):
    monkeypatch.setattr(pending, "PAGE_SIZE", 3)
    monkeypatch.setattr(request_pages, "WORKFLOW_REACH", 1)
    ids = sorted([(await gate.ask(workflow="nightly"))["id"] for _ in range(5)])
    visitor = await Visitor.signed_in(gate)

    first = await visitor.get("/inbox")
    second = await visitor.get(re.search(r'href="(/inbox\?after=[\w-]+)"', first.html)[1])
    assert listed(first) + listed(second) == ids

    await gate.ask(workflow="nightly", who="other")
    middle, end = [await visitor.get(f"/inbox/requests/{ids[at]}/workflow") for at in (2, 4)]
    assert (listed(middle), "Later steps" in middle.text) == (ids[1:4], True)
    assert (listed(end), "Later steps" in end.text) == (ids[3:], False)


async def test_a_reviewer_sees_only_what_they_may_review(open_gate):
    rule = "[[rules]]\nname = 'own'\nwhen = 'tool == \"hidden\"'\nthen = 'ask'\nroute = 'other'\n"
    gate = await open_gate(requester_tables(agent=[stage("first")], other=[stage("second")]) + REVIEWERS + rule)
    mine, theirs = await gate.ask(workflow="nightly"), await gate.ask("hidden", workflow="nightly")
    visitor = await Visitor.signed_in(gate)

    assert listed(await visitor.get("/inbox")) == [mine["id"]]
    assert listed(await visitor.get(f"/inbox/requests/{mine['id']}/workflow")) == [mine["id"]]
    for suffix in ("", "/live", "/workflow"):
        assert (await visitor.get(f"/inbox/requests/{theirs['id']}{suffix}")).status == 404
    answer = await visitor.post(f"/inbox/requests/{theirs['id']}", (await visitor.open(mine)).button("Approve"))
    assert (answer.status, "hidden" in answer.text) == (403, False)


async def test_a_later_stage_sees_a_request_only_once_it_has_escalated(open_gate):
    gate = await open_gate(TWO_STAGES)
    early, second = await gate.ask(workflow="nightly"), await Visitor.signed_in(gate, "second")
    path = f"/inbox/requests/{early['id']}"
    for suffix in ("", "/live", "/workflow"):
        assert (await second.get(path + suffix)).status == 404

    gate.clock.advance(601)
    await gate.until(early, waiting_for=["first", "second"])
    await gate.ask(workflow="nightly")
    assert listed(await second.get(f"{path}/workflow")) == listed(await second.get("/inbox")) == [early["id"]]


async def test_a_pending_row_gives_the_summary_and_the_nearest_time_left(gate):
    await gate.ask(summary="Tidy the logs")
    assert "Tidy the logs" in (await (await Visitor.signed_in(gate)).get("/inbox")).text
    assert span(timedelta(hours=8, seconds=-1)) == "8 h"


async def test_request_text_is_whole_inert_visible_and_masked(open_gate):
    gate, token = await open_gate(REFUNDS), "abc123def456ghi789"
    long = "harmless " * 5000 + "; rm -r /data"
    args = {"note": MARKUP, MARKUP: "a\u202eb", "command": f'curl -H "Authorization: Bearer {token}"', "long": long}
    request = await gate.ask("refund", args, action={"target": MARKUP}, summary=MARKUP, workflow=MARKUP)
    visitor = await Visitor.signed_in(gate)
    page = await visitor.open(request)

    assert long in page.text
    assert "a⟨U+202E⟩b" in page.text
    assert page.button("Edit")["arg:note"] == MARKUP
    others = [await visitor.get("/inbox"), await visitor.get(f"{page.path}/workflow")]
    await visitor.press(page, "Reject", {"comment": MARKUP})
    for shown in (page, *others, await visitor.open(request)):
        assert MARKUP in shown.text
        assert "<marquee" not in shown.html
        assert token not in shown.html


async def test_an_edit_changes_only_what_was_typed_and_a_refusal_keeps_the_typing(open_gate):
    gate, note = await open_gate(REFUNDS), "\none\r\ntwo\rthree\n"
    request, visitor = await gate.ask("refund", {"amount": 100, "note": note}), await Visitor.signed_in(gate)

    refused = await visitor.press(await visitor.open(request), "Edit", {"arg:amount": "sixty"})
    assert (refused.status, refused.notices) == (
        422,
        ["amount must be a number, such as 49.99, with no unit and no commas."],
    )
    assert refused.button("Edit")["arg:amount"] == "sixty"

    edited = await visitor.press(refused, "Edit", {"arg:amount": " 60 "})
    assert (await gate.get(request))["action"]["args"] == {"amount": 60, "note": note}
    assert "still needs approval" in edited.notices[0]
    assert (await visitor.open(request)).notices == []

    await visitor.press(edited, "Edit", {"arg:note": "one\r\nfour"})
    assert (await gate.get(request))["action"]["args"]["note"] == "one\r\nfour"  # that line's own ending


async def test_a_grant_is_offered_to_the_first_stage_and_confirmed_only_if_given(open_gate):
    gate = await open_gate(TWO_STAGES)
    first, second = [await Visitor.signed_in(gate, name) for name in ("first", "second")]

    def read():
        return gate.ask("read_file", {"path": "a.txt"}, action={"workspace": "/data/x"}, workflow="nightly")

    late, request = await read(), await read()
    gate.clock.advance(601)
    await gate.until(request, waiting_for=["first", "second"])
    assert list((await second.open(request)).buttons) == ["Sign out", "Approve", "Reject", "Replan", *REASONS]

    page = await first.open(late)
    await gate.decide(late)
    assert "now pass" not in (await first.press(page, "Allow for this run")).notices[0]
    assert "now pass" in (await first.press(await first.open(request), "Allow for this run")).notices[0]
    assert (await read())["decided_by"] == ["learned"]


async def test_the_timeline_runs_from_the_question_to_the_outcome(gate):
    request, visitor = await gate.ask(), await Visitor.signed_in(gate)
    await visitor.press(await visitor.open(request), "Approve", {"comment": "Go ahead"})
    (await gate.claim(request)).expect(200)

    timeline = (await visitor.open(request)).text.partition("Timeline")[2]
    assert re.search("Asked by agent.*Approved by first.*Go ahead.*via inbox.*Started", timeline, re.DOTALL)
