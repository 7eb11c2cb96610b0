"""Judges a run from the ledger, the side effects, the database and the chats, with none of the gate's code."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from bench.chaos.evidence import Evidence, Stored
from bench.chaos.ledger import Account, Ledger
from bench.chaos.orders import STORIES, Order
from sayso_bot.demo.standins.chat import ChatMessage

LOST_REQUEST = "acknowledged requests lost or doubled"
LOST_DECISION = "acknowledged decisions lost"
UNTRUE = "statuses told that the record contradicts"
TWICE = "run twice"
UNAPPROVED = "run without a valid approval"
STUCK = "stuck"
WRONG_END = "ended otherwise than the reviewers decided"
WRONG_CARD = "cards not in their final state"
AUDIT = "faults in the audit trail"
CHECKS = (LOST_REQUEST, LOST_DECISION, UNTRUE, TWICE, UNAPPROVED, STUCK, WRONG_END, WRONG_CARD, AUDIT)

_HEADLINES = {"succeeded": r"Approved by \w+ · succeeded", "rejected": "Rejected by", "expired": "Expired"}

Finding = tuple[str, str]  # the check, and what is wrong


@dataclass
class Verdict:
    violations: dict[str, list[str]] = field(default_factory=lambda: {name: [] for name in CHECKS})
    endings: Counter[str] = field(default_factory=Counter)
    cards: int = 0
    unconfirmed_copies: int = 0

    @property
    def passed(self) -> bool:
        return not any(self.violations.values())


def check(orders: Sequence[Order], ledger: Ledger, evidence: Evidence, messages: Sequence[ChatMessage]) -> Verdict:
    verdict = Verdict()
    effects, cards = defaultdict(list), defaultdict(list)
    for action in ledger.side_effects():
        effects[action["args"]["order"]].append(action)
    for message in messages:
        if named := re.search(r"Request ([\w-]+)", message.text):
            cards[named[1]].append(message)

    for order in orders:
        account, rows = ledger.accounts[order.number], evidence.requests.get(order.number, [])
        findings = [(STUCK, account.failure)] if account.failure else []
        if account.request_id and [row.id for row in rows] != [account.request_id]:
            findings.append((LOST_REQUEST, f"the database has {[row.id for row in rows]}"))
        for stored in rows:
            findings += _against_record(order, account, stored)
            findings += _against_side_effects(order, account, stored, effects[order.number])
            findings += _against_cards(stored, cards[stored.id])
            verdict.endings[stored.status] += 1
            confirmed = sum(card.id in stored.posts for card in cards[stored.id])
            verdict.cards += confirmed
            verdict.unconfirmed_copies += len(cards[stored.id]) - confirmed
        for name, detail in findings:
            verdict.violations[name].append(f"order {order.number} ({order.story}, {order.route.name}): {detail}")
    verdict.violations[STUCK] += [f"{count} {what}" for what, count in evidence.unfinished.items() if count]
    return verdict


def _against_record(order: Order, account: Account, stored: Stored) -> Iterator[Finding]:
    if stored.status in ("pending", "approved", "stale", "claimed"):
        yield STUCK, f"still {stored.status}"
    elif stored.status not in STORIES[order.story][1]:
        yield WRONG_END, stored.status

    # A refusal changes nothing, and is written afterwards with the status that it met.
    history = [event["status"] for event in stored.events if event["kind"] != "refused"]
    if history[-1:] != [stored.status] or [event["kind"] for event in stored.events].count("created") != 1:
        yield AUDIT, f"the request is {stored.status}, and its events say {history}"
    if untrue := account.statuses - set(history):
        yield UNTRUE, f"told {sorted(untrue)}, and the events say {history}"

    # An edit's event names the revision that it made, and a reviewer the one that they saw.
    recorded = Counter(
        (event["reviewer"], event["verb"], event["revision"] - (event["verb"] == "edit"))
        for event in stored.events
        if event["kind"] in ("voted", "approved", "rejected", "edited")
    )
    given = {(answer.reviewer, answer.verb, answer.revision) for answer in account.answers}
    for answer in account.answers:
        if answer.acknowledged and (answer.reviewer, answer.verb, answer.revision) not in recorded:
            yield LOST_DECISION, f"{answer.verb} by {answer.reviewer}"
    for decision, times in recorded.items():
        if times > (decision in given):
            yield AUDIT, f"{decision} is recorded more often than it was given"


def _against_side_effects(
    order: Order, account: Account, stored: Stored, effects: Sequence[dict[str, Any]]
) -> Iterator[Finding]:
    claims = [event for event in stored.events if event["kind"] == "claimed"]
    if max(len(effects), len(claims)) > 1:
        yield TWICE, f"{len(effects)} side effects, {len(claims)} claims"
    if len(effects) != len(claims):
        yield AUDIT, f"{len(effects)} side effects, {len(claims)} claims"
    for action in effects:
        # Both halves must hold: the reviewer approved these very arguments, and the gate counted that answer.
        approvers = {
            answer.reviewer
            for answer in account.answers
            if answer.verb == "approve"
            and action == {"tool": "refund", "target": "shop", "args": answer.args}
            and answer.reviewer in order.route.reviewers
            and (answer.reviewer, answer.revision) in _approvals_before_claim(stored)
        }
        if len(approvers) < order.route.quorum:
            yield UNAPPROVED, f"{action} was approved by {sorted(approvers)}"
        if any(answer.verb == "reject" and answer.acknowledged for answer in account.answers):
            yield UNAPPROVED, "its rejection was acknowledged"


def _approvals_before_claim(stored: Stored) -> Iterator[tuple[str, int]]:
    for event in stored.events:
        if event["kind"] == "claimed":
            return
        if event["kind"] in ("voted", "approved"):
            yield event["reviewer"], event["revision"]


def _against_cards(stored: Stored, cards: Sequence[ChatMessage]) -> Iterator[Finding]:
    confirmed = [card for card in cards if card.id in stored.posts]
    if len(cards) - len(confirmed) > stored.posts.count(None):
        yield WRONG_CARD, "the chat has a copy that no post in doubt explains"
    if len(confirmed) != len(stored.posts) - stored.posts.count(None):
        yield WRONG_CARD, "the database names a message that the chat does not have"
    current = [card for card in confirmed if "Replaced by a newer version" not in card.text]
    was_edited = any(event["kind"] == "edited" for event in stored.events)
    for card in confirmed:
        if card.button("Approve"):
            yield WRONG_CARD, f"message {card.id} can still be approved"
    for card in current:
        outdated = was_edited and "revision 2" not in card.text
        if outdated or not re.search(_HEADLINES.get(stored.status, stored.status), card.text):
            yield WRONG_CARD, f"the request is {stored.status}, and message {card.id} reads {card.text[:50]!r}"
