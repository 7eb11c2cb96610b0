"""Erases history, for one reviewer or up to a moment, without breaking the audit trail's chain.

A `Scope` says what is erased, and this module walks the tables a window of rows at a time. An erasure that someone asks
for is first recorded in the trail, so that it can be repeated on a restored backup. Open requests are left alone, and
no erasure may let an action pass that would have been asked about.

An erasure is not one transaction. Every step can be repeated, so one that was cut short is completed by running it
again.
"""

from time import monotonic
from typing import Annotated

from msgspec import Meta, Struct

from sayso_gate.engine.clock import Clock
from sayso_gate.engine.leases import Leases
from sayso_gate.engine.rights import Rights
from sayso_gate.features.audit.erasure import erase, redact
from sayso_gate.features.erasure.scopes import Before, Comments, Person, Restored, Scope
from sayso_gate.features.learning.recall import Recall
from sayso_gate.features.people.sign_in import CHANNEL as INBOX
from sayso_gate.model.change import Event
from sayso_gate.model.json import Json
from sayso_gate.model.keys import Keys
from sayso_gate.model.learning import EVERYONE
from sayso_storage import agents, chats, erasure, horizon, limits
from sayso_storage.audit import events as audit
from sayso_storage.audit.chain import locked_chain
from sayso_storage.backup.recovery import Erasures
from sayso_storage.db.database import Database
from sayso_storage.erasure import HISTORY_ERASED, Table, Window
from sayso_storage.people import digests, roster, sign_ins
from sayso_storage.requests import results

SWEEP_SECONDS = 3600


# Entries go first, so that nothing learned applies while the rest is being erased.
_TABLES: tuple[Table, ...] = ("marks", "decisions", "requests", "audit_events")
_START = "0:"
_PAST_ENTRIES = "1:"
_RESTORED = {"why": "restored", "ordered_by": "gate"}
_RETENTION = {"why": "retention", "ordered_by": "gate"}

Cursor = Annotated[str, Meta(pattern=r"^(?:[013]:[0-9]{0,18}|2:[0-9a-f]{0,20})$")]  # a table's number and an id in it


class Erased(Struct):
    """How much was erased."""

    decisions: int = 0
    requests: int = 0
    events: int = 0
    open_requests: Annotated[int, Meta(description="Left as they are. Erase again once they have finished.")] = 0
    next: Annotated[str | None, Meta(description="If set, there is more to do: pass it as `after`.")] = None


class Eraser:
    def __init__(
        self, database: Database, rights: Rights, recall: Recall, leases: Leases, keys: Keys, clock: Clock
    ) -> None:
        self._database = database
        self._rights = rights
        self._recall = recall
        self._leases = leases
        self._keys = keys
        self._clock = clock
        self._unfinished: dict[tuple[str, bool], tuple[str, int]] = {}  # where each erasure stopped, and its order

    async def erase_history(
        self, reviewer: str, *, by_operator: bool = False, after: str | None = None, seconds: float | None = None
    ) -> Erased:
        """One reviewer's, or with `EVERYONE` all of it. With `seconds`, it may stop early and set `next`.

        Who decided what is erased only `by_operator`.
        """
        now = self._clock.now()
        stopped_at, order = self._unfinished.pop((reviewer, by_operator), (None, 0))
        if after is None or after != stopped_at:  # a caller may make up `after`, so that alone shows no earlier order
            facts = {"reviewer": reviewer, "by_operator": by_operator}
            order = await audit.append(self._database, Event(kind=HISTORY_ERASED, request_id=None, content=facts), now)
        # An erasure's record stays for ever, so it points to the order and holds no name itself.
        cause = {"why": "asked", "ordered_by": "operator" if by_operator else "reviewer", "order": order}
        scope = Before(now) if reviewer == EVERYONE else self._scope_of(reviewer, by_operator)
        erased = await self._erase(scope, cause, after=after, seconds=seconds)
        if erased.next:
            self._unfinished[reviewer, by_operator] = erased.next, order
        else:  # not earlier, or the reviewer could not go on from the inbox
            await sign_ins.drop_of(self._database, None if reviewer == EVERYONE else reviewer)
        return erased

    async def finds_trace_of(self, reviewer: str) -> bool:
        """Whether anything bears the name, if only the record of an earlier erasure. It may read all of history."""
        database, person = self._database, Person(reviewer, {})
        if await erasure.has_rows_of_own(database, reviewer):
            return True
        async for window in erasure.windows(database, "audit_events"):
            for event in (await erasure.events_in(database, window, person.selection)).values():
                if event.content.get("reviewer") == reviewer or person.remains_of_event(event) != event.content:
                    return True
        async for window in erasure.windows(database, "requests"):
            if any(one and person.names(one) for one in await erasure.requests_in(database, window, person.selection)):
                return True
        return False

    async def repeat(self, erasures: Erasures) -> None:
        """Erase from a restored backup what had been erased since it was taken."""
        for reviewer, by_operator in erasures.reviewers:
            await self._erase(self._scope_of(reviewer, by_operator), _RESTORED)
        if erasures.before:
            await self._erase(Before(erasures.before), _RESTORED)
        if erasures.everything:
            await self._erase(Restored(self._clock.now()), _RESTORED, after=_PAST_ENTRIES)

    def _scope_of(self, reviewer: str, by_operator: bool) -> Comments:
        known = self._rights.config.reviewers.get(reviewer)
        accounts = dict(known.chat_ids) if known else {}
        if known and known.subject:  # a refused sign-on may name only that
            accounts[INBOX] = known.subject
        return (Person if by_operator else Comments)(reviewer, accounts)

    async def sweep_history(self) -> None:
        async with self._clock.then_sleep(SWEEP_SECONDS):
            await self.erase_old_history()

    async def erase_old_history(self) -> None:
        """Does nothing while another replica is at it."""
        if retention := self._rights.config.retention:
            old = Before(self._clock.now() - retention)
            await self._leases.run("retention", lambda: self._erase(old, _RETENTION))

    async def _erase(
        self, scope: Scope, cause: Json, *, after: str | None = None, seconds: float | None = None
    ) -> Erased:
        erased, started = Erased(next=after or _START), monotonic()
        if type(scope) is Before:  # first, so that no report counts what is half erased
            await horizon.advance(self._database, scope.moment)
        while erased.next:
            number, _, position = erased.next.partition(":")
            table = _TABLES[int(number)]
            window = await erasure.window_after(self._database, table, position)
            await self._erase_window(scope, table, window, cause, erased)
            if not window.final:
                erased.next = f"{number}:{window.last}"
            else:
                erased.next = None if table == _TABLES[-1] else f"{int(number) + 1}:"
            if erased.next and seconds is not None and monotonic() - started >= seconds:
                return erased
        if isinstance(scope, Before):
            await agents.drop_before(self._database, scope.moment)
            await results.drop_before(self._database, scope.moment)
            await limits.drop_labels_before(self._database, scope.moment)
        elif isinstance(scope, Person):
            await digests.unsubscribe(self._database, scope.name)
        await self._drop_notes(scope)
        await self._drop_absences(scope)
        return erased

    async def _erase_window(self, scope: Scope, table: Table, window: Window, cause: Json, erased: Erased) -> None:
        database, selection = self._database, scope.selection
        match table:
            case "marks":
                await self._erase_entries(scope, window)
            case "decisions":
                erased.decisions += await erasure.erase_decisions(database, window, selection)
            case "requests":
                await self._erase_requests(scope, window, erased)
            case "audit_events":
                erased.events += await self._erase_events(scope, window, cause)
                if isinstance(scope, Person):
                    erased.events += await self._unlist(scope, window, cause)

    async def _erase_entries(self, scope: Scope, window: Window) -> None:
        """A record's rate rises when it loses a refusal, which must not unlock it. So a locked one starts anew."""
        for key, reviewer in await erasure.records_losing_a_refusal(self._database, window, scope.selection):
            patterns = await self._recall.patterns([key])
            if not (patterns and await self._recall.has_earned(patterns[0], [reviewer])):
                await erasure.drop_approvals(self._database, key, reviewer)
        await erasure.erase_entries(self._database, window, scope.selection)

    async def _erase_events(self, scope: Scope, window: Window, cause: Json) -> int:
        events = await erasure.events_in(self._database, window, scope.selection)
        left = {event_id: scope.remains_of_event(event) for event_id, event in events.items()}
        whole = [event_id for event_id, facts in left.items() if facts is None]
        in_part = [event_id for event_id, facts in left.items() if facts not in (None, events[event_id].content)]
        if not whole and not in_part:
            return 0
        keys, now = self._keys, self._clock.now()
        async with locked_chain(self._database) as chain:
            count = await erase(chain, whole, keys, now, **cause)
            return count + await redact(chain, in_part, scope.remains_of_event, keys, now, **cause)

    async def _unlist(self, person: Person, window: Window, cause: Json) -> int:
        events = await erasure.events_in(self._database, window, person.selection, under_way=True)
        naming = [event_id for event_id, event in events.items() if person.unlisted(event) != event.content]
        if not naming:
            return 0
        async with locked_chain(self._database) as chain:
            return await redact(chain, naming, person.unlisted, self._keys, self._clock.now(), **cause)

    async def _erase_requests(self, scope: Scope, window: Window, erased: Erased) -> None:
        """A request with a timer is open, or its claim may yet be repeated, so it is left alone.

        So is one that a newer release has written.
        """
        while True:
            found = await erasure.requests_in(self._database, window, scope.selection)
            over = [request for request in found if request and request.due_at is None]
            colleagues = await erasure.commented_by_colleagues(self._database, over, scope.selection)
            finished = [remains for request in over if (remains := scope.remains(request, request.id in colleagues))]
            if questions := [request.id for request in finished if request.question]:  # their exact answers
                await results.drop_bodies(self._database, questions)
            landed = (
                await erasure.rewrite(self._database, finished, emptied=isinstance(scope, Before)) if finished else 0
            )
            erased.requests += landed
            if landed == len(finished):  # otherwise an outcome or a reason came in between
                erased.open_requests += sum(not one or bool(one.due_at and scope.names(one)) for one in found)
                return

    async def _drop_absences(self, scope: Scope) -> None:
        if isinstance(scope, Before):
            await roster.drop_absences_before(self._database, scope.moment)
        else:
            await roster.drop_absence(self._database, scope.name)
        await self._rights.refresh()

    async def _drop_notes(self, scope: Scope) -> None:
        if isinstance(scope, Before):
            await chats.drop_notes_before(self._database, scope.moment)
        else:
            for channel, user in scope.chat_ids.items():
                await chats.drop_notes_of(self._database, channel, user)
