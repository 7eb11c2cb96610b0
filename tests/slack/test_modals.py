"""The Edit and Replan forms."""

import asyncio

from tests.slack.people import DIRECT, FIRST, answer_to, asked

TOOL = '[tools.deploy.editable]\ncount = "new <= old"\nrun = "true"\nnote = "true"\nscript = "true"\n'
ARGS = {"service": "web", "count": 5, "run": "x TOKEN=abc123", "note": "a\tb", "script": "one\ntwo"}


async def test_the_edit_form_holds_only_editable_values_and_writes_no_mask_or_escape_back(joined):
    gate, slack = await joined(config=DIRECT + TOOL)
    request, card = await asked(gate, slack, args=ARGS)
    await slack.tap(card, FIRST, card.button("Edit"))
    modal = await slack.modal(FIRST)

    filled = {field["block_id"]: field.get("initial_value") for field in modal.surface.inputs}
    assert filled == {"count": "5", "run": None, "note": "a\tb", "script": "one\ntwo"}
    assert "At most " in modal.surface.text
    assert await slack.submit(modal, "5", "", "", "one\ntwo") == ["The edit changes nothing."]
    assert "mask" in (await slack.submit(modal, "5", "y TOKEN=⟦masked⟧", "", "one\ntwo"))[0]
    assert await slack.submit(modal, " 3 ", "", "", "one\ntwo") == []
    assert (await gate.get(request))["action"]["args"] == ARGS | {"count": 3}


async def test_a_form_neither_opens_nor_decides_after_the_deadline(joined):
    gate, slack = await joined(config=DIRECT)
    _, card = await asked(gate, slack, expires_in=60)
    await slack.tap(card, FIRST, card.button("Replan"))
    modal = await slack.modal(FIRST)
    assert await slack.submit(modal, " ") == ["Write a few words first."]

    gate.clock.advance(60)
    assert "Expired" in await answer_to(slack, card, FIRST, "Replan")
    assert "Expired" in (await slack.submit(modal, "smaller"))[0]


async def test_words_typed_while_a_colleague_edits_are_in_the_new_cards_form(joined):
    gate, slack = await joined(config=DIRECT + TOOL)
    request, card = await asked(gate, slack, args={"count": 5, "script": "    rate = 0.07\n"})
    modal = await slack.open_form(card, FIRST, "Edit")
    await slack.fill_in(card, FIRST, card.button("Edit"), {"count": "4"})
    assert "is kept" in (await slack.submit(modal, "5", "rate = 0.08"))[0]

    modal = await slack.open_form(await slack.card("revision 2"), FIRST, "Edit")
    assert await slack.submit(modal, *(field["initial_value"] for field in modal.surface.inputs)) == []
    assert (await gate.get(request))["action"]["args"] == {"count": 4, "script": "    rate = 0.08\n"}


async def test_one_reviewer_answers_several_cards_at_once(joined):
    gate, slack = await joined(config=DIRECT + TOOL)
    (first, one), (second, two), (_, three) = [await asked(gate, slack, args={"count": count}) for count in (5, 6, 7)]

    *objections, answer = await asyncio.gather(
        slack.fill_in(one, FIRST, one.button("Edit"), {"count": "4"}),
        slack.fill_in(two, FIRST, two.button("Replan"), "Not now"),
        slack.answer_to_tap(three, FIRST, three.button("Approve")),
    )

    assert (objections, answer) == (["", ""], "✅ Approved by first")
    assert (await gate.get(first))["action"]["args"] == {"count": 4}
    assert (await gate.get(second))["comment"] == "Not now"
