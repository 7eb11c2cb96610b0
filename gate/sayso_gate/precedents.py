"""What the past says about a new request that policy would put to people, read in one go."""

import asyncio
from typing import NamedTuple

from sayso_gate.core import Core
from sayso_gate.learning.lesson import Lesson
from sayso_gate.steps.context import Context
from sayso_gate.steps.create import REJECTION_MEMORY
from sayso_storage import request_search
from sayso_storage.marks import Marks
from sayso_storage.records import Request


class Precedents(NamedTuple):
    marks: Marks
    rejection: Request | None = None  # of the same action, a moment ago
    rejoinable: str | None = None  # the id of an equal call that can be taken up
    replayed: Request | None = None  # what the Idempotency-Key names; looked for only by a call that may rejoin


async def look_up(
    core: Core,
    context: Context,
    request: Request,
    lesson: Lesson | None,
    rejoin_hash: bytes | None,
    idempotency_hash: bytes | None,
) -> Precedents:
    marks = marks_on(core, lesson)
    if rejoin_hash:
        rejoinable = request_search.to_rejoin(core.database, rejoin_hash, context.now - REJECTION_MEMORY)
        rejection, replayed = _rejection(core, context, request), made_by_key(core, idempotency_hash)
        return Precedents(*await asyncio.gather(marks, rejection, rejoinable, replayed))
    if lesson and request.workflow:
        return Precedents(*await asyncio.gather(marks, _rejection(core, context, request)))
    return Precedents(await marks, await _rejection(core, context, request))  # at most one of them reads


async def marks_on(core: Core, lesson: Lesson | None) -> Marks:
    return await core.marks.look_up(lesson.keys) if lesson else {}


async def made_by_key(core: Core, idempotency_hash: bytes | None) -> Request | None:
    return await core.requests.by_idempotency(idempotency_hash) if idempotency_hash else None


async def _rejection(core: Core, context: Context, request: Request) -> Request | None:
    if not request.workflow:
        return None
    rejected = await request_search.rejected_since(core.database, request, context.now - REJECTION_MEMORY)
    return await core.requests.get(rejected) if rejected else None
