"""The routes under /v1/learning: a reviewer's own records. The operator's commands run the same operations."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import wraps
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from sayso_gate.api.endpoint import Call, Endpoint
from sayso_gate.api.models import Body, Name
from sayso_gate.core import Core
from sayso_gate.errors import Invalid
from sayso_gate.learning import controls, listing
from sayso_gate.learning.listing import DecisionPage, PatternPage, Switch
from sayso_gate.privacy import erasure
from sayso_gate.privacy.erasure import Cursor, Erased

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
    after: Annotated[str, Meta(pattern="^[0-9a-f]{64}$")] | None = None


class PatternChoice(Body, frozen=True):
    pattern: Annotated[Name, Meta(description="Its `id`.")]


class KeepAsking(PatternChoice, frozen=True):
    undo: bool = False


class Automatic(Body, frozen=True):
    on: bool
    tool: Annotated[Name | None, Meta(description="Without one, the switch for all tools.")] = None


class Erasure(Body, frozen=True):
    confirm: Annotated[bool, Meta(description="Must be true. An erasure cannot be undone.")]
    after: Cursor | None = None


class Changed(Struct, frozen=True):
    """The pattern that was changed."""

    name: str


class Switches(Struct, frozen=True):
    switched_off: list[Switch]


async def list_decisions(core: Core, owner: Owner, query: DecisionQuery) -> DecisionPage:
    """List your decisions, newest first. Pass `next` as `after` for the following page."""
    return await listing.decisions(core, owner.reviewer, query.limit, query.after)


async def list_patterns(core: Core, owner: Owner, query: PatternQuery) -> PatternPage:
    """List your patterns. Pass `next` as `after` for the following page."""
    return await listing.patterns(core, owner.reviewer, query.limit, query.after)


async def forget_pattern(core: Core, owner: Owner, body: PatternChoice) -> Changed:
    """Wipe your record and grants on a pattern."""
    return Changed(await controls.forget(core, owner.reviewer, body.pattern, by_operator=owner.by_operator))


async def revoke_grants(core: Core, owner: Owner, body: PatternChoice) -> Changed:
    """Take back your grants on a pattern."""
    return Changed(await controls.revoke(core, owner.reviewer, body.pattern, by_operator=owner.by_operator))


async def keep_asking(core: Core, owner: Owner, body: KeepAsking) -> Changed:
    """Never let a pattern pass on your record, or undo that."""
    control = controls.undo_keep_asking if body.undo else controls.keep_asking
    key = await controls.key_of(core, owner.reviewer, body.pattern)
    return Changed(await control(core, owner.reviewer, key, by_operator=owner.by_operator))


async def set_automatic(core: Core, owner: Owner, body: Automatic) -> Switches:
    """Turn automatic approval on your record off or on, altogether or for one tool."""
    await controls.set_automatic(core, owner.reviewer, on=body.on, tool=body.tool, by_operator=owner.by_operator)
    return Switches(await listing.switched_off(core, owner.reviewer))


async def erase_history(core: Core, owner: Owner, body: Erasure) -> Erased:
    """Erase your history. While the answer has a `next`, call again with it as `after`."""
    if not body.confirm:
        raise Invalid("not_confirmed", "An erasure cannot be undone. Send `confirm: true` to go ahead.")
    seconds = None if owner.by_operator else ERASING_SECONDS
    return await erasure.erase_history(
        core, owner.reviewer, by_operator=owner.by_operator, after=body.after, seconds=seconds
    )


@dataclass(frozen=True)
class Operation:
    method: Literal["GET", "POST"]
    run: Callable[[Core, Owner, Any], Awaitable[object]]
    takes: type

    def endpoint(self, name: str) -> Endpoint:
        @wraps(self.run)
        async def as_caller(call: Call, given: object) -> object:
            return await self.run(call.core, Owner(call.caller.name), given)

        looks_up = issubclass(self.takes, PatternChoice)
        return Endpoint(self.method, f"/v1/learning/{name}", as_caller, self.takes, "reviewer", looks_up=looks_up)


OPERATIONS = {
    "decisions": Operation("GET", list_decisions, DecisionQuery),
    "patterns": Operation("GET", list_patterns, PatternQuery),
    "forget": Operation("POST", forget_pattern, PatternChoice),
    "revoke": Operation("POST", revoke_grants, PatternChoice),
    "keep-asking": Operation("POST", keep_asking, KeepAsking),
    "automatic": Operation("POST", set_automatic, Automatic),
    "erase": Operation("POST", erase_history, Erasure),
}
ENDPOINTS = tuple(operation.endpoint(name) for name, operation in OPERATIONS.items())
