"""The gate's answer for an adapter: "run with these arguments", or "do not run, and tell the model this"."""

import json
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Unpack

from sayso.claiming import Claiming
from sayso.digest import canonical
from sayso.errors import HALTED, InvalidRequest, NotApproved
from sayso.records import TAKEN, Claim, Details, Json, Request
from sayso.steps import Steps

_LONGEST_QUOTED = 2000

_DO_NOT_RETRY = "Do not repeat it or work around this."
_ALREADY_RAN = "This call was already approved and started once, so it was not run again. Check its effect first."
_ADVICE = {
    "pending": "It is waiting for a person's approval. Repeat exactly the same call later to get the answer.",
    "rejected": f"A reviewer rejected it. {_DO_NOT_RETRY}",
    "replan": "A reviewer asks for a different plan. Do not repeat it unchanged.",
    "denied": f"Policy denies it. {_DO_NOT_RETRY}",
    "expired": "Its approval request expired with no decision to run it. Ask the user before you try it again.",
    "withdrawn": "Its approval request was withdrawn. Ask the user before you try it again.",
    "unreachable": "The approval gate cannot be reached. Tell the user; do not work around the gate.",
}
_REVOKED = f"A reviewer revoked its approval. {_DO_NOT_RETRY}"
_GAVE_UP = f"This call was not run. Nobody answered in time. {_ADVICE['withdrawn']}"
STOP_NOW = (
    "A person has halted this agent. Stop now: make no further tool calls, "
    "do not work around this, and tell the user that you were halted."
)
_STOP = f"This call was not run. {STOP_NOW}"
_NO_APPROVAL = "No approval could be had for it. Tell the user; do not work around the gate."


class Ruling(NamedTuple):
    """A call may run only if it has a `claim`, and then only with `claim.args`."""

    claim: Claim | None
    status: str
    message: str | None
    """For the model. A refusal always has one; a claim has one if the reviewer edited or commented."""
    request: Request | None = None

    @staticmethod
    def granting(claim: Claim, asked: Mapping[str, Any]) -> "Ruling":
        notes = []
        if edits := edits_in(claim, asked):
            notes.append(f"A reviewer edited this call before approving it. It ran with: {_quoted(edits)}.")
        if claim.request.comment:
            notes.append(f"The reviewer says: {claim.request.comment}")
        return Ruling(claim, "claimed", " ".join(notes) or None, claim.request)

    @staticmethod
    def refusing(error: NotApproved | InvalidRequest) -> "Ruling":
        if isinstance(error, InvalidRequest):
            return Ruling(None, "invalid", f"This call was not run. {error} {_NO_APPROVAL}")
        if error.reason == HALTED:
            return Ruling(None, error.status, _STOP, error.request)
        advice = _REVOKED if error.reason == "revoked" else _ADVICE.get(error.status, _NO_APPROVAL)
        parts = [_ALREADY_RAN if error.status in TAKEN else f"This call was not run. {advice}"]
        if error.comment:
            parts.append(f"{'The cause' if error.status == 'denied' else 'The reviewer says'}: {error.comment}")
        else:
            parts.append(f"({error})")
        return Ruling(None, error.status, " ".join(parts), error.request)


def rule_on(
    api: Claiming,
    tool: str,
    args: Mapping[str, Any],
    *,
    key: str | None = None,
    timeout: float | None = None,
    on_pending: Callable[[Request], object] | None = None,
    **details: Unpack[Details],
) -> Steps[Ruling]:
    """`ask`, for a call that a model made: every way of not getting a yes becomes words for that model."""
    try:
        claim = yield from api.ask(tool, args, key=key, timeout=timeout, on_pending=on_pending, **details)
    except (NotApproved, InvalidRequest) as error:
        refusal = Ruling.refusing(error)
        if refusal.status == "pending" and key is None and not details.get("rejoin"):  # `ask` has withdrawn it.
            return refusal._replace(status="withdrawn", message=_GAVE_UP)
        return refusal
    return Ruling.granting(claim, args)


def edits_in(claim: Claim, asked: Mapping[str, Any]) -> Json:
    """Compared as JSON, because to Python `True == 1`."""
    return {
        name: value
        for name, value in claim.args.items()
        if name not in asked or canonical(value) != canonical(asked[name])
    }


def _quoted(values: Json) -> str:
    text = json.dumps(values, ensure_ascii=False)
    return text if len(text) <= _LONGEST_QUOTED else f"{text[:_LONGEST_QUOTED]}… (cut short here)"
