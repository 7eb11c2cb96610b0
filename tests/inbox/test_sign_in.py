"""Who gets into the inbox, and for how long."""

import asyncio

import pytest
from pydantic import ValidationError
from yarl import URL

from sayso_bot.inbox.addresses import WANTED_COOKIE
from sayso_bot.inbox.page import SIGN_IN_COOKIE
from sayso_bot.server.settings import read_config
from sayso_gate.api.body import MAX_BODY_BYTES
from sayso_gate.features.people.sign_in import LINK_MINUTES, SIGN_IN_LIFE
from sayso_gate.rules.config import Config
from tests.support.harness import PEOPLE, REQUESTERS, key_of
from tests.support.inbox import Visitor


async def link_path(gate, name="first"):
    return (await gate.services.sign_ins.new_link(name)).removeprefix(gate.url)


async def test_a_link_survives_previews_and_signs_in_once(gate):
    path, preview = await link_path(gate), Visitor(gate)
    for method in ("HEAD", "GET", "GET"):
        page = await preview.send(method, path, None, {})
        assert (page.status, preview.cookies) == (200, {})
    assert list(page.buttons) == ["Sign in as first"]

    answers = await asyncio.gather(*(Visitor(gate).post(path) for _ in range(5)))
    assert sorted(answer.status for answer in answers) == [200, 401, 401, 401, 401]
    assert "has been used" in (await preview.get(path)).text


async def test_a_second_tap_on_sign_in_is_as_the_first_but_only_from_that_page_and_only_briefly(gate):
    path, visitor, other = await link_path(gate), Visitor(gate), Visitor(gate)
    page, others_page = await visitor.get(path), await other.get(path)

    taps = await asyncio.gather(*(visitor.press(page, "Sign in") for _ in range(2)))
    assert [tap.status for tap in (*taps, await visitor.press(page, "Sign in"))] == [200, 200, 200]
    assert (await other.press(others_page, "Sign in")).status == 401

    sign_ins, tap = gate.services.sign_ins, (URL(path).name, page.button("Sign in")["nonce"])
    await sign_ins.replace(await sign_ins.redeem(*tap))  # as a browser's first tap does
    assert await sign_ins.signed_in_as(await sign_ins.replace(await sign_ins.redeem(*tap))) == "first"

    gate.clock.advance(121)
    assert (await visitor.press(page, "Sign in")).status == 401


async def test_a_requests_address_is_remembered_through_signing_in_and_no_other_is(gate):
    request, visitor = await gate.ask(), Visitor(gate)
    assert (await visitor.open(request)).status == 401
    assert (await visitor.post(await link_path(gate))).path == f"/inbox/requests/{request['id']}"

    for planted in ("https://example.com", "/../v1/requests", ".example.com"):
        visitor.cookies[WANTED_COOKIE] = planted
        answer = await visitor.send("POST", await link_path(gate), None, {}, follow=False)
        assert answer.headers["Location"] == "/inbox"


async def test_links_and_cookies_are_not_stored_and_cannot_stand_in_for_each_other(gate):
    visitor, token = await Visitor.signed_in(gate), URL(await link_path(gate)).name
    cookie = visitor.cookies[SIGN_IN_COOKIE]
    stored = str([tuple(row) for row in await gate.services.database.fetch("SELECT * FROM sign_ins")])
    assert token not in stored
    assert cookie not in stored
    assert (await Visitor(gate).post(f"/inbox/sign-in/{cookie}")).status == 401
    assert (await Visitor(gate).get("/inbox", Cookie=f"{SIGN_IN_COOKIE}={token}")).status == 401


async def test_links_and_sign_ins_expire(gate):
    visitor, path = await Visitor.signed_in(gate), await link_path(gate)
    gate.clock.advance(LINK_MINUTES * 60 + 1)
    assert (await Visitor(gate).post(path)).status == 401
    assert (await visitor.get("/inbox")).status == 200
    gate.clock.advance(SIGN_IN_LIFE.total_seconds())
    assert "sayso link" in (await visitor.get("/inbox")).text


async def test_signing_out_and_erasing_history_end_only_their_own_sign_ins(gate):
    leaving, staying, erasing = [await Visitor.signed_in(gate, name) for name in ("first", "first", "second")]
    kept = dict(leaving.cookies)
    await leaving.post("/inbox/sign-out", (await leaving.get("/inbox")).button("Sign out"))
    leaving.cookies = kept
    await gate.services.eraser.erase_history("second")
    assert [(await visitor.get("/inbox")).status for visitor in (leaving, staying, erasing)] == [401, 200, 401]


async def test_a_reviewer_who_is_removed_and_added_again_must_sign_in_again(gate):
    visitor, path = await Visitor.signed_in(gate), await link_path(gate)
    gate.config_path.with_name("fewer.toml").write_text(REQUESTERS + "[reviewers.second]")
    for name in ("fewer.toml", gate.config_path.name):
        await gate.services.epochs.put_in_force(read_config(gate.config_path.with_name(name)))
    assert (await visitor.get("/inbox")).status == 401
    assert (await Visitor(gate).post(path)).status == 401


async def test_a_cookie_is_no_key_and_a_key_is_no_cookie(gate):
    visitor = await Visitor.signed_in(gate)
    assert (await visitor.get("/v1/requests")).status == 401
    assert (await Visitor(gate).get("/inbox", Authorization=f"Bearer {key_of('first')}")).status == 401


async def test_behind_https_the_link_the_cookie_and_the_guards_follow_public_url(open_gate):
    gate = await open_gate('public_url = "HTTPS://Sayso.Example:443/"\n' + PEOPLE)
    link = await gate.services.sign_ins.new_link("first")
    assert link.startswith("https://sayso.example/inbox/sign-in/")
    headers = {"Host": "sayso.example", "Origin": "https://sayso.example"}
    cookie = (await Visitor(gate).send("POST", URL(link).path, None, headers, follow=False)).cookies[SIGN_IN_COOKIE]
    assert [cookie[name] for name in ("secure", "httponly", "samesite", "path")] == [True, True, "Lax", "/inbox"]


@pytest.mark.parametrize("url", ["sayso.example", "https://sayso.example/gate", "https://me@sayso.example"])
def test_public_url_is_only_an_origin(url):
    with pytest.raises(ValidationError, match="public_url"):
        Config(public_url=url)


async def test_a_form_decides_nothing_from_another_site_or_sign_in_or_by_get(gate):
    request, visitor = await gate.ask(), await Visitor.signed_in(gate)
    page = await visitor.open(request)
    approve = page.button("Approve")
    anothers = (await (await Visitor.signed_in(gate)).open(request)).button("Approve")

    refused = [
        await visitor.post(page.path, anothers),
        await visitor.post(page.path, approve | {"csrf": "é"}),
        await visitor.post(page.path, approve, Origin="null"),
        await visitor.post(page.path, approve, Origin="http://127.0.0.1:1"),
        await visitor.post(page.path, approve, Host="rebound.example", Origin="http://rebound.example"),
        await visitor.get(page.path, Host="rebound.example"),
        await Visitor(gate).post(await link_path(gate), Origin="https://elsewhere.example"),
    ]
    assert [answer.status for answer in refused] == [403] * len(refused)
    await visitor.get(str(URL(page.path).with_query(approve)))
    assert (await gate.get(request))["status"] == "pending"
    assert (await visitor.get(page.path, Host="localhost:8470")).status == 200


async def test_every_answer_is_a_guarded_page(gate):
    visitor, request = await Visitor.signed_in(gate), await gate.ask()
    page = await visitor.open(request)
    answers = [
        (200, page),
        (200, await visitor.get("/")),
        (400, await visitor.get("/inbox?after=%00")),
        (400, await visitor.press(page, "Approve", {"verb": "maybe"})),
        (400, await visitor.post(page.path, b"\xff", **{"Content-Type": "application/x-www-form-urlencoded"})),
        (401, await Visitor(gate).get("/inbox")),
        (404, await visitor.get("/inbox/nothing")),
        (404, await visitor.get("/inbox/requests/%00")),
        (405, await visitor.get("/inbox/sign-out")),
        (413, await visitor.press(page, "Approve", {"comment": "x" * (MAX_BODY_BYTES + 2)})),
    ]
    for status, answer in answers:
        assert (answer.status, answer.headers["Content-Type"]) == (status, "text/html; charset=utf-8")
        assert answer.headers["Cache-Control"] == "no-store"
        assert answer.headers["Referrer-Policy"] == "strict-origin"
        assert "frame-ancestors 'none'" in answer.headers["Content-Security-Policy"]
        assert "unsafe" not in answer.headers["Content-Security-Policy"]
        assert all(attributes.get("src", "/inbox/").startswith("/inbox/") for _, attributes in answer.tags)
