"""The automation that the demo gates: it refunds an order in three steps, using only the public client."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from sayso import AsyncGate

PRICE = 120
VOUCHER = 50
VOUCHERS = 3  # enough to leave no room for the refund

# The limit has room for two refunds, so that it cannot hide a gate that lets one approval be claimed twice.
POLICY = """
[tools.look_up_order]
effect = "read"
sensitivity = "low"

[tools.hold_order]
effect = "write"
reversible = true

[tools.refund]
effect = "purchase"
reversible = false
amount_arg = "amount"
editable = { amount = "new > 0 && new <= old" }
release = ["payments"]

[tools.send_voucher]
effect = "purchase"
amount_arg = "amount"

[[rules]]
name = "holds can be undone"
when = 'tool == "hold_order" && reversible'
then = "allow"

[[rules]]
name = "small vouchers"
when = 'tool == "send_voucher" && amount <= 50'
then = "allow"

[[limits]]
name = "payouts per order"
when = 'tool in ["refund", "bank_refund", "send_voucher"]'
sum = "amount"
per = "args.order"
max = 250
window = "24h"
then = "deny"
"""


@dataclass(frozen=True)
class Payment:
    order: str
    amount: int
    account: str
    credential: str


@dataclass
class Order:
    number: str
    account: str = "ending 4242"
    on_hold: bool = False
    loses_reply: bool = False  # the bank pays, and then drops the connection
    payments: list[Payment] = field(default_factory=list)

    @property
    def complaint(self) -> str:
        return f"The courier reports parcel {self.number} as lost"


async def send_voucher(gate: AsyncGate, record: Order) -> None:
    """A second way to make amends, which shares the refund's limit."""
    claim = await gate.ask("send_voucher", {"order": record.number, "amount": VOUCHER})
    await gate.report(claim.request, ok=True)


async def refund_order(
    gate: AsyncGate, record: Order, while_paying: Callable[[], Awaitable[None]], *, by_gate: bool = False
) -> None:
    """Raises unless the refund is made. `while_paying` runs between its claim and its outcome, if it is made here."""
    target, workflow = f"order {record.number}", "refund-lost-parcel"

    @gate.guard(target=target, workflow=workflow)
    async def look_up_order(order: str) -> int:
        return PRICE

    @gate.guard(target=target, workflow=workflow)
    async def hold_order(order: str) -> None:
        record.on_hold = True

    @gate.guard(
        target=target,
        workflow=workflow,
        evidence=record.complaint,
        impact="The money cannot be called back",
        preconditions=lambda order, amount: {"account": record.account},
    )
    async def refund(order: str, amount: int, *, credentials: dict[str, str]) -> None:
        record.payments.append(Payment(order, amount, record.account, credentials["payments"]))
        await while_paying()

    price = await look_up_order(record.number)
    await hold_order(record.number)
    if by_gate:
        args = {"order": record.number, "amount": price}
        await gate.call("bank_refund", args, workflow=workflow, evidence=record.complaint)
    else:
        await refund(record.number, price)  # type: ignore[call-arg]  # the guard supplies `credentials`
