"""The five checks. Each compares what was seen in separate places, and returns its first objection, if any.

`tests/demo` shows that they can fail: it removes one of the gate's safeguards from a copy of the source, and expects
the demo to name the fault.
"""

import asyncio
import json
from collections.abc import Callable
from dataclasses import dataclass

import aiohttp

from sayso import InvalidReceipt, verify_receipt
from sayso.records import Json
from sayso_bot.demo.drill.process import GateProcessError
from sayso_bot.demo.scene import Scene
from sayso_bot.demo.world import World

Faults = dict[str, str | None]

_DECISIONS = ("approved", "rejected", "expired")
_ENDINGS = ("succeeded", "failed", "rejected", "replanned", "expired", "withdrawn", "outcome_recorded")


@dataclass(frozen=True)
class Records:
    """What the gate has to show once all is over."""

    intact: bool
    verification: str
    events: list[Json]
    public_keys: Json
    published: str  # the audit export, the gate's log, and all that was said in the chats

    def of(self, scene: Scene, tool: str | None = None) -> list[Json]:
        tool = tool or scene.scenario.tool
        asked = (e for e in self.events if (e.get("requester"), e.get("tool")) == (scene.requester, tool))
        ids = {event["request_id"] for event in asked}
        return [event for event in self.events if event.get("request_id") in ids]


async def gather_records(world: World) -> Records:
    (verify_status, verification), (export_status, export) = await asyncio.gather(
        world.gate.command("audit", "verify"), world.gate.command("audit", "export")
    )
    if export_status != 0:
        raise GateProcessError(f"The audit trail could not be exported: {export}")
    chats = world.chats.values()
    said = [message.text for chat in chats for message in chat.messages]
    said += [answer for chat in chats for user in chat.users for answer in chat.told(user)]
    events = [json.loads(line) for line in export.splitlines()]
    async with aiohttp.request("GET", f"{world.gate.url}/.well-known/jwks.json") as reply:
        public_keys = await reply.json()
    return Records(verify_status == 0, verification, events, public_keys, "\n".join([export, world.gate.output, *said]))


def _digest(scene: Scene, records: Records) -> str | None:
    shown = [card.request for card in scene.cards]
    decisions = [event for event in records.of(scene) if event["kind"] in _DECISIONS]
    if not shown or not decisions:
        return "no decision was recorded"
    if (decisions[-1]["digest"], decisions[-1]["revision"]) != (shown[-1].digest, shown[-1].revision):
        return "the decision does not name the digest of the last card"
    if len({request.digest for request in shown}) < len(shown):
        return "two revisions share a digest"
    if scene.scenario.by_gate:
        sent = [{"order": paid.order, "amount": paid.amount} for paid in scene.order.payments]
        return None if sent == [shown[-1].data["args"]] else "what the bank received is not what the card showed"
    claims = [answer for answer in scene.wire.answers if answer.is_granted_claim and shown[-1].id in answer.path]
    if scene.order.payments and not claims:
        return "the refund ran without a claim"
    for paid in scene.order.payments:
        ran = {
            "tool": "refund",
            "args": {"order": paid.order, "amount": paid.amount},
            "target": f"order {paid.order}",
            "preconditions": {"account": paid.account},
        }
        try:
            receipt = verify_receipt(json.loads(claims[0].body)["receipt"], records.public_keys, action=ran)
        except InvalidReceipt as error:
            return f"the receipt does not cover what ran. {error}"
        if (receipt["digest"], receipt["action_digest"]) != (shown[-1].digest, shown[-1].action_digest):
            return "what ran is not what the card showed"
    return None


def _evidence(scene: Scene, records: Records) -> str | None:
    evidence = scene.order.complaint
    if not scene.cards or not all(evidence in card.as_posted.text for card in scene.cards):
        return "a card lacks the evidence"
    if scene.ended and scene.ended.data["evidence"] != evidence:
        return "the request lost its evidence when it ended"
    return None if evidence in json.dumps(records.of(scene)) else "the audit trail lacks the evidence"


def _one_branch(scene: Scene, records: Records) -> str | None:
    scenario = scene.scenario
    if scene.trouble or not scene.ended:
        return scene.trouble
    if set(scene.extra_claims) != {409}:
        return "a claim out of turn was not refused"
    paid = [payment.amount for payment in scene.order.payments]
    due = [scenario.refunds] if scenario.refunds else []
    if paid != due:
        return f"the amounts refunded are {paid}, not {due}"
    if not scene.order.on_hold:
        return "the reversible write did not run"
    ending = scenario.events.split()[-1]
    endings = [event["kind"] for event in records.of(scene) if event["kind"] in _ENDINGS]
    status = "succeeded" if ending == "outcome_recorded" else ending
    if (scene.ended.status, endings) != (status, [ending]):
        return f"it should end once, as {ending}, but is {scene.ended.status} after {endings}"
    return None


def _audit(scene: Scene, records: Records) -> str | None:
    if not records.intact:
        return "the trail does not verify"
    for tool in ("look_up_order", "hold_order"):
        if ["policy"] not in (event.get("decided_by") for event in records.of(scene, tool)):
            return f"policy's decision on {tool} is missing"
    events, stage = records.of(scene), scene.stage
    remaining = (event["cause"] if event["kind"] == "refused" else event["kind"] for event in events)
    for expected in ("created", *scene.scenario.events.split()):
        if expected not in remaining:
            return f"the event “{expected}” is missing or out of order"
    reviewer = (stage.reviewer, stage.platform, scene.world.user(stage.platform, stage.reviewer))
    for vote in (event for event in events if event["kind"] in ("approved", "rejected")):
        if (vote.get("reviewer"), vote.get("channel"), vote.get("platform_id")) != reviewer:
            return f"a decision is not in the name of {stage.reviewer}"
    return None


def _credential(scene: Scene, records: Records) -> str | None:
    by_gate, payments = scene.scenario.by_gate, scene.order.payments
    credential = scene.world.bank.key if by_gate else scene.world.credential
    if credential in records.published:
        return "it is in a chat, the log or the audit trail"
    releases = {number: answer for number, answer in enumerate(scene.wire.answers) if credential in answer.body}
    if any(number < scene.answers_before_decision for number in releases):
        return "it left the gate before the decision"
    if not all(answer.is_granted_claim for answer in releases.values()):
        return "it left the gate outside a successful claim"
    due = 1 if scene.scenario.refunds and not by_gate else 0
    if len(releases) != due:
        return f"the number of times that it left the gate is {len(releases)}, not {due}"
    return None if all(paid.credential == credential for paid in payments) else "the refund did not receive it"


@dataclass(frozen=True)
class Check:
    objection: Callable[[Scene, Records], str | None]
    promise: str


CHECKS = {
    "Digest": Check(_digest, "The decision and its receipt name exactly what was shown and ran"),
    "Evidence": Check(_evidence, "It is on the card, and is kept afterwards"),
    "One branch": Check(_one_branch, "One ending, the expected one; every other claim is refused"),
    "Audit": Check(_audit, "The trail verifies, and holds each step and who decided"),
    "Credential": Check(_credential, "It left only after an approval: in one claim, or to the bank"),
}


def judge(scene: Scene, records: Records) -> Faults:
    return {name: check.objection(scene, records) for name, check in CHECKS.items()}
