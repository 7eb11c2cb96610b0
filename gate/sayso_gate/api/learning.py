"""The routes under /v1/learning: a reviewer's own records. The operator's commands run the same operations."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import wraps
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from sayso_gate.api.endpoint import ApiCall, Endpoint
from sayso_gate.api.models import Body, Name
from sayso_gate.features.erasure.eraser import Cursor, Erased
from sayso_gate.features.learning.listing import DecisionPage, PatternPage, Switch
from sayso_gate.features.learning.outcome import Changed
from sayso_gate.features.learning.pattern_view import State
from sayso_gate.features.learning.unasked import UnaskedPage
from sayso_gate.features.ranking import SKIP
from sayso_gate.model.errors import Invalid
from sayso_gate.services import Services

ERASING_SECONDS = 5  # of one call, well within any client's timeout

Limit = Annotated[int, Meta(ge=1, le=200)]


@dataclass(frozen=True)
class Owner:
    """Whose records an operation is about."""

    reviewer: str
    by_operator: bool = False


class DecisionQuery(Struct, frozen=True):
    limit: Limit = 50
    after: Annotated[str, Meta(pattern="^[0-9]{1,18}$")] | None = None


class PatternQuery(Struct, frozen=True):
    limit: Limit = 50
    after: Annotated[str, Meta(pattern=f"^([0-9a-f]{{64}})?{SKIP}$")] | None = None
    q: Annotated[str, Meta(description="Words that a pattern must hold.")] = ""
    state: State | None = None


class UnaskedQuery(Struct, frozen=True):
    limit: Limit = 50
    after: Annotated[str, Meta(pattern="^[0-9a-f]{20}$")] | None = None
    pattern: Annotated[Name | None, Meta(description="The `id` of one of your patterns.")] = None


class PatternChoice(Body, frozen=True):
    pattern: Annotated[Name, Meta(description="Its `id`.")]


class Revocation(PatternChoice, frozen=True):
    grant: Annotated[Name | None, Meta(description="The `id` of one of its grants. Without one, all of them.")] = None


class KeepAsking(PatternChoice, frozen=True):
    undo: bool = False


class Automatic(Body, frozen=True):
    on: bool
    tool: Annotated[Name | None, Meta(description="A tool or a command. Without one, the switch for all.")] = None


class Erasure(Body, frozen=True):
    confirm: Annotated[bool, Meta(description="Must be true. An erasure cannot be undone.")]
    after: Cursor | None = None


class Switches(Struct, frozen=True, omit_defaults=True):
    """What is switched off now, and what lets the calls through that have just been."""

    switched_off: list[Switch]
    still_passes_on: tuple[str, ...] = ()
    policy_may_allow: bool = False
    held: bool = False
    undone: tuple[Switch, ...] = ()  # what this call has switched back on


async def list_decisions(services: Services, owner: Owner, query: DecisionQuery) -> DecisionPage:
    """List your decisions, newest first. Pass `next` as `after` for the following page."""
    return await services.records.decisions(owner.reviewer, query.limit, query.after)


async def list_patterns(services: Services, owner: Owner, query: PatternQuery) -> PatternPage:
    """List your patterns, those that pass first. Pass `next` as `after` for the following page."""
    return await services.records.patterns(owner.reviewer, query.limit, query.after, query.q, query.state)


async def list_unasked(services: Services, owner: Owner, query: UnaskedQuery) -> UnaskedPage:
    """List what passed unasked on your record, newest first. Pass `next` as `after` for the following page."""
    key = None if query.pattern is None else await services.controls.key_of(owner.reviewer, query.pattern)
    return await services.unasked.page(owner.reviewer, query.limit, query.after, key)


async def forget_pattern(services: Services, owner: Owner, body: PatternChoice) -> Changed:
    """Wipe your record and grants on a pattern."""
    return await services.controls.forget(owner.reviewer, body.pattern, by_operator=owner.by_operator)


async def revoke_grants(services: Services, owner: Owner, body: Revocation) -> Changed:
    """Take back your grants on a pattern, and your record if that would let it pass instead."""
    return await services.controls.revoke(owner.reviewer, body.pattern, body.grant, by_operator=owner.by_operator)


async def keep_asking(services: Services, owner: Owner, body: KeepAsking) -> Changed:
    """Never let a pattern pass on your record, or undo that."""
    control = services.controls.undo_keep_asking if body.undo else services.controls.keep_asking
    key = await services.controls.key_of(owner.reviewer, body.pattern)
    return await control(owner.reviewer, key, by_operator=owner.by_operator)


async def set_automatic(services: Services, owner: Owner, body: Automatic) -> Switches:
    """Turn learned approval on your record off or on, altogether or for one tool."""
    before = await services.records.switched_off(owner.reviewer)
    changed = await services.controls.set_automatic(
        owner.reviewer, on=body.on, tool=body.tool, by_operator=owner.by_operator
    )
    switched_off = await services.records.switched_off(owner.reviewer)
    held, undone = await services.hold.in_force(), tuple(switch for switch in before if switch not in switched_off)
    return Switches(switched_off, changed.still_passes_on, changed.policy_may_allow, held, undone)


async def erase_history(services: Services, owner: Owner, body: Erasure) -> Erased:
    """Erase your history. While the answer has a `next`, call again with it as `after`."""
    if not body.confirm:
        raise Invalid("not_confirmed", "An erasure cannot be undone. Send `confirm: true` to go ahead.")
    seconds = None if owner.by_operator else ERASING_SECONDS
    return await services.eraser.erase_history(
        owner.reviewer, by_operator=owner.by_operator, after=body.after, seconds=seconds
    )


@dataclass(frozen=True)
class Operation:
    method: Literal["GET", "POST"]
    run: Callable[[Services, Owner, Any], Awaitable[object]]
    takes: type

    def endpoint(self, name: str) -> Endpoint:
        @wraps(self.run)
        async def as_caller(call: ApiCall, given: object) -> object:
            return await self.run(call.services, Owner(call.caller.name), given)

        looks_up = issubclass(self.takes, PatternChoice | UnaskedQuery)
        return Endpoint(self.method, f"/v1/learning/{name}", as_caller, self.takes, "reviewer", looks_up=looks_up)


OPERATIONS = {
    "decisions": Operation("GET", list_decisions, DecisionQuery),
    "patterns": Operation("GET", list_patterns, PatternQuery),
    "unasked": Operation("GET", list_unasked, UnaskedQuery),
    "forget": Operation("POST", forget_pattern, PatternChoice),
    "revoke": Operation("POST", revoke_grants, Revocation),
    "keep-asking": Operation("POST", keep_asking, KeepAsking),
    "automatic": Operation("POST", set_automatic, Automatic),
    "erase": Operation("POST", erase_history, Erasure),
}
ENDPOINTS = tuple(operation.endpoint(name) for name, operation in OPERATIONS.items())
