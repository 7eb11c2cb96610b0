"""A request's audit events in words."""

from datetime import datetime
from typing import NamedTuple

from sayso_gate.services import Services
from sayso_storage.requests.history import Happening, happenings

MOST_EVENTS = 100

_WORDS = {
    "created": "Asked by {requester}",
    "voted": "{reviewer} said yes",
    "approved": "Approved by {reviewer}",
    "rejected": "Rejected by {reviewer}",
    "revoked": "Approval revoked by {reviewer}",
    "replanned": "Sent back for a new plan by {reviewer}",
    "answered": "Answered by {reviewer}",
    "declined": "Declined by {reviewer}",
    "commented": "{reviewer} gave a reason",
    "edited": "Edited by {reviewer}",
    "revised": "Revised by the requester",
    "escalated": "Escalated to the next stage",
    "extended": "The route lost its later stages, so this one waits until the deadline",
    "restaffed": "The reviewers changed, and the new ones were asked",
    "vote_struck": "The vote of {reviewer} was struck, since their account was deactivated",
    "card_reposted": "{reviewer} asked for the card again",
    "revealed": "{reviewer} looked behind the masks",
    "withdrawn": "Withdrawn by the requester",
    "voided": "The approval became void",
    "refused": "An attempt by {reviewer} was refused",
    "undelivered": "A card could not be delivered",
    "delivered": "A delayed card was delivered",
    "claimed": "Started by the requester",
    "succeeded": "The action succeeded",
    "failed": "The action failed",
    "outcome_unknown": "The outcome of the gate's call is unknown",
    "outcome_recorded": "{reviewer} recorded what happened",
    "late_outcome": "The gate learned the outcome afterwards",
}


class Entry(NamedTuple):
    at: datetime
    text: str
    details: list[str]
    comment: str | None
    kept_revision: int | None  # if the event began one that is kept in full


async def timeline(services: Services, request_id: str) -> list[Entry]:
    return [_entry(happening) for happening in await happenings(services.database, request_id, MOST_EVENTS)]


def _entry(happening: Happening) -> Entry:
    at, kind, facts = happening
    words = _WORDS.get(kind) or kind.replace("_", " ").capitalize()
    text = words.format_map({role: facts.get(role) or "someone" for role in ("reviewer", "requester")})
    details = [f"via {facts['channel']}"] if facts.get("channel") else []
    if kind == "created" and facts.get("status", "pending") != "pending":
        details.append(f"{facts['status']} at once")
    if kind == "claimed" and facts.get("called_by"):
        text = "The gate began the call"
    details += [f"chose {choice}" for choice in facts.get("choices") or ()]
    if facts.get("answer"):
        details.append(f"the gate called it: {facts['answer']}")
    if kind == "outcome_recorded" and "verb" in facts:
        details.append(facts["verb"].replace("_", " "))
    if kind in ("edited", "revised") and "revision" in facts:
        details.append(f"revision {facts['revision']}")
    cause = facts.get("cause" if kind == "refused" else "reason")
    if cause and cause != kind:
        details.append(cause.replace("_", " "))
    for passed in facts.get("passed_over", ()):
        why = passed["reason"].replace("_", " ")
        details = [*(detail for detail in details if detail != why), f"stage {passed['stage'] + 1} passed over: {why}"]
    return Entry(
        at, text, details, facts.get("comment") or facts.get("note"), facts["revision"] if "keep" in facts else None
    )
