"""The fourteen scenarios: what people and machines do while the refund waits, and how each must end."""

from sayso_bot.demo.scene import Scenario, Scene
from sayso_bot.demo.shop import PRICE, VOUCHER, VOUCHERS
from sayso_bot.demo.standins.slack import StandInSlack
from sayso_bot.demo.standins.telegram import StandInTelegram
from sayso_bot.demo.world import FINANCE, GUEST, SECURITY, SUPPORT, Stage

_LOWER_PRICE = 80


async def _approve(scene: Scene) -> None:
    scene.tell("Policy lets the read and the write through. The refund waits, and this card arrives:")
    card = await scene.card(show=True)
    scene.tell("Support taps Approve.", await scene.decide(card, "Approve"))


async def _reject(scene: Scene) -> None:
    card = await scene.card()
    await scene.still_waits()
    text = "reject the parcel has turned up"
    scene.tell(f"Support replies “{text}”.", await scene.reply(SUPPORT, card, text))


async def _allowed_edit(scene: Scene) -> None:
    first = await scene.card()
    await scene.edit(SUPPORT, first, amount=str(_LOWER_PRICE))
    scene.tell(f"Support taps Edit and lowers the amount to {_LOWER_PRICE}. That makes a new card, with a new digest.")
    second = await scene.card()
    scene.tell("A late tap lands on the old card's Approve.", await scene.tap(SUPPORT, first, "Approve"))
    scene.tell("Support approves the new card.", await scene.decide(second, "Approve"))


async def _forbidden_edit(scene: Scene) -> None:
    card = await scene.card()
    for text in ("edit amount=900", "edit order=B-1"):
        scene.tell(f"Support replies “{text}”.", await scene.reply(SUPPORT, card, text))
    scene.tell("Support approves the refund as it was asked.", await scene.decide(card, "Approve"))


async def _duplicate_answer(scene: Scene) -> None:
    card = await scene.card()
    scene.tell("Support taps Approve twice at once.", await scene.decide(card, "Approve", times=2))
    scene.tell("Support then taps Reject.", await scene.tap(SUPPORT, card, "Reject"))


async def _wrong_reviewer(scene: Scene) -> None:
    card = await scene.card()
    scene.tell("A guest in the channel taps Approve.", await scene.tap(GUEST, card, "Approve"))
    scene.tell("So does security, who does not review refunds.", await scene.tap(SECURITY, card, "Approve"))
    scene.tell("Support taps Reject.", await scene.decide(card, "Reject"))


async def _expiry(scene: Scene) -> None:
    card = await scene.card()
    await scene.world.telegram.until(lambda: not card.message.buttons)
    scene.tell(f"Nobody answers within {scene.stage.timeout}, and the card loses its buttons.")
    scene.tell("A tap on Approve was already on its way.", await scene.tap(SUPPORT, card, "Approve"))


async def _changed_target(scene: Scene) -> None:
    first = await scene.card()
    scene.order.account = "ending 9999"
    await scene.decide(first, "Approve")
    scene.tell("The order's bank account is swapped, and support approves without knowing.")
    scene.tell("The client looks again before it claims. The approval is void, and a new card says why:")
    second = await scene.card(show=True)
    scene.tell("Support taps Reject.", await scene.decide(second, "Reject"))


async def _failed_notification(scene: Scene) -> None:
    scene.world.slack.fail("post", "refused", chat=scene.scenario.stages[0].chat)
    card = await scene.card()
    scene.tell("Slack refuses the card for support, so the gate asks finance in Telegram at once.")
    scene.tell("Finance taps Approve.", await scene.decide(card, "Approve"))


async def _limit(scene: Scene) -> None:
    card = await scene.card()
    for _ in range(VOUCHERS):
        await scene.send_voucher()
    scene.tell(f"Meanwhile, another worker sends {VOUCHERS} vouchers of {VOUCHER} for the same order, unasked.")
    scene.tell("Support taps Approve.", await scene.decide(card, "Approve"))
    scene.tell("Together they would pass the limit on payouts per order, so the claim is refused.")


async def _halt(scene: Scene) -> None:
    card = await scene.card()
    await scene.still_waits()
    text = f"/halt {scene.requester} it refunds too much"
    scene.tell(f"While the refund waits, security types “{text}”.", await scene.type(SECURITY, text))
    await scene.world.telegram.until(lambda: not card.message.buttons)
    scene.tell("The card closes. A tap on Approve was already on its way.", await scene.tap(SUPPORT, card, "Approve"))


async def _gates_call(scene: Scene) -> None:
    scene.tell("This refund is declared with a `call`, so the gate makes it. The card says where it goes:")
    card = await scene.card(show=True)
    scene.tell("Support taps Approve.", await scene.decide(card, "Approve"))
    await scene.redrawn(card, "The gate called it: 200")
    scene.tell("The card now reads “The gate called it: 200”.")


async def _lost_reply(scene: Scene) -> None:
    scene.order.loses_reply = True
    card = await scene.card()
    scene.tell("Support taps Approve.", await scene.decide(card, "Approve"))
    scene.tell("The gate calls the bank, which pays but drops the connection. Support is told: outcome unknown.")
    await scene.record_finding(card, "It took effect", "It is on the bank's statement")
    scene.tell("Support finds the refund on the bank's statement, and taps It took effect.")


async def _restart(scene: Scene) -> None:
    card = await scene.card()
    await scene.world.crash_and_restart()
    scene.tell("While the refund waits, the gate is killed with SIGKILL and started again.")
    scene.tell("Support taps Approve on the card from before.", await scene.decide(card, "Approve"))


def _slack(number: int) -> tuple[Stage]:
    return (Stage(SUPPORT, "slack", StandInSlack.groups[number]),)


def _telegram(number: int, reviewer: str = SUPPORT, timeout: str = Stage.timeout) -> tuple[Stage]:
    return (Stage(reviewer, "telegram", StandInTelegram.groups[number], timeout),)


_UNREACHABLE = Stage(SUPPORT, "slack", StandInSlack.users[0])
_PAID = "approved claimed succeeded"

SCENARIOS = (
    Scenario("Approve", _slack(0), _approve, _PAID, PRICE, alone=True),
    Scenario("Reject", _telegram(0), _reject, "rejected"),
    Scenario("Allowed edit", _slack(1), _allowed_edit, f"edited wrong_digest {_PAID}", _LOWER_PRICE),
    Scenario("Forbidden edit", _telegram(1), _forbidden_edit, f"out_of_bounds not_editable {_PAID}", PRICE),
    Scenario("Duplicate answer", _telegram(2), _duplicate_answer, _PAID, PRICE),
    Scenario("Wrong reviewer", _slack(2), _wrong_reviewer, "not_reviewer not_entitled rejected"),
    Scenario("Expiry", _telegram(3, timeout="3s"), _expiry, "expired"),
    Scenario("Changed target", _telegram(4), _changed_target, "approved voided revised rejected"),
    Scenario(
        "Failed notification", (_UNREACHABLE, *_telegram(5, FINANCE)), _failed_notification, f"escalated {_PAID}", PRICE
    ),
    Scenario("Limit", _telegram(6), _limit, "approved voided withdrawn"),
    Scenario("Halt", _telegram(7), _halt, "expired"),
    Scenario("The gate calls", _slack(4), _gates_call, _PAID, PRICE, by_gate=True),
    Scenario(
        "Lost reply", _slack(5), _lost_reply, "approved claimed outcome_unknown outcome_recorded", PRICE, by_gate=True
    ),
    Scenario("Server restart", _slack(3), _restart, _PAID, PRICE, alone=True),
)
