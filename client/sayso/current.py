"""The claim of the call that is running, for the code inside it."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar, Token

from sayso.errors import NoClaim
from sayso.records import Claim

# A list, emptied when the call ends: a task that the call started has a copy of the context, and may outlive it.
_held: ContextVar[list[Claim]] = ContextVar("sayso_claim")


def current_claim() -> Claim:
    """The claim under which this code runs, with its `receipt` and `credentials`. Raises `NoClaim` if there is none.

    Parallel calls each get their own. Tasks and `asyncio.to_thread` inherit it; pass the claim to a thread that you
    start yourself.
    """
    try:
        return _held.get()[0]
    except LookupError:
        raise NoClaim(
            "current_claim() works only while an approved call runs: inside a function under `guard`, or a tool that "
            "an adapter gates (with OpenAI Agents, one wrapped in `gated`). "
            "Start a thread of your own with contextvars.copy_context().run, or pass it the claim."
        ) from None


@contextmanager
def holding(claim: Claim) -> Iterator[None]:
    held = [claim]
    token: Token[list[Claim]] | None = _held.set(held)
    try:
        yield
    except GeneratorExit:
        token = None  # A coroutine that is collected is closed from another context, which cannot reset this one.
        raise
    finally:
        held.clear()
        if token:
            _held.reset(token)
