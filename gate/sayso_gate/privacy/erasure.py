"""Erases history in batches. An erasure that was cut short is completed by running it again."""

from time import monotonic
from typing import Annotated

from msgspec import Meta, Struct

from sayso_gate.audit.erasure import erase as erase_events
from sayso_gate.core import Core
from sayso_gate.privacy.scopes import HISTORY_ERASED, Before, Person, Scope
from sayso_storage import audit, channel_memory, erasure, roster, sign_ins
from sayso_storage.audit_chain import locked_chain
from sayso_storage.erasure import Table, Window
from sayso_storage.learning_records import EVERYONE
from sayso_storage.records import Event

# Marks go first, so that nothing learned applies while the rest is being erased.
_TABLES: tuple[Table, ...] = ("marks", "decisions", "requests", "audit_events")
_START = "0:"

Cursor = Annotated[str, Meta(pattern=r"^(?:[013]:[0-9]{0,18}|2:[0-9a-f]{0,20})$")]  # a table's number and an id in it


class Erased(Struct):
    """How much was erased."""

    decisions: int = 0
    requests: int = 0
    events: int = 0
    open_requests: Annotated[int, Meta(description="Left as they are. Erase again once they have finished.")] = 0
    next: Annotated[str | None, Meta(description="If set, there is more to do: pass it as `after`.")] = None


async def erase_history(
    core: Core, reviewer: str, *, by_operator: bool = False, after: str | None = None, seconds: float | None = None
) -> Erased:
    """Erase one reviewer's history, or with `EVERYONE` all of it. With `seconds`, it may stop early and set `next`."""
    now = core.clock.now()
    if after is None:
        facts = {"reviewer": reviewer, "by_operator": by_operator}
        await audit.append(core.database, Event(kind=HISTORY_ERASED, request_id=None, content=facts), now)
    known = core.config.reviewers.get(reviewer)
    scope = Before(now) if reviewer == EVERYONE else Person(reviewer, known.chat_ids if known else {})
    erased = await erase(core, scope, why="asked", after=after, seconds=seconds)
    if erased.next is None:  # not earlier, or the reviewer could not go on from the inbox
        await sign_ins.drop_of(core.database, None if reviewer == EVERYONE else reviewer)
    return erased


async def erase(
    core: Core, scope: Scope, *, why: str, after: str | None = None, seconds: float | None = None
) -> Erased:
    erased, started = Erased(next=after or _START), monotonic()
    while erased.next:
        number, _, position = erased.next.partition(":")
        table = _TABLES[int(number)]
        window = await erasure.window_after(core.database, table, position)
        await _erase_window(core, scope, table, window, why, erased)
        if not window.final:
            erased.next = f"{number}:{window.last}"
        else:
            erased.next = None if table == _TABLES[-1] else f"{int(number) + 1}:"
        if erased.next and seconds is not None and monotonic() - started >= seconds:
            return erased
    await _drop_notes(core, scope)
    await _drop_absences(core, scope)
    return erased


async def _erase_window(core: Core, scope: Scope, table: Table, window: Window, why: str, erased: Erased) -> None:
    database, selection = core.database, scope.selection
    match table:
        case "marks":
            await erasure.drop_marks(database, window, selection)
        case "decisions":
            erased.decisions += await erasure.drop_decisions(database, window, selection)
        case "requests":
            await _erase_requests(core, scope, window, erased)
        case "audit_events":
            events = await erasure.events_in(database, window, selection)
            if covered := [event_id for event_id, event in events.items() if scope.covers(event)]:
                async with locked_chain(database) as chain:
                    erased.events += await erase_events(core, chain, covered, why=why)


async def _erase_requests(core: Core, scope: Scope, window: Window, erased: Erased) -> None:
    """A request with a timer is open, or its claim may yet be repeated, so it is left alone."""
    while True:
        found = await erasure.requests_in(core.database, window, scope.selection)
        touched = [(request, remains) for request in found if (remains := scope.remains(request))]
        finished = [remains for request, remains in touched if request.due_at is None]
        landed = await erasure.rewrite(core.database, finished, emptied=isinstance(scope, Before)) if finished else 0
        erased.requests += landed
        if landed == len(finished):  # otherwise an outcome or a reason came in between
            erased.open_requests += len(touched) - len(finished)
            return


async def _drop_absences(core: Core, scope: Scope) -> None:
    if isinstance(scope, Before):
        await roster.drop_absences_before(core.database, scope.moment)
    else:
        await roster.drop_absence(core.database, scope.name)
    await core.roster.refresh()


async def _drop_notes(core: Core, scope: Scope) -> None:
    if isinstance(scope, Before):
        await channel_memory.drop_notes_before(core.database, scope.moment)
    else:
        for channel, chat in scope.chat_ids.items():
            await channel_memory.drop_notes_in(core.database, channel, chat)
