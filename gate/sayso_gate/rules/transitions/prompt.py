"""A coding agent may raise its own prompt for a call that people have just approved. Their yes answers it, once."""

import hmac

from msgspec.structs import replace

from sayso_gate.model.action import Action
from sayso_gate.model.change import Change
from sayso_gate.model.errors import Conflict
from sayso_gate.model.lifecycle import amend
from sayso_gate.model.request import Request, Status
from sayso_gate.rules.policy.assess import assess
from sayso_gate.rules.transitions.claim import policy_objects, require_own_action
from sayso_gate.rules.transitions.context import Context, record


def answer_prompt(context: Context, request: Request, action: Action, workflow: str, claim_key: str) -> Change | None:
    """None: this very attempt has already won. A claim keeps its contents for a minute, which bounds the time."""
    require_own_action(request)
    prompt_hash = context.keys.lookup_hash("prompt", claim_key, action.digest())
    if request.status is not Status.CLAIMED or request.contents is None:
        raise _not_covered("It was not claimed within the last minute.")
    if hmac.compare_digest(request.prompt_hash or b"", prompt_hash):
        return None
    if request.prompt_hash or not request.prompt_may_follow:
        raise _not_covered("It has answered a prompt already.")
    if request.automatic:  # a grant for the sandbox says nothing about leaving it
        raise _not_covered("No person approved it.")
    if workflow != request.workflow or not _is_same_call(request.contents.action, action):
        raise _not_covered("It is for another call.")
    now = assess(context.config, request.requester, action, request.on_behalf_of, request.risk, for_people=True)
    asks_for_more = now.verdict == "ask" and (now.route != request.route or now.rule not in (None, request.rule))
    if now.verdict == "deny" or asks_for_more or policy_objects(context, request, {}):
        raise _not_covered("Policy asks for more.")
    return record(context, request, amend(request, prompt_hash=prompt_hash), "prompt_answered")


def _is_same_call(approved: Action, prompted: Action) -> bool:
    """Codex may reveal only at its prompt that a command leaves the sandbox."""
    escalated = replace(approved, args={"sandbox_permissions": "require_escalated"} | approved.args)
    return prompted.call_digest() in (approved.call_digest(), escalated.call_digest())


def _not_covered(why: str) -> Conflict:
    return Conflict("not_covered", f"This approval does not answer the prompt. {why}")
