"""Seeing and steering what was learned, in the inbox."""

from sayso_gate.api import learning
from sayso_gate.model.learning import EVERYONE
from tests.support.inbox import Visitor

LEARNED = "/inbox/learned"


async def read(gate, **fields):
    return await gate.ask("read_file", {"path": "a.txt"}, action={"workspace": "/data/x"}, **fields)


async def teach(gate, times=3):
    for _ in range(times):
        (await gate.decide(await read(gate))).expect(200)


async def passes(gate, **fields):
    return (await read(gate, **fields))["decided_by"] == ["learned"]


async def press(visitor, label, **typed):
    """Send the form that holds this button to where it points."""
    page = await visitor.get(LEARNED)
    action = page.html.partition(f">{label}</button>")[0].rpartition('action="')[2].partition('"')[0]
    return await visitor.post(action, page.buttons[label] | typed)


async def test_a_pattern_shows_its_progress_to_its_reviewer_alone(gate):
    await teach(gate, times=2)
    page = await (await Visitor.signed_in(gate)).get(LEARNED)
    assert "1 to go" in page.text
    assert [(bar["value"], bar["max"]) for tag, bar in page.tags if tag == "progress"] == [("2", "3")]

    colleague = await Visitor.signed_in(gate, "second")
    theirs = await colleague.get(LEARNED)
    assert "Nothing has been learned" in theirs.text
    assert "No decisions" in (await colleague.get(f"{LEARNED}/decisions")).text
    form = page.buttons["Forget"] | {"csrf": theirs.buttons["Turn off"]["csrf"]}
    assert (await colleague.post(f"{LEARNED}/forget", form)).status == 404


async def test_each_wish_to_be_asked_holds_until_it_is_undone(gate):
    await teach(gate)
    visitor = await Visitor.signed_in(gate)
    wishes = [("Keep asking", {}, "Let it learn"), ("Turn off", {}, "Turn on")]
    for wish, typed, undo in [*wishes, ("Always ask", {"tool": " read_file "}, "Remove")]:
        await press(visitor, wish, **typed)
        assert not await passes(gate), wish
        await press(visitor, undo)
        assert await passes(gate), undo
    assert (await press(visitor, "Forget")).notices == ["Forgotten: read_file."]
    assert not await passes(gate)


async def test_a_revoked_grant_asks_again(gate):
    await gate.decide(await read(gate, workflow="run"), "allow_run")
    assert await passes(gate, workflow="run")
    visitor = await Visitor.signed_in(gate)
    assert "Allowed in run until" in (await visitor.get(LEARNED)).text
    assert "Allowed for a run" in (await visitor.get(f"{LEARNED}/decisions")).text
    await press(visitor, "Revoke")
    assert not await passes(gate, workflow="run")


async def test_the_operators_switches_show_and_offer_no_way_back(gate):
    for tool in (None, "write_file"):
        await gate.services.controls.set_automatic(EVERYONE, on=False, tool=tool, by_operator=True)
    page = await (await Visitor.signed_in(gate)).get(LEARNED)
    assert "off for everyone" in page.text
    assert "Set by the operator" in page.text
    assert list(page.buttons) == ["Sign out", "Always ask"]


async def test_erasure_needs_a_confirmation_and_goes_on_in_steps(gate, monkeypatch):
    monkeypatch.setattr(learning, "ERASING_SECONDS", 0)
    await teach(gate)
    await gate.decide(await gate.ask(), "reject", comment="Not on a Friday")
    visitor = await Visitor.signed_in(gate)
    page = await visitor.get(f"{LEARNED}/erase")
    assert (await visitor.post(page.path, {"csrf": page.button("Erase")["csrf"]})).status == 422
    assert "Not on a Friday" in (await visitor.get(f"{LEARNED}/decisions")).text

    page = await visitor.press(page, "Erase my history")
    assert "There is more to erase" in page.text
    while page.button("Go on"):
        page = await visitor.press(page, "Go on")
    assert "Your history is erased" in page.text
    assert page.notices == ["Open requests may still hold your comments. Erase again once they have finished."]
    visitor = await Visitor.signed_in(gate)
    assert "No decisions" in (await visitor.get(f"{LEARNED}/decisions")).text
    assert "Friday" not in (await visitor.get("/inbox/history")).text
    assert not await passes(gate)


async def test_bad_fields_and_forms_without_their_token_change_nothing(gate):
    await teach(gate)
    visitor = await Visitor.signed_in(gate)
    for tool in ("", "  ", "a\0b", "x" * 1000):
        assert (await press(visitor, "Always ask", tool=tool)).status == 422
    for path in ("?after=zz", "/decisions?after=-1", "/decisions?limit=100000"):
        assert (await visitor.get(LEARNED + path)).status == 422
    pattern = (await visitor.get(LEARNED)).buttons["Forget"]["pattern"]
    for control in ("forget", "revoke", "keep-asking", "undo-keep-asking", "automatic", "erase"):
        form = {"pattern": pattern, "on": "false", "confirm": "true"}
        assert (await visitor.post(f"{LEARNED}/{control}", form)).status == 403
    assert await passes(gate)


async def test_a_pattern_that_only_a_grant_unlocks_says_so_and_shows_no_progress(gate):
    await gate.approved()
    page = await (await Visitor.signed_in(gate)).get(LEARNED)
    assert "it needs a grant" in page.text
    assert "to go" not in page.text
    assert "progress" not in [tag for tag, _ in page.tags]


async def test_a_request_page_gives_the_standing_grants_that_it_offers(gate):
    visitor = await Visitor.signed_in(gate)
    for label, line, covered in (("Trust this project", "ls", "mkdir a"), ("Always allow", "go test", "go test ./a")):
        request = await gate.ask("execute", {"command": line}, action={"workspace": "/data/x"})
        await visitor.press(await visitor.get(f"/inbox/requests/{request['id']}"), label)
        assert (await gate.get(request))["decided_by"] == ["first"]
        later = await gate.ask("execute", {"command": covered}, action={"workspace": "/data/x"})
        assert later["decided_by"] == ["learned"], label
