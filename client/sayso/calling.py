"""Having the gate make an approved call, so that the credential never reaches this process."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Unpack

from sayso.checking import intended_action
from sayso.details import BINDING, LiveDetails
from sayso.errors import HALTED, NotApproved, NotSent, OutcomeUnknown, Refused, ResultGone, SaysoError, Unreachable
from sayso.records import TAKEN, Details, Json, Request, Result
from sayso.routes import OPEN, Routes, call_deadline, deadline_in, path_of, seconds_left
from sayso.steps import Steps
from sayso.submission import digest_to_claim, prepare, random_key, updated

_LONGEST_CALL = 160.0  # Longer than the gate waits for any service.


@contextmanager
def warning_of_earlier_tries(key: str | None) -> Iterator[None]:
    """A gate that cannot be reached has not said what became of this key, so its call may have been made."""
    try:
        yield
    except Unreachable as error:
        if key is not None:
            warning = "If this key was used before, that call may have been made, so repeat it only with the same key."
            error.args = (f"{str(error).rstrip('.')}. {warning}",)
        raise


class Calling(Routes):
    def call(
        self,
        tool: str,
        args: Mapping[str, Any],
        *,
        key: str | None = None,
        timeout: float | None = None,
        on_pending: Callable[[Request], object] | None = None,
        **details: Unpack[Details],
    ) -> Steps[Result]:
        """Ask, wait, and have the gate make the call. Return the service's answer, whatever its status.

        `NotApproved` means that the call was not made. `OutcomeUnknown` means that it may have been: do not repeat it.
        The same `key` again sends nothing, and returns the first result. `timeout` bounds the wait for people.
        """
        live = LiveDetails(details)
        given = yield from live.evaluate_all(dict(args))
        can_return = key is not None or given.get("rejoin")
        waiter = given["waiter"] = given.get("waiter") or (random_key() if can_return else None)
        submission = prepare(tool, args, key, given, runner="gate")
        deadline = deadline_in(timeout)
        request = None
        try:
            with warning_of_earlier_tries(key):
                request = yield from self._take_up(submission, live, call_deadline(deadline, self._link.reconnect_for))
            while True:
                if request.status == "pending":
                    if on_pending:
                        on_pending(request)
                    request = yield from self._poll(request, deadline)
                attempt = yield from self._try_call(request, live, deadline)
                if isinstance(attempt, Result):
                    return attempt
                request = attempt
        except (GeneratorExit, OutcomeUnknown, ResultGone):
            raise
        except NotApproved as refusal:
            latest = refusal.request or request
            if latest and latest.status in OPEN and not can_return:
                yield from self._give_up(latest, refusal)
            raise
        except BaseException:
            yield from self._abandon(request or submission, waiter=waiter)
            raise

    def execute(self, request: Request | str) -> Steps[Result]:
        """Have the gate make an approved request's call. A repeat sends nothing, and returns the first result."""
        request = yield from self.get(request)
        return (yield from self._execute(request, 0))

    def tools(self) -> Steps[list[Json]]:
        """The tools that the gate calls for this requester, each with its `name`, `description` and `params`."""
        answer = yield from self._link.exchange("GET", "/v1/tools")
        return list(answer.get("items", ()))

    def _try_call(self, request: Request, live: LiveDetails, deadline: float) -> Steps[Result | Request]:
        """The service's answer, or the request as it needs another turn."""
        give_up_at = call_deadline(deadline, max(self._link.reconnect_for, seconds_left(request)))
        if request.status == "stale":
            return (yield from self._renew(request, live, give_up_at))
        if request.status == "approved":
            yield from self._require_unchanged(request, live)
        elif request.status not in TAKEN:
            raise NotApproved.of(request)
        try:
            return (yield from self._execute(request, give_up_at))
        except NotApproved as refusal:
            if not refusal.request or refusal.request.status not in ("stale", "pending"):
                raise
            return refusal.request

    def _require_unchanged(self, request: Request, live: LiveDetails) -> Steps[None]:
        """`execute` names no action, so it falls to the client to compare the approved one with what holds now."""
        action = intended_action(request)
        now = updated(action, (yield from live.evaluate(action["args"], BINDING)))
        if digest_to_claim(now) != request.action_digest:
            cause = "its target or preconditions have changed since it was approved"
            error = NotApproved(f"Request {request.id} will not run: {cause}. Make a new request.")
            error.status = "stale"
            error.request = yield from self._abandon(request)
            raise error

    def _execute(self, request: Request, give_up_at: float) -> Steps[Result]:
        """From here on a failure proves nothing by itself: an attempt whose reply was lost may have made the call."""
        patience = max(give_up_at - time.monotonic(), self._link.reconnect_for)
        try:
            answer = yield from self._link.exchange(
                "POST",
                f"{path_of(request)}/execute",
                deadline=time.monotonic() + _LONGEST_CALL + patience,
                retry_for=patience,
                answer_within=_LONGEST_CALL,
            )
            return Result.of(answer, request)
        except Refused as refusal:
            raise (yield from self._what_happened(request, refusal)) from None
        except NotApproved as error:
            raise OutcomeUnknown(request, str(error)) from None

    def _what_happened(self, request: Request, refusal: Refused) -> Steps[SaysoError]:
        try:
            latest = yield from self.get(request)
        except (Refused, Unreachable):
            return OutcomeUnknown(request, str(refusal))
        if latest.status not in TAKEN:
            if latest.status != "approved" and (refusal.reason != HALTED or latest.reason == HALTED):
                return NotApproved.of(latest)
            refusal.request = latest
            return refusal
        if (latest.data.get("execution") or {}).get("state") == "not_sent":
            return NotSent(latest, str(refusal))
        if latest.status == "claimed" and latest.data.get("execution"):
            return OutcomeUnknown(latest, latest.data["execution"].get("cause") or str(refusal))
        return ResultGone(latest, str(refusal))
