"""Many actions on one card. Each is an ordinary request, and is claimed only when its turn comes."""

import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import quote

from sayso.batch_items import Failed, Item, Outcome, Work, work_of
from sayso.calling import Calling
from sayso.claiming import Claiming
from sayso.current import holding
from sayso.errors import NotApproved, Refused, Unreachable
from sayso.link import SHORT_PATIENCE
from sayso.records import Claim, Request, Result
from sayso.routes import LEAST_TIME_BETWEEN_POLLS, OPEN, call_deadline, deadline_in, poll_deadline, without_none
from sayso.steps import Await, Pause, Steps
from sayso.submission import Submission, bundle, prepare, random_key

_BATCHES = "/v1/batches"
_LONGEST_HOLD = 2.0  # The gate holds a poll until every item has its answer, and the first must not wait for that.


class Batch(NamedTuple):
    id: str
    requests: list[Request]


class Batching(Claiming, Calling):
    def batch(
        self,
        items: Iterable["Item | partial[Any]"],
        *,
        summary: str | None = None,
        workflow: str | None = None,
        plan: bool = False,
        key: str | None = None,
        timeout: float | None = None,
        on_pending: Callable[[Request], object] | None = None,
        on_outcome: Callable[[Outcome], object] | None = None,
    ) -> Steps[Sequence[Outcome]]:
        """Ask about up to 100 items at once, run each as it is approved, and return their outcomes in order.

        An item that is refused or fails does not stop the others, unless they are a `plan`, which runs strictly in
        turn. What is left is withdrawn, except at the `timeout` of a caller that can come back by its `key`.
        """
        works = [work_of(item) for item in items]
        if any(work.awaits for work in works):
            yield Await(_nothing())  # A blocking client refuses this now, before anyone is asked.
        submissions = []
        for work in works:
            details = yield from work.live.evaluate_all(work.args)
            own_key = details.pop("key", None)
            submission = prepare(work.tool, work.args, own_key, details, runner="requester" if work.run else "gate")
            submissions.append((submission, own_key is not None))
        waiter, deadline = random_key(), deadline_in(timeout)
        batch = yield from self.submit_batch(submissions, key, waiter, deadline, summary=summary, workflow=workflow)

        left = dict(enumerate(batch.requests))
        outcomes: list[Outcome] = []
        cause = None
        is_fresh = True  # Answers may arrive unseen while an item takes its turn.
        try:
            while left:
                next_up = {position: left[position] for position in ([min(left)] if plan else left)}
                position = next((at for at, request in next_up.items() if request.status != "pending"), None)
                if position is None:
                    if time.monotonic() >= deadline:
                        break
                    first = min(next_up)
                    if on_pending and not is_fresh:
                        left[first] = yield from self._get(left[first], poll_deadline(left[first], deadline) + 1)
                        is_fresh = left[first].status == "pending"
                        continue
                    if on_pending:
                        on_pending(left[first])
                    left |= yield from self._await_any(batch.id, next_up, deadline)
                    continue
                turn = yield from self._take_turn(position, left[position], works[position], deadline)
                is_fresh = False
                if isinstance(turn, Request):
                    left[position] = turn
                    continue
                del left[position]
                outcomes.append(turn)
                if on_outcome:
                    on_outcome(turn)
                if plan and not turn.ok:
                    break
        except GeneratorExit:
            raise
        except NotApproved as error:  # The gate is away. The caller must still learn what has run.
            cause = error
        except BaseException:
            yield from self.leave(left.values(), waiter)
            raise

        # A plan that has broken off is over for everyone. One whose step is running elsewhere is not.
        is_over = plan and any(not each.ok and each.request.status not in (*OPEN, "claimed") for each in outcomes)
        if key is None or is_over:
            unfinished = [*left.values(), *(outcome.request for outcome in outcomes)]
            left = dict(zip(left, (yield from self.leave(unfinished, None if is_over else waiter)), strict=False))
        outcomes += (Outcome.refused(position, request, cause) for position, request in left.items())
        return sorted(outcomes, key=lambda outcome: outcome.position)

    def submit_batch(
        self, items: Sequence[tuple[Submission, bool]], key: str | None, waiter: str, deadline: float, **texts: Any
    ) -> Steps[Batch]:
        """Create all or none. Each item comes with whether its own key is to name it."""
        body, headers = bundle(items, key, waiter, without_none(texts))

        def post(give_up_at: float) -> Steps[Batch]:
            answer = yield from self._link.exchange("POST", _BATCHES, body, headers=headers, deadline=give_up_at)
            described = answer.get("items")
            if not isinstance(described, list) or len(described) != len(items):
                raise NotApproved("The gate's answer does not hold the items of this batch.")
            asked = (submission.canonical_action for submission, _ in items)
            return Batch(str(answer.get("id")), [*map(Request, described, asked)])

        try:
            return (yield from post(call_deadline(deadline, self._link.reconnect_for)))
        except (GeneratorExit, NotApproved):
            raise
        except BaseException:
            with suppress(NotApproved):  # One that was cut off may have arrived. Only a repeat tells its ids.
                batch = yield from post(time.monotonic() + SHORT_PATIENCE)
                yield from self.leave(batch.requests, waiter)
            raise

    def leave(self, requests: Iterable[Request], waiter: str | None) -> Steps[Sequence[Request]]:
        """Withdraw those that are open, and return each as last seen. A gate that is away is tried only once."""
        latest = [*requests]
        with suppress(Unreachable):
            for position, request in enumerate(latest):
                if request.status in OPEN:
                    latest[position] = yield from self._leave_one(request, waiter)
        return latest

    def _leave_one(self, request: Request, waiter: str | None) -> Steps[Request]:
        deadline = time.monotonic() + min(self._link.reconnect_for, SHORT_PATIENCE)
        with suppress(Refused):  # It has ended meanwhile.
            return (yield from self._withdraw(request, waiter, deadline))
        with suppress(Refused):
            return (yield from self._get(request, deadline))
        return request

    def _await_any(self, batch_id: str, pending: dict[int, Request], deadline: float) -> Steps[dict[int, Request]]:
        """The items as they are once any has its answer, or at the deadline."""
        position, first = next(iter(pending.items()))
        if len(pending) == 1:
            return {position: (yield from self._poll(first, deadline))}
        while all(each.status == "pending" for each in pending.values()) and (now := time.monotonic()) < deadline:
            patience = max(poll_deadline(each, deadline) for each in pending.values())
            answer = yield from self._link.exchange(
                "GET",
                f"{_BATCHES}/{quote(batch_id, safe='')}",
                deadline=patience + 1,
                poll_until=min(patience, now + _LONGEST_HOLD),
            )
            described = {each.id: each.data for each in map(Request, answer.get("items") or ())}
            pending = {at: Request(described.get(each.id), each.asked) for at, each in pending.items()}
            if all(each.status == "pending" for each in pending.values()):
                yield Pause(max(min(now + LEAST_TIME_BETWEEN_POLLS, deadline) - time.monotonic(), 0))
        return pending

    def _take_turn(self, position: int, request: Request, work: Work, deadline: float) -> Steps[Outcome | Request]:
        """How the item ended, or its request if that has been asked again."""
        try:
            if work.run is None:
                called = yield from self._try_call(request, work.live, deadline)
                return Outcome(position, called.request, called) if isinstance(called, Result) else called
            claim = yield from self._try_claim(request, work.live, deadline)
        except Unreachable:
            raise  # The others would only wait for the same gate.
        except Exception as error:
            return Outcome.refused(position, request, error)
        if isinstance(claim, Request):
            return claim
        try:
            with holding(claim):
                value = work.run(claim)
            if isinstance(value, Awaitable):
                value = yield Await(_held(claim, value))
        except GeneratorExit:
            raise
        except BaseException as error:
            # An error's text may hold secrets.
            note = str(error) if isinstance(error, Failed) else type(error).__name__
            ended = yield from self._conclude(claim.request, note)
            if not isinstance(error, Exception):
                raise
            return Outcome(position, ended, error=error)
        return Outcome(position, (yield from self._conclude(claim.request, None)), value)


async def _nothing() -> None:
    pass


async def _held(claim: Claim, running: Awaitable[Any]) -> Any:
    with holding(claim):
        return await running
