"""For adapters that await: the key of a model's tool call, and its run under a claim."""

import hashlib
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from sayso.clients import AsyncGate
from sayso.current import holding
from sayso.records import Claim


def key_of_call(*parts: object) -> str:
    """Hashed, because a model chooses the length and the characters of some parts."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


@asynccontextmanager
async def running(gate: AsyncGate, claim: Claim) -> AsyncIterator[None]:
    """Makes the claim the current one for the block, and reports how the block ended."""
    try:
        with holding(claim):
            yield
    except GeneratorExit:
        raise  # A coroutine that is being closed may not await.
    except BaseException as error:
        await gate.conclude(claim.request, type(error).__name__)  # An error's text may hold secrets.
        raise
    await gate.conclude(claim.request, None)
