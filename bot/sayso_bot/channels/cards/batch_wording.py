"""The gate's own words about the items of a batch: how they stand, and the answer to a tap."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from sayso_bot.channels.cards.wording import acknowledgement, headline
from sayso_gate.model.request import REVOKED, Status, Verb
from sayso_gate.model.view import RequestView

if TYPE_CHECKING:  # the command line draws batches too, and starts sooner without the engine
    from sayso_gate.features.cards.interactions import Answered

_STATES = {
    Status.PENDING: "waiting",
    Status.CLAIMED: "started",
    Status.STALE: "on hold",
    Status.REPLAN: "sent back",
}


def state_of(item: RequestView) -> str:
    if item.execution and item.execution.is_unknown:
        return "of unknown outcome"
    return "revoked" if item.reason == REVOKED else _STATES.get(item.status, item.status.value)


def tally(items: Sequence[RequestView]) -> str:
    """Such as "28 succeeded, 2 failed"."""
    return ", ".join(f"{count} {state}" for state, count in Counter(map(state_of, items)).most_common())


def joint_headline(items: Sequence[RequestView]) -> str:
    if len(headlines := set(map(headline, items))) == 1:
        return headlines.pop().removesuffix(f" · {state_of(items[0])}") + f" · {tally(items)}"
    return f"{'❗' if any(item.status is Status.FAILED for item in items) else '📋'} {tally(items)}"


def answer_to(answered: "Answered") -> str:
    """The private answer to a tap or reply that counted, on any card."""
    if not answered.items:
        return acknowledgement(answered.request, answered.verb)
    left = f" Left {answered.left} that changed, or that you may not answer." if answered.left else ""
    if answered.verb is Verb.APPROVE and (short := sum(item.status is Status.PENDING for item in answered.items)):
        return f"Your approval is recorded for {len(answered.items)}; {short} still need more.{left}"
    return f"{joint_headline(answered.items)}.{left}"
