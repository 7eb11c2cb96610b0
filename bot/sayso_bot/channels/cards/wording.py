"""The gate's own words about a request: a card's danger line, state and deadline, and the answer to a tap.

Only a request that may run, or did, is ever called approved; only one that a reviewer refused is called rejected.
"""

from collections.abc import Sequence
from typing import NamedTuple

from sayso_bot.channels.cards.calls import finding, what_the_gate_saw
from sayso_bot.channels.cards.text import visible_line
from sayso_gate.model.danger import Danger
from sayso_gate.model.halt import HALTED
from sayso_gate.model.request import REVOKED, Automatic, Status, Verb, automatic
from sayso_gate.model.view import RequestView
from sayso_gate.model.wall_clock import WallClock
from sayso_gate.rules.learning.terms import PROJECT_COVERS, RUNS_CODE, TOOL_COVERS

TRY_AGAIN = "Sayso could not reach its database, so your answer may not have counted. Please try again in a moment."
FAILED = "Sayso failed on this, so it may not have counted. Try again, or use the inbox. The gate's log says where."


class Grant(NamedTuple):
    label: str
    explanation: str
    confirmation: str


_EXACT = {
    Verb.ALLOW_RUN: Grant(
        "Allow for this run",
        "This run: such actions pass in this workflow, for an hour.",
        "Actions of this kind now pass in this workflow, for an hour.",
    ),
    Verb.ALLOW_ALWAYS: Grant(
        "Always allow this",
        "Always: exactly this action passes, until revoked.",
        "Exactly this action now passes, until you revoke it.",
    ),
}

_LAPSES = "until revoked or unused for 30 days"
_TRUST = Grant(
    "Trust this project",
    f"Trust: {PROJECT_COVERS} pass for this requester in this repository and its worktrees, "
    f"{_LAPSES}. Running code, secrets and agent settings still ask.",
    f"In this project, {PROJECT_COVERS} now pass, {_LAPSES}.",
)
_TOOL = Grant(
    "Always allow this tool",
    f"Always: covers {TOOL_COVERS}, {_LAPSES}. Only the requester says that it is read-only.",
    f"This tool now passes, {_LAPSES}.",
)
ALWAYS_COVERS = "Always allow covers"

_LONGEST_LABEL = 64
_MOST_NAMED = 60  # characters of names in one line; past that, they are counted

_HEADLINES = {
    Status.APPROVED: "✅ Approved{by}",
    Status.CLAIMED: "✅ Approved{by} · started",
    Status.SUCCEEDED: "✅ Approved{by} · succeeded",
    Status.FAILED: "❗ Approved{by} · the action failed",
    Status.STALE: "🔄 On hold: the approval is void",
    Status.DENIED: "🚫 Denied by policy",
    Status.REJECTED: "❌ Rejected{by}",
    Status.REPLAN: "🔄 Sent back for a new plan{by}",
    Status.WITHDRAWN: "🚫 Withdrawn by the requester",
    Status.ANSWERED: "💬 Answered{by}",
    Status.DECLINED: "💬 Declined{by}",
}
_EXPIRY_CAUSES = {
    "timeout": "no decision in time",
    "undelivered": "the card could not be delivered",
    "unclaimed": "the requester did not start it in time",
    HALTED: "the requester was halted",
    "restored": "the database was restored, and it may have run already",
}
_VOID_CAUSES = {
    "action_changed": "the action or its preconditions changed",
    "policy_changed": "the policy changed",
    "approvers_changed": "a reviewer's rights changed",
    "over_limit": "it no longer fits within a limit",
    "no_longer_learned": "it no longer passes without asking",
}
_CONSEQUENCES = {
    Status.APPROVED: "Waiting for the requester to start it.",
    Status.CLAIMED: "No outcome has been reported.",
    Status.STALE: "It cannot run without a new decision.",
    Status.DENIED: "No reviewer can overrule this.",
    Status.REPLAN: "This will not run. A new plan comes as a new request.",
    Status.EXPIRED: "This request can no longer run.",
    Status.WITHDRAWN: "No answer is needed.",
}


def grant_wording(view: RequestView, verb: Verb) -> Grant:
    """Only the label names commands. They are the requester's text, so a card lists them in a field of their own."""
    if verb is Verb.TRUST_PROJECT:
        return _TRUST
    if verb is Verb.ALLOW_RUN or view.always is None:
        return _EXACT[verb]
    names = list(dict.fromkeys(visible_line(command.name) for command in view.always.commands))
    if not names:
        return _TOOL
    these = "this command" if len(names) == 1 else "these commands"
    label = f"Always allow {', '.join(names)} here"
    code = (
        f"That {RUNS_CODE}. Leaving a sandbox still asks."
        if view.always.runs_code
        else "That runs no code that the agent can edit."
    )
    return Grant(
        label if len(label) <= _LONGEST_LABEL else f"Always allow {these} here",
        f"Always: with any path in this project and harmless flags, {_LAPSES}. {code}",
        f"You have allowed {these} in this project, {_LAPSES}.",
    )


def danger_line(dangers: Sequence[Danger]) -> str:
    """Every finding, after the mark of the gravest."""
    return f"{dangers[0].mark} {' · '.join(danger.line for danger in dangers)}" if dangers else ""


def headline(view: RequestView) -> str:
    if view.question and view.status is Status.PENDING:
        return "❓ Waiting for an answer"
    if view.question and view.reason == "timeout" and view.status is Status.EXPIRED:
        return "⌛ Expired: no answer in time"
    if view.question and view.reason == HALTED:
        return "🛑 Ended: the requester was halted"
    if view.status is Status.PENDING:
        progress = f" · {len(view.approvals)} of {view.quorum}" if view.quorum > 1 else ""
        return f"✋ Waiting for approval{progress}"
    if view.status is Status.EXPIRED:
        cause = _EXPIRY_CAUSES.get(view.reason or "")
        return f"⌛ Expired: {cause}" if cause else "⌛ Expired"
    if view.reason == HALTED:
        return "🛑 Denied: the requester was halted"
    if view.status is Status.STALE and (cause := why_void(view)):
        return f"🔄 On hold: {cause}"
    deciders = ("learning",) if automatic(view.decided_by) is Automatic.LEARNING else view.decided_by
    words = "❌ Approval revoked{by}" if view.reason == REVOKED else _HEADLINES[view.status]
    if view.execution and view.execution.is_unknown:
        words = "❓ Outcome unknown · approved{by}"
    return words.format(by=f" by {_names(deciders, 'and')}" if deciders else "")


def why_void(view: RequestView) -> str | None:
    """Why an approval of this request no longer counts, if that is so."""
    return _VOID_CAUSES.get(view.reason or "")


def next_steps(view: RequestView, clock: WallClock) -> list[str]:
    """Until when it waits, or what follows from its state."""
    if view.status is Status.REJECTED and view.reason == "repeated":
        return ["The same action was rejected a moment ago, so nobody was asked again."]
    if view.reason == REVOKED:
        return ["It was never started, and can no longer run."]
    if view.execution:
        return what_the_gate_saw(view.execution, view.status)
    if view.status is not Status.PENDING:
        return [_CONSEQUENCES[view.status]] if view.status in _CONSEQUENCES else []
    votes = [f"{_names(view.approvals, 'and')} said yes; {_still_needed(view)}."] if view.approvals else []
    return [*votes, f"Expires {clock.time(view.expires_at)}, then nothing runs"]


def who_may_answer(view: RequestView, clock: WallClock) -> list[str]:
    if view.status is not Status.PENDING:
        return []
    lines = [f"Can answer: {_names(view.waiting_for, 'or')}"] if view.waiting_for else []
    if view.escalates_to and view.due_at:
        due, awaited = clock.time(view.due_at), "answer" if view.question else "decision"
        lines.append(f"With no {awaited} by {due}, it also goes to {_names(view.escalates_to, 'and')}.")
    return lines


def acknowledgement(view: RequestView, verb: Verb) -> str:
    """The private answer to a tap or reply that counted. `view` is the request after it."""
    if verb.approves and view.status is Status.PENDING:
        return f"Your approval is recorded; {_still_needed(view)}."
    if verb is Verb.EDIT and view.status is Status.PENDING:
        return "Edited. The changed action gets a new card, and still needs approval."
    if verb.resolves and view.execution:
        return f"{finding(view.execution, view.status)}. It stays charged to any limit."
    if verb is Verb.REVOKE:
        return f"{headline(view)}. It will not run."
    return f"{headline(view)}. {grant_wording(view, verb).confirmation}" if verb.grants else headline(view)


def _still_needed(view: RequestView) -> str:
    return f"{view.quorum - len(view.approvals)} more needed"


def _names(names: Sequence[str], conjunction: str) -> str:
    *others, last = map(visible_line, names)
    listed = f"{', '.join(others)} {conjunction} {last}" if others else last
    if len(listed) <= _MOST_NAMED:
        return listed
    return f"{len(names)} reviewers" if others else f"{last[:_MOST_NAMED]}…"
