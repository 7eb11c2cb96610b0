"""Rotating `secret_keys` loses nothing."""

from itertools import pairwise

from sayso import verify_receipt
from sayso_bot.demo.standins.slack import StandInSlack
from tests.support.chats import ChatSeat, requester_tables, reviewer_tables, stage
from tests.support.harness import SECRET_KEY as OLD
from tests.support.harness import running_gate

NEW = "7b" * 32
KEYED = {"body": {"action": {"tool": "restart", "args": {}}}, "headers": {"Idempotency-Key": "once"}}


async def test_all_that_was_made_under_the_old_key_goes_on_working(database_url, sayso_home, sayso):
    async with StandInSlack("socket") as chat:
        config = requester_tables(agent=[stage("first")]) + reviewer_tables(chat) + '[tools.look]\neffect = "read"\n'

        def gate_with(*keys):
            return running_gate(database_url, sayso_home, config, chats=[chat], secret_keys=keys)

        async with gate_with(OLD) as gate:
            waiting = await gate.ask()
            card = await chat.card(waiting["id"])
            ran = await gate.approved()
            receipt = (await gate.claim(ran)).expect(200)["receipt"]
            keyed = (await gate.call("agent", "POST", "/v1/requests", **KEYED)).expect(201)
            (await gate.decide(await gate.ask("look", workflow="w"), "allow_run")).expect(200)
            cookie = await gate.services.sign_ins.redeem(
                (await gate.services.sign_ins.new_link("first")).rpartition("/")[2]
            )

        async with gate_with(NEW, OLD) as gate:
            assert "Approved" in await ChatSeat(chat).press(card, "first", card.button("Approve"))
            assert (await gate.get(waiting))["action"]["args"] == {"service": "web"}
            (await gate.claim(waiting)).expect(200)
            jwks = (await gate.call(None, "GET", "/.well-known/jwks.json")).expect(200)
            assert verify_receipt(receipt, jwks, action=ran["action"])["sub"] == ran["id"]

        async with gate_with(NEW) as gate:
            assert (await gate.call("agent", "POST", "/v1/requests", **KEYED)).expect(200)["id"] == keyed["id"]
            assert (await gate.ask("look", workflow="w"))["decided_by"] == ["learned"]
            assert await gate.services.sign_ins.signed_in_as(cookie) == "first"
            (await gate.decide(keyed)).expect(200)  # it has been open since the old key
            assert (await gate.claim(keyed)).expect(200)["request"]["action"] == keyed["action"]
    assert (await sayso(gate.config_path, "audit", "verify")).exit_code == 0


async def test_replicas_one_step_apart_serve_each_others_requests(database_url, sayso_home, sayso):
    for before, after in pairwise([[OLD], [OLD, NEW], [NEW, OLD], [NEW]]):
        async with (
            running_gate(database_url, sayso_home, secret_keys=before) as behind,
            running_gate(database_url, sayso_home, secret_keys=after) as ahead,
        ):
            for one, other in ((behind, ahead), (ahead, behind)):
                request = await one.ask()
                (await other.decide(request)).expect(200)
                (await one.claim(request)).expect(200)
    verified = await sayso(ahead.config_path, "audit", "verify")
    assert (verified.exit_code, " 0 not sealed" in verified.stdout) == (0, True)
