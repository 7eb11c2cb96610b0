"""Searching the past in the inbox."""

from urllib.parse import urlencode

from sayso_gate.features import search as searching
from tests.support.harness import TWO_STAGES
from tests.support.inbox import Visitor


def listed(page):
    return [link["href"].rpartition("/")[2] for _, link in page.tags if link.get("class") == "row"]


def older(page):
    return next((link["href"] for _, link in page.tags if link.get("rel") == "next"), None)


async def search(visitor, **query):
    return await visitor.get(f"/inbox/history?{urlencode(query)}")


async def test_a_search_needs_every_word_in_any_case_and_takes_them_as_text(gate):
    refund = await gate.ask("refund", {"order": {"notes": ["100% ÉCLAIR"]}}, summary="It arrived broken")
    deploy = await gate.ask("deploy", {"path": 'C:\\web "blue"'}, workflow="release")
    await gate.decide(deploy, "reject", comment="Not on a Friday")
    visitor = await Visitor.signed_in(gate)
    cases = {
        "": [deploy, refund],
        "  BROKEN   éclair ": [refund],
        "broken friday": [],
        "friday first release": [deploy],
        '\\web "blue"': [deploy],
        "%": [refund],
        refund["id"]: [refund],
    } | {text: [] for text in ("d_ploy", ".*", "' OR 1=1 --", "\0", "created_at", '"><b>')}
    for text, expected in cases.items():
        page = await search(visitor, q=text)
        assert (page.status, listed(page)) == (200, [request["id"] for request in expected]), text
        assert "<b>" not in page.html
    assert listed(await search(visitor, status="Rejected")) == [deploy["id"]]
    assert listed(await search(visitor, status="rejected", q="refund")) == []


async def test_a_search_cannot_be_used_to_guess_a_secret(gate):
    request = await gate.ask("login", {"user": "robot", "password": "correct-horse-battery"})
    visitor = await Visitor.signed_in(gate)
    assert listed(await search(visitor, q="correct-horse")) == []
    page = await search(visitor, q="robot")
    assert listed(page) == [request["id"]]
    assert "correct-horse" not in page.html


async def test_history_holds_only_what_reached_the_reviewers_stage(open_gate):
    gate = await open_gate(TWO_STAGES)
    escalated = await gate.ask()
    gate.clock.advance(601)
    await gate.until(escalated, waiting_for=["first", "second"])
    fresh = await gate.ask()
    for name, expected in {"first": [fresh, escalated], "second": [escalated], "outsider": []}.items():
        assert listed(await search(await Visitor.signed_in(gate, name))) == [request["id"] for request in expected]
    assert (await search(Visitor(gate))).status == 401


async def test_pages_give_each_match_once_and_keep_the_search(gate):
    await gate.ask("other")
    ids = [(await gate.ask("a&b", {"number": number}))["id"] for number in range(26)]
    visitor = await Visitor.signed_in(gate)
    first = await search(visitor, q="a&b")
    second = await visitor.get(older(first))
    assert (listed(first), listed(second), older(second)) == (ids[:0:-1], ids[:1], None)


async def test_a_search_stops_at_its_bound_and_offers_to_go_on(gate, monkeypatch):
    monkeypatch.setattr(searching, "STRETCH_ROWS", 2)
    monkeypatch.setattr(searching, "STRETCHES", 2)
    needle = await gate.ask("needle")
    for number in range(4):
        await gate.ask("hay", {"number": number})
    visitor = await Visitor.signed_in(gate)
    first = await search(visitor, q="needle")
    assert "No match so far" in first.text
    assert "Search older" in first.text
    second = await visitor.get(older(first))
    assert (listed(second), older(second)) == ([needle["id"]], None)


async def test_a_bad_search_is_refused_with_its_cause(gate):
    visitor = await Visitor.signed_in(gate)
    for name, value, cause in [("q", "x" * 201, "at most 200"), ("status", "odd", "one of"), ("after", "\0", "place")]:
        page = await search(visitor, **{name: value})
        assert page.status == 422
        assert cause in page.text
