"""The routes that a coding agent's hook needs, besides those of any requester."""

from functools import partial

from sayso_gate.api.endpoint import ApiCall, Endpoint
from sayso_gate.api.models import AgentBody, Body, Label, LeaseSeconds, Name
from sayso_gate.engine.workers import offload, size_of
from sayso_gate.model.action import Action
from sayso_gate.model.view import RequestView
from sayso_gate.rules.screening import Screening, screen
from sayso_gate.rules.transitions.prompt import answer_prompt


class NewScreening(Body, frozen=True):
    action: Action
    workflow: Label | None = None
    agent: AgentBody | None = None


class Prompt(Body, frozen=True):
    action: Action
    workflow: Label
    claim_key: Name


class Lease(Body, frozen=True):
    waiter: Name  # as in the Sayso-Waiter header
    seconds: LeaseSeconds | None = None


async def screen_action(call: ApiCall, body: NewScreening) -> Screening:
    """Learn whether a deny or ask rule holds for an action. No request is stored, and nothing is approved."""
    call.services.agents.heard(call.caller.name, body.workflow, body.agent.record if body.agent else None)
    if call.services.epochs.is_halted(call.caller.name):
        return Screening(clear=False)  # the request that follows is denied, and says why
    return await offload(size_of(body.action), screen, call.services.rights.config, call.caller.name, body.action)


async def answer_hosts_prompt(call: ApiCall, body: Prompt) -> RequestView:
    """Use a person's yes, just claimed with `prompt_may_follow`, for the host's own prompt about that call. Once."""
    step = partial(answer_prompt, action=body.action, workflow=body.workflow, claim_key=body.claim_key)
    requests = call.services.requests
    size = size_of(body.action)
    request = await requests.apply_own(call.caller, call.id, step, reads_contents=True, adds=size, permits=True)
    return await call.view(request)


async def renew_lease(call: ApiCall, body: Lease) -> Lease:
    """Have a waiter leave the request unless it calls again within `seconds`. Without them, end the lease."""
    await call.services.waiter_leases.renew(call.caller, call.id, body.waiter, body.seconds)
    return body


ENDPOINTS = (
    Endpoint("POST", "/v1/screenings", screen_action, NewScreening, "requester"),
    Endpoint("POST", "/v1/requests/{id}/prompt", answer_hosts_prompt, Prompt, "requester"),
    Endpoint("POST", "/v1/requests/{id}/lease", renew_lease, Lease, "requester"),
)
