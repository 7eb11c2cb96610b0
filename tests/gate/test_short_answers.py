"""`Prefer: return=minimal` leaves fields out, and changes none."""

from functools import partial

from tests.support.harness import PEOPLE

CONFIG = f"""{PEOPLE}
[tools.refund]
editable = {{ amount = "new <= old" }}
[tools.sign_in]
secret_args = ["password"]
"""
ALWAYS = {"id", "status", "revision", "digest", "action_digest", "expires_at"}


async def test_short_answers_agree_with_whole_ones_and_give_away_no_more(open_gate):
    gate = await open_gate(CONFIG)
    call_for_all = gate.call
    gate.call = partial(call_for_all, headers={"Prefer": "return=minimal"})

    async def check(short, who, *besides):
        whole = await call_for_all(who, "GET", f"/v1/requests/{short['id']}")
        assert "Preference-Applied" not in whole.headers
        assert short == {name: whole.json[name] for name in (*ALWAYS, *besides)}
        return short | {"requester": "agent"}

    request = await check(await gate.ask("refund", {"amount": 9}), "agent")
    decided = await gate.decide(request, "edit", args={"amount": 5}, comment="less")
    assert decided.headers["Preference-Applied"] == "return=minimal"
    await check(decided.json, "first", "comment")
    edited = await check(await gate.get(request), "agent", "comment", "action")
    assert edited["action"]["args"] == {"amount": 5}
    (await gate.decide(edited, comment="fine")).expect(200)
    claimed = (await gate.claim(edited)).expect(200)
    assert claimed.keys() == {"request", "receipt", "credentials"}
    await check(claimed["request"], "agent", "decided_by", "comment", "action")
    assert (await gate.post(edited, "outcome", {"ok": True})).expect(200)["status"] == "succeeded"

    for args, is_hidden in (({"password": "hunter2"}, True), ({"note": "word " * 500}, False)):
        request = await check(await gate.ask("sign_in", args), "agent")
        seen = await check((await gate.decide(request)).expect(200), "first", "decided_by")
        assert seen["action_digest"] == (None if is_hidden else request["action_digest"])
