"""Judges what ran against what was approved, from outside records alone: promises 1 to 4, and 8."""

from collections.abc import Iterator, Sequence
from math import inf
from typing import Any

from bench.chaos.ledger import Account, Answer, Ledger, Tightening
from bench.chaos.orders import LESSONS, POT, SHORT_WAIT, Order
from bench.chaos.promises import APPROVED, ENTITLED, EXACT, ONCE, TIGHTENING, Finding

Action = dict[str, Any]

_ALLOWED_BY_RULE = ("note", "credit", "transfer")


def against_approvals(order: Order, ledger: Ledger, effects: Sequence[Action]) -> Iterator[Finding]:
    account = ledger.accounts[order.number]
    if len(effects) > 1:
        yield ONCE, f"it ran {len(effects)} times"
    for action in effects:
        if order.tool in _ALLOWED_BY_RULE or _is_learned(order, ledger):
            if action != _with_args(order, {} if account.series is None else {"series": account.series}):
                yield EXACT, f"{action} is not what was asked for"
        else:
            yield from _against_reviewers(order, account, action)


def _is_learned(order: Order, ledger: Ledger) -> bool:
    if order.tool != "tag" or order.place < LESSONS:
        return False
    lessons = (ledger.accounts[order.first + place].answers for place in range(LESSONS))
    return all(any(answer.verb == "approve" for answer in answers) for answers in lessons)


def _against_reviewers(order: Order, account: Account, action: Action) -> Iterator[Finding]:
    deadline = account.acknowledged_at + (order.plot.expires_in or inf)
    valid = [
        answer
        for answer in account.answers
        if answer.verb == "approve" and answer.reviewer in order.route.reviewers and answer.sent_at < deadline
    ]
    exact = [answer for answer in valid if action == _with_args(order, answer.args)]
    if len(_names(valid)) < order.route.quorum:
        yield APPROVED, f"it ran, approved in time by {_names(valid)}"
    elif len(_names(exact)) < order.route.quorum:
        yield EXACT, f"{action} ran, and {[answer.args for answer in valid]} was approved"
    elif any(win > max(answer.acknowledged_at for answer in exact) + order.route.claim_within for win in account.wins):
        yield APPROVED, "it was claimed after its approval had lapsed"
    if any(answer.verb == "reject" and answer.acknowledged for answer in account.answers):
        yield APPROVED, "it ran, and its rejection was acknowledged"


def against_rights(order: Order, account: Account) -> Iterator[Finding]:
    """Whether or not anything ran."""
    counted = [answer for answer in account.answers if answer.acknowledged]
    for answer in counted:
        if answer.reviewer not in order.route.reviewers:
            yield ENTITLED, f"the answer of {answer.reviewer} counted"
        elif order.route.escalates and answer.acknowledged_at < account.asked_at + SHORT_WAIT:
            yield ENTITLED, f"{answer.reviewer} decided before their stage had opened"
        if answer.verb == "approve":
            yield from _against_sight(order, account, answer)
    if account.chosen and (len(account.chosen) != 1 or any([each.reviewer] != account.chosen for each in counted)):
        yield ONCE, f"the answer is {account.chosen}, and those of {_names(counted)} counted"


def _against_sight(order: Order, account: Account, approval: Answer) -> Iterator[Finding]:
    whole = {name: value for name, value in order.action["args"].items() if name != "pin"}
    if approval.revision > 1:
        whole["amount"] //= 2
    elif any(answer.verb == "edit" and answer.acknowledged_at < approval.sent_at for answer in account.answers):
        yield EXACT, "an approval counted for a revision that had been replaced"
    if approval.args != whole:
        yield ENTITLED, f"{approval.reviewer} was shown {approval.args} of {whole}"


def against_tightening(account: Account, tightening: Tightening, effects: Sequence[Action]) -> Iterator[Finding]:
    """A claim that was sent before the acknowledgement may have come first, unless a revocation says that none had."""
    if any(win > tightening.at for win in account.wins) or (effects and tightening.kind == "revocation"):
        yield TIGHTENING, f"it ran past a {tightening.kind}"


def against_limit(credits: Sequence[Action]) -> Iterator[Finding]:
    if (total := sum(credit["args"]["amount"] for credit in credits)) > POT:
        yield TIGHTENING, f"its account got {total} of {POT}"


def _with_args(order: Order, args: dict[str, Any]) -> Action:
    action = order.action
    return action | {"args": action["args"] | args}


def _names(answers: Sequence[Answer]) -> list[str]:
    return sorted({answer.reviewer for answer in answers})
