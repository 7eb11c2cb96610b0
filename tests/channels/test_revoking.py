"""The Revoke button of an approved card."""

from tests.support.chats import stage


async def test_an_approved_card_can_revoke_until_the_claim(chat, seat, gate_with):
    gate = await gate_with(agent=[stage("first")])

    async def approved(service):
        request = await gate.ask(args={"service": service})
        card = await seat.card(request)
        (await gate.decide(request)).expect(200)
        assert "cannot approve" not in await seat.closed(card)
        assert list(card.buttons) == ["Revoke"]
        return request, card, card.button("Revoke")

    request, card, revoke = await approved("web")
    assert "not a reviewer" in await seat.press(card, "second", revoke)
    assert "It will not run" in await seat.press(card, "first", revoke)
    await chat.until(lambda: "Approval revoked by first" in card.text and not card.buttons)
    assert (await gate.claim(request)).refusal == (409, "rejected")

    request, card, revoke = await approved("mail")
    (await gate.claim(request)).expect(200)
    await chat.until(lambda: "started" in card.text and not card.buttons)
    assert "Too late to revoke" in await seat.press(card, "first", revoke)
