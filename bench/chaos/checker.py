"""Judges a run with none of the gate's code, in time that is linear in its requests.

What ran, and on whose word, is taken from outside records alone. The database is asked only whether it has kept what
was acknowledged, and whether its trail agrees.
"""

import hmac
import json
import re
from base64 import b64encode
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from bench.chaos import runs
from bench.chaos.evidence import Evidence, Stored, Traces
from bench.chaos.ledger import Account, Ledger, Tightening
from bench.chaos.orders import PIN, POT, Order
from bench.chaos.policy import CALLBACK_SECRET, PAYMENTS_KEY, SUPPLIER_KEY
from bench.chaos.promises import CREDENTIALS, DURABLE, ONCE, TRAIL, TRUE, Finding, Verdict
from bench.chaos.runs import Action
from bench.chaos.services import order_in
from sayso_bot.demo.standins.chat import ChatMessage
from sayso_bot.demo.standins.payments import Received

_HEADLINES = {"succeeded": r"Approved by \w+ · succeeded", "rejected": "Rejected by", "expired": "Expired"}
_DECISIONS = ("voted", "approved", "rejected", "edited", "revoked", "answered")


class _Records:
    """The outside records, each under its order's number or its request's id."""

    def __init__(self, ledger: Ledger, traces: Traces) -> None:
        self.effects: defaultdict[int, list[Action]] = defaultdict(list)
        self.callbacks: defaultdict[int, list[Received]] = defaultdict(list)
        self.cards: defaultdict[str, list[ChatMessage]] = defaultdict(list)
        for action in [*ledger.side_effects(), *map(_action_of, traces.calls)]:
            self.effects[action["args"]["order"]].append(action)
        for callback in traces.callbacks:
            self.callbacks[order_in(callback.path)].append(callback)
        for message in traces.messages:
            if named := re.search(r"Request ([\w-]+)", message.text):
                self.cards[named[1]].append(message)
        self.tightenings = {number: tightening for tightening in ledger.tightenings for number in tightening.orders}
        for number, account in ledger.accounts.items():
            if account.series is not None and account.series in ledger.reloads:
                self.tightenings[number] = Tightening("reload", range(0), ledger.reloads[account.series])


def check(orders: Sequence[Order], ledger: Ledger, evidence: Evidence, traces: Traces) -> Verdict:
    verdict, records = Verdict(), _Records(ledger, traces)
    for order in orders:
        rows = evidence.requests.get(order.number, [])
        for promise, detail in [*_from_outside(order, ledger, records), *_in_store(order, ledger, records, rows)]:
            verdict.violations[promise].append(f"order {order.number} ({order.story}, {order.route.name}): {detail}")
        for stored in rows:
            verdict.endings[stored.status] += 1
            confirmed = sum(card.id in stored.posts for card in records.cards[stored.id])
            verdict.cards += confirmed
            verdict.unconfirmed_copies += len(records.cards[stored.id]) - confirmed
    for promise, detail in _leaks(ledger, evidence, traces):
        verdict.violations[promise].append(detail)
    verdict.violations[DURABLE] += [f"{count} {what}" for what, count in evidence.unfinished.items() if count]
    verdict.tried.update(f"requests under a {tightening.kind}" for tightening in records.tightenings.values())
    verdict.tried.update({"calls to the upstream": len(traces.calls), "callbacks": len(traces.callbacks)})
    return verdict


def _action_of(call: Received) -> Action:
    return {"tool": "payout", "target": "shop", "args": {"order": order_in(call.path), **json.loads(call.body)}}


def _from_outside(order: Order, ledger: Ledger, records: _Records) -> Iterator[Finding]:
    account, effects = ledger.accounts[order.number], records.effects[order.number]
    if account.failure:
        yield DURABLE, f"{account.failure}, after the taps {[each.told for each in account.answers if each.told]}"
    yield from runs.against_approvals(order, ledger, effects)
    yield from runs.against_rights(order, account)
    if tightening := records.tightenings.get(order.number):
        yield from runs.against_tightening(account, tightening, effects)
    if order.story == "limit" and not order.place:
        credits = [action for each in order.with_followers() for action in records.effects[each.number]]
        yield from runs.against_limit(credits)
        if len(credits) < POT // order.amount and not account.client_killed:
            yield TRUE, f"only {len(credits)} credits of {order.amount} ran"
    if account.credentials != ([SUPPLIER_KEY] * len(account.wins) if order.tool == "buy" else []):
        yield CREDENTIALS, f"{len(account.wins)} claims were given {len(account.credentials)} credentials"


def _in_store(order: Order, ledger: Ledger, records: _Records, rows: Sequence[Stored]) -> Iterator[Finding]:
    account, killed = ledger.accounts[order.number], ledger.accounts[order.first].client_killed
    if account.request_id and [row.id for row in rows] != [account.request_id]:
        yield DURABLE, f"the database has {[row.id for row in rows]}"
    for stored in rows:
        if stored.status not in order.endings and not killed:
            is_open = stored.status in ("pending", "approved", "stale", "claimed")
            yield DURABLE if is_open else TRUE, f"it is {stored.status}"
        yield from _against_trail(account, stored)
        yield from _against_claims(stored, len(records.effects[order.number]), killed)
        yield from _against_cards(stored, records.cards[stored.id])
        if order.story == "callback" and not killed:
            yield from _against_callbacks(stored, records.callbacks[order.number])


def _against_trail(account: Account, stored: Stored) -> Iterator[Finding]:
    # A refusal changes nothing, and is written afterwards with the status that it met.
    history = [event["status"] for event in stored.events if event["kind"] != "refused"]
    if history[-1:] != [stored.status] or [event["kind"] for event in stored.events].count("created") != 1:
        yield TRAIL, f"the request is {stored.status}, and its events say {history}"
    if untrue := account.statuses - set(history):
        yield TRUE, f"told {sorted(untrue)}, and the events say {history}"

    # An edit's event names the revision that it made, and a reviewer the one that they saw.
    recorded = Counter(
        (event["reviewer"], event.get("verb", "answer"), event["revision"] - (event["kind"] == "edited"))
        for event in stored.events
        if event["kind"] in _DECISIONS
    )
    given = {(answer.reviewer, answer.verb, answer.revision) for answer in account.answers}
    for answer in account.answers:
        if answer.acknowledged and (answer.reviewer, answer.verb, answer.revision) not in recorded:
            yield DURABLE, f"the {answer.verb} by {answer.reviewer} is lost"
    for decision, times in recorded.items():
        if times > (decision in given):
            yield TRAIL, f"{decision} is recorded more often than it was given"


def _against_claims(stored: Stored, effects: int, killed: bool) -> Iterator[Finding]:
    kinds = [event["kind"] for event in stored.events]
    claims = kinds.count("claimed")
    if claims > 1:
        yield ONCE, f"the trail has {claims} claims"
    if effects > claims:
        yield TRAIL, f"it ran {effects} times, and the trail has {claims} claims"
    if claims and stored.events[0]["status"] == "pending" and "approved" not in kinds[: kinds.index("claimed")]:
        yield TRAIL, "the trail has no approval before the claim"
    if stored.status in ("succeeded", "failed") and (stored.status == "succeeded") != bool(effects) and not killed:
        yield TRUE, f"it has {stored.status}, and ran {effects} times"


def _against_cards(stored: Stored, cards: Sequence[ChatMessage]) -> Iterator[Finding]:
    confirmed = [card for card in cards if card.id in stored.posts]
    if len(cards) - len(confirmed) > stored.posts.count(None):
        yield TRUE, "the chat has a copy that no post in doubt explains"
    if len(confirmed) != len(stored.posts) - stored.posts.count(None):
        yield TRUE, "the database names a message that the chat does not have"
    current = [card for card in confirmed if "Replaced by a newer version" not in card.text]
    was_edited = any(event["kind"] == "edited" for event in stored.events)
    for card in confirmed:
        if card.button("Approve"):
            yield TRUE, f"message {card.id} can still be approved"
    for card in current:
        outdated = was_edited and "revision 2" not in card.text
        if outdated or not re.search(_HEADLINES.get(stored.status, stored.status), card.text):
            yield TRUE, f"the request is {stored.status}, and message {card.id} reads {card.text[:50]!r}"


def _against_callbacks(stored: Stored, callbacks: Sequence[Received]) -> Iterator[Finding]:
    if len({callback.headers["webhook-id"] for callback in callbacks}) != 1:
        yield DURABLE, f"{len(callbacks)} callbacks are not the attempts at one"
    expected = stored.id, "rejected" if stored.status == "rejected" else "approved"
    for callback in callbacks:
        told, headers = json.loads(callback.body)["data"], callback.headers
        signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.{callback.body}"
        signature = b64encode(hmac.digest(CALLBACK_SECRET, signed.encode(), "sha256")).decode()
        if (told["id"], told["status"]) != expected or headers.get("webhook-signature") != f"v1,{signature}":
            yield TRUE, f"the request is {stored.status}, and a callback is unsigned or says {told['status']}"


def _leaks(ledger: Ledger, evidence: Evidence, traces: Traces) -> Iterator[Finding]:
    places = {
        "answers to requesters": [text for who, text in ledger.heard if who == "requester"],
        "answers to reviewers": [text for who, text in ledger.heard if who == "reviewer"],
        "chat messages": [*(message.text for message in traces.messages), *traces.said_in_chats],
        "callbacks": [repr(callback) for callback in traces.callbacks],
        "logs": traces.logs,
        "records of history": evidence.history,
    }
    for place, texts in places.items():
        if count := sum(PAYMENTS_KEY in text or SUPPLIER_KEY in text for text in texts):
            yield CREDENTIALS, f"a credential is in {count} {place}"
        if place != "answers to requesters" and (count := sum(PIN in text for text in texts)):
            yield TRAIL, f"a secret argument is in {count} {place}"
    for call in traces.calls:
        if call.headers.get("Authorization") != f"Bearer {PAYMENTS_KEY}" or SUPPLIER_KEY in repr(call):
            yield CREDENTIALS, f"the call to {call.path} carried another credential than its own"
