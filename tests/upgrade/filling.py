"""Uses a gate as people would, until it holds one of everything that an upgrade could lose."""

import asyncio
from types import SimpleNamespace

from yarl import URL

from tests.support.inbox import Visitor
from tests.upgrade.site import PATIENCE_SECONDS

APPROVALS_TO_LEARN = 3


async def fill(site, code, gate):
    """Returns what a test needs to find each thing again."""
    made = SimpleNamespace()
    await _chats(site, gate, made)
    await _learning(gate)
    await _erasure(gate, made)
    visitor = Visitor(gate)
    await visitor.post(URL((await site.sayso(code, "link", "first")).strip()).path)
    assert (await visitor.get("/inbox")).button("Sign out")
    made.cookies = visitor.cookies
    await _requests(gate, made)
    made.called_back = await gate.approved(callback={"url": site.receiver.url}, metadata={"order": "1042"})
    made.refused_callback, _ = await asyncio.wait_for(site.receiver.refused.get(), PATIENCE_SECONDS)
    return made


async def ask_with_key(gate, service="keyed"):
    body = {"action": {"tool": "deploy", "args": {"service": service}}}
    return await gate.call("agent", "POST", "/v1/requests", body, headers={"Idempotency-Key": "release-7"})


def refund(order):
    return {"tool": "refund", "args": {"order": order, "amount": 30}, "summary": f"Parcel {order} arrived broken"}


async def _requests(gate, made):
    made.open = await gate.ask(**refund("A-1"), attachments={"note.txt": "Café ☕"}, metadata={"ticket": 7})
    made.open_for_inbox = await gate.ask(**refund("A-2"))
    made.approved = await gate.approved(**refund("A-3"))
    made.spent_after_backup = await gate.approved(**refund("A-4"))
    made.rejected = await gate.ask(**refund("A-5"), workflow="returns")
    (await gate.decide(made.rejected, "reject", comment="not today")).expect(200)
    made.edited = await gate.ask(**refund("A-6"))
    (await gate.decide(made.edited, "edit", args={"amount": 20})).expect(200)
    made.spent = await gate.approved(**refund("A-7"))
    (await gate.claim(made.spent)).expect(200)
    (await gate.post(made.spent, "outcome", {"ok": True})).expect(200)
    made.keyed = (await ask_with_key(gate)).expect(201)
    made.rejoinable = await gate.ask(**refund("A-8"), workflow="returns", rejoin=True)


async def _learning(gate):
    for tool, times in (("learned", APPROVALS_TO_LEARN), ("kept_asking", APPROVALS_TO_LEARN), ("half_learned", 2)):
        for _ in range(times):
            await gate.approved(tool=tool)
    assert (await gate.ask("learned"))["decided_by"] == ["learned"]
    patterns = (await gate.call("first", "GET", "/v1/learning/patterns")).expect(200)["items"]
    [pattern] = [pattern["id"] for pattern in patterns if "kept_asking" in pattern["name"]]
    (await gate.call("first", "POST", "/v1/learning/keep-asking", {"pattern": pattern})).expect(200)
    (await gate.decide(await gate.ask("granted", workflow="nightly"), "allow_run")).expect(200)
    assert (await gate.ask("granted", workflow="nightly"))["status"] == "approved"


async def _erasure(gate, made):
    made.erased = await gate.ask(args={"service": "erased"})
    (await gate.decide(made.erased, "reject", who="leaver", comment="words to forget")).expect(200)
    assert (await gate.call("leaver", "POST", "/v1/learning/erase", {"confirm": True})).expect(200)["decisions"] == 1


async def _chats(site, gate, made):
    made.carded = {chat.name: await gate.ask(who="chatty", args={"in": chat.name}) for chat in site.chats}
    made.buttons = {}
    for chat in site.chats:
        cards = {name: await chat.card(request["id"]) for name, request in made.carded.items()}
        made.buttons[chat.name] = cards[chat.name], cards[chat.name].button("Approve")
    absent = site.slack.users[1]
    await site.slack.slash_command(absent, absent, "away 3d")
    assert "You are away" in (await site.slack.until(lambda: site.slack.told(absent)))[0]
