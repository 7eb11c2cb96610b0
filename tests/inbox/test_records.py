"""That the pages about the past say who did what, and on whose record."""

from sayso_gate.features.audit.export import Filter, export
from sayso_gate.features.learning import listing
from sayso_gate.model.learning import EVERYONE
from tests.inbox.test_history import listed, older, search
from tests.inbox.test_learned import LEARNED, passes, read, teach
from tests.support.harness import TWO_STAGES
from tests.support.inbox import Visitor


def words(page):
    return " ".join(page.text.split())


async def patterns(gate, query=""):
    return (await gate.call("first", "GET", f"/v1/learning/patterns?{query}")).expect(200)


async def test_what_passed_unasked_is_listed_by_record_and_by_pattern(gate):
    await teach(gate)
    learned = await read(gate)
    place = {"action": {"workspace": "/data/y"}}
    asked, waiting = [await gate.ask("execute", {"command": line}, **place) for line in ("ls", "mkdir a")]
    (await gate.decide(asked, "trust_project")).expect(200)
    await gate.until(waiting, status="approved")
    (await gate.call("agent", "POST", f"/v1/requests/{waiting['id']}/withdraw")).expect(200)

    visitor = await Visitor.signed_in(gate)
    page = await visitor.get(f"{LEARNED}/unasked")
    assert listed(page) == [waiting["id"], learned["id"]]
    assert "read_file, on first's record" in words(page)
    assert "mkdir, on first's trust in the project" in words(page)
    for name, expected in {"read_file": learned, "everyday": waiting}.items():
        links = [link.get("href", "") for _, link in (await visitor.get(f"{LEARNED}?q={name}&state=")).tags]
        [link] = [link for link in links if "pattern=" in link]
        assert listed(await visitor.get(link)) == [expected["id"]]
    assert (await gate.call("second", "GET", "/v1/learning/unasked")).expect(200)["items"] == []

    rows = [row async for row in export(gate.services.database, Filter(person="First"))]
    passed = [(row["request_id"], row["kind"]) for row in rows if "grounds" in row]
    assert passed == [(learned["id"], "created"), (waiting["id"], "approved"), (waiting["id"], "withdrawn")]


async def test_each_grant_says_what_it_covers_and_is_revoked_alone(gate):
    for run in ("a", "b", "c"):
        (
            await gate.decide(
                await gate.ask("execute", {"command": "pytest"}, action={"workspace": "/data/x"}, workflow=run),
                "allow_run",
            )
        ).expect(200)
    [pattern] = (await patterns(gate))["items"]
    choice = {"pattern": pattern["id"], "grant": pattern["grants"][1]["id"]}
    for status in (200, 404):
        (await gate.call("first", "POST", "/v1/learning/revoke", choice)).expect(status)
    assert [grant["workflow"] for grant in (await patterns(gate))["items"][0]["grants"]] == ["a", "c"]

    for service in ("web", "db"):
        for verb in [*["approve"] * 5, "allow_always"]:
            (await gate.decide(await gate.ask("restart", {"service": service}), verb)).expect(200)
    visitor = await Visitor.signed_in(gate)
    page = await visitor.get(f"{LEARNED}?q=restart+db")
    assert 'service: "db"' in words(page)
    await visitor.post(f"{LEARNED}/revoke", page.buttons["Revoke"])
    [left] = (await patterns(gate, "q=restart&state=granted"))["items"]
    assert left["grants"][0]["covers"] == 'restart with exactly these arguments (service: "web")'


async def test_patterns_that_pass_come_first_and_pages_give_each_once(gate, monkeypatch):
    for number in range(4):
        await gate.decide(await gate.ask(f"tool{number}"))
    await teach(gate)
    assert await passes(gate)
    assert [one["name"] for one in (await patterns(gate, "limit=1"))["items"]] == ["read_file"]
    monkeypatch.setattr(listing, "WINDOW", 3)
    pages = [await patterns(gate, "limit=2")]
    while pages[-1]["next"]:
        pages.append(await patterns(gate, f"limit=2&after={pages[-1]['next']}"))
    assert sorted(one["name"].split()[0] for page in pages for one in page["items"]) == [
        "read_file",
        *(f"tool{n}" for n in range(4)),
    ]


async def test_exact_matches_come_first_and_a_new_request_shifts_no_page(gate):
    exact = await gate.ask("refund", {"order": "A-1"})
    word = await gate.ask("refund", {"note": "See A-1."})
    parts = [(await gate.ask("refund", {"order": f"A-1{number}"}))["id"] for number in range(24)]
    visitor = await Visitor.signed_in(gate)
    first = await search(visitor, q="a-1")
    assert listed(first) == [exact["id"], word["id"], *parts[:0:-1]]
    await gate.ask("refund", {"order": "A-100"})
    assert listed(await visitor.get(older(first))) == parts[:1]


async def test_a_row_says_who_did_what_and_when(gate):
    failed, withdrawn = await gate.ask("deploy"), await gate.ask("wipe")
    gate.clock.advance(120)
    for request in (failed, withdrawn):
        (await gate.decide(request)).expect(200)
    (await gate.claim(failed)).expect(200)
    (
        await gate.call("agent", "POST", f"/v1/requests/{failed['id']}/outcome", {"ok": False, "note": "Disk full"})
    ).expect(200)
    (await gate.call("agent", "POST", f"/v1/requests/{withdrawn['id']}/withdraw")).expect(200)
    visitor = await Visitor.signed_in(gate)
    page = await search(visitor, status="approved")
    assert listed(page) == [failed["id"]]
    assert "Approved by first" in words(page)
    assert "Failed: Disk full" in words(page)
    asked, decided, ended = [time["datetime"][:16] for tag, time in page.tags if tag == "time"]
    assert asked < decided <= ended
    assert "Withdrawn by agent" in words(await search(visitor, status="withdrawn"))


async def test_an_erased_request_keeps_a_page_for_every_stage_that_saw_it(open_gate):
    gate = await open_gate(TWO_STAGES)
    request = await gate.ask(workflow="run")
    gate.clock.advance(601)
    await gate.until(request, waiting_for=["first", "second"])
    (await gate.decide(request, "reject", who="second")).expect(200)
    await gate.services.eraser.erase_history(EVERYONE, by_operator=True)
    visitor = await Visitor.signed_in(gate, "second")
    assert "Its details have been erased" in (await search(visitor)).text
    page = await visitor.get(f"/inbox/requests/{request['id']}")
    assert (page.status, "erased" in page.text) == (200, True)
