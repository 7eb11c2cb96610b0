"""A batch's row and page, and a question's form."""

import re

from sayso_bot.inbox.pages import pending
from tests.support.harness import PEOPLE
from tests.support.inbox import Visitor, question, refunds

CONFIG = f"""{PEOPLE}
[tools.refund]
editable = {{ amount = "new > 0 && new <= old" }}

[routes.large]
stages = [{{ reviewers = ["second"] }}]

[[rules]]
name = "large"
when = 'tool == "refund" && args.amount > 1000'
then = "ask"
route = "large"
"""


def listed(page):
    return re.findall(r'<li id="request-(\w+)"', page.html)


async def statuses(gate, batch):
    return [(await gate.get(item))["status"] for item in batch["items"]]


async def test_a_batch_is_one_row_on_one_page_of_the_queue(gate, monkeypatch):
    monkeypatch.setattr(pending, "PAGE_SIZE", 2)
    batch = await refunds(gate, range(1, 8), summary="The outage")
    later, last = await gate.ask("deploy"), await gate.ask("migrate")
    visitor = await Visitor.signed_in(gate)
    await gate.decide(batch["items"][0], "reject")

    first = await visitor.get("/inbox")
    assert listed(first) == [batch["id"], later["id"]]
    assert "Batch 6 \N{MULTIPLICATION SIGN} refund" in first.text
    assert "The outage" in first.text
    onward = next(attributes["href"] for _, attributes in first.tags if attributes.get("rel") == "next")
    assert listed(await visitor.get(onward)) == [last["id"]]
    assert batch["id"] in listed(await visitor.get(f"/inbox/live?tool=deploy&shown={batch['id']}"))
    assert (await visitor.press(await visitor.open(later), "Reject")).path == f"/inbox/batches/{batch['id']}"


async def test_only_what_was_shown_and_switched_on_is_decided(open_gate):
    gate = await open_gate(CONFIG)
    batch = await refunds(gate, (10, 20, 300, 5000))
    small, spared, edited, elsewhere = (f"item:{item['id']}" for item in batch["items"])
    visitor = await Visitor.signed_in(gate)
    page = await visitor.get(f"/inbox/batches/{batch['id']}")
    assert "Total: 330" in page.text
    assert "Largest: 300" in page.text
    assert "A3" not in page.text
    form = page.button("Approve")

    forgeries = [({"csrf": "x"}, 403), ({"digest": "x"}, 409), ({"verb": "allow_always"}, 400)]
    for change, status in [*forgeries, ({elsewhere: batch["items"][3]["digest"]}, 409)]:
        assert (await visitor.post(page.path, form | change)).status == status
    none_on = {name: value for name, value in form.items() if not name.startswith("item:")}
    assert "no item is switched on" in (await visitor.post(page.path, none_on)).notices[0]
    (await gate.decide(batch["items"][2], "edit", who="second", args={"amount": 250})).expect(200)
    del form[spared]
    stale = await visitor.post(page.path, form | {"comment": "Checked"})
    assert stale.status == 409
    assert await statuses(gate, batch) == ["pending"] * 4
    assert [name in stale.button("Approve") for name in (small, spared, edited)] == [True, False, False]

    after = await visitor.press(stale, "Approve")
    assert "Of those switched on: 1 approved." in after.notices
    assert (await gate.get(batch["items"][0]))["comment"] == "Checked"
    done = await visitor.press(after, "Reject")
    assert await statuses(gate, batch) == ["approved", "rejected", "rejected", "pending"]
    assert done.button("Approve") is None

    assert (await visitor.get(done.attribute("data-live"))).status == 204
    (await gate.claim(await gate.get(batch["items"][0]))).expect(200)
    assert "2 rejected, 1 started" in (await visitor.get(done.attribute("data-live"))).text
    hidden = await refunds(gate, (2000,))
    assert (await visitor.get(f"/inbox/batches/{hidden['id']}")).status == 404


async def test_a_question_is_answered_or_declined_and_never_approved(gate):
    asked = await question(gate, "<b>Which</b> colours?", options=["Red", "Approve"], multiple=True, free_text=True)
    visitor = await Visitor.signed_in(gate)
    assert "Question <b>Which</b> colours?" in (await visitor.get("/inbox")).text
    page = await visitor.open(asked)
    assert set(page.buttons) == {"Sign out", "Send answer", "Decline"}
    assert "Never type a password" in page.text

    approval = {"verb": "approve", "digest": (await gate.get(asked))["digest"]}
    assert (await visitor.post(page.path, page.button("Send") | approval)).status == 409
    assert (await visitor.press(page, "Send")).status == 422
    refused = await visitor.press(page, "Send", {"choice:1": "Red", "choice:2": "Green", "comment": "Matt"})
    assert "not an option" in refused.notices[0]
    await visitor.press(refused, "Send")
    answered = (await gate.call("agent", "GET", f"/v1/questions/{asked['id']}")).expect(200)
    assert (answered["answer"], answered["decided_by"]) == ({"choices": ["Red"], "text": "Matt"}, ["first"])
    late = await visitor.press(page, "Decline")
    assert (late.status, set(late.buttons)) == (409, {"Sign out"})
    assert "Chosen Red" in late.text

    await visitor.press(await visitor.open(await question(gate)), "Decline", {"comment": "Unsent"})
    history = (await visitor.get("/inbox/history")).text
    assert "Answered by first: Red; Matt" in history
    assert "Declined by first" in history
    assert "Unsent" not in history
