"""Calls that share a request, by its key or by `rejoin`. One that leaves must not withdraw it from the others."""

from msgspec.structs import replace

from sayso_gate.model.change import Change, Guards
from sayso_gate.model.lifecycle import Move, advance, amend, require
from sayso_gate.model.request import OPEN, Request
from sayso_gate.rules.transitions.context import Context, record

MOST_WAITERS = 16  # then the rest count as one that never leaves, so a job that polls by its key costs no more writes
_UNNAMED = ""


def first_waiter(context: Context, request: Request, name: str | None) -> Request:
    return replace(request, waiters=(waiter_hash(context, name),)) if name and request.status in OPEN else request


def join(context: Context, request: Request, name: str | None) -> Change | None:
    waiters = request.waiters or (_UNNAMED,)
    waiter = waiter_hash(context, name) if name and len(waiters) < MOST_WAITERS else _UNNAMED
    # What was approved at birth is about to be claimed, and is known as such by its version.
    if request.status not in OPEN or request.automatic or waiter in waiters:
        return None
    return _with_waiters(context, request, (*waiters, waiter))


def withdraw(context: Context, request: Request, name: str | None = None) -> Change | None:
    """With a waiter's name, only that one leaves, and the request is withdrawn if it was the last."""
    require(request, Move.WITHDRAW)
    return _leave(context, request, waiter_hash(context, name) if name else None, reason=None)


def abandon(context: Context, request: Request, waiter: str) -> Change | None:
    """The lease of the waiter with this hash has lapsed."""
    return _leave(context, request, waiter, reason="abandoned") if request.status in OPEN else None


def _leave(context: Context, request: Request, waiter: str | None, reason: str | None) -> Change | None:
    others = tuple(each for each in request.waiters or (_UNNAMED,) if each != waiter) if waiter else ()
    if not others:
        return record(context, request, advance(request, Move.WITHDRAW, reason=reason), Move.WITHDRAW)
    return _with_waiters(context, request, others) if len(others) < len(request.waiters) else None


def _with_waiters(context: Context, request: Request, waiters: tuple[str, ...]) -> Change:
    """Nothing that anyone decides on changes, so there is no event."""
    return Change(before=request, after=amend(request, waiters=waiters), events=(), guards=Guards(context.epoch))


def waiter_hash(context: Context, name: str) -> str:
    return context.keys.lookup_hash("waiter", name.encode(errors="replace"))[:8].hex()
