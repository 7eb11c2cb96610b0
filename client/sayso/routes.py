"""The gate's routes for requests, each with its retries and its waits. None of them gives permission to run."""

import json
import math
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Unpack
from urllib.parse import quote

from sayso.checking import intended_action, with_disk_check
from sayso.details import BINDING, EXPLAINING, LiveDetails
from sayso.digest import digest_of
from sayso.errors import NotApproved, Refused
from sayso.link import SHORT_PATIENCE, Link
from sayso.records import Changeable, Details, Json, Page, Request
from sayso.steps import Pause, Steps
from sayso.submission import Submission, prepare, waiter_header

LEAST_TIME_BETWEEN_POLLS = 0.25
_REQUESTS = "/v1/requests"
_TIME_TO_ANSWER_A_POLL = 1.0
_TIME_TO_REPORT = 10.0
SHORT_ANSWER = {"Prefer": "return=minimal"}
"""Only for a `Request` that no caller is given, since callers may read any field in its `data`."""
OPEN = ("pending", "approved", "stale")
TIME_TO_WITHDRAW = 2.0
_NOT_RUN = "Not run: the caller stopped, or its own check of the claim failed."

Headers = dict[str, str] | None


class Routes:
    def __init__(self, link: Link, *, is_brief: bool = False) -> None:
        """`is_brief` is for a caller that needs no more than a short answer of a claim or an outcome."""
        self._link = link
        self._preference = SHORT_ANSWER if is_brief else {}

    def revise(
        self, request: Request | str, args: Mapping[str, Any] | None = None, **changes: Unpack[Changeable]
    ) -> Steps[Request]:
        """Ask again about a pending or stale request. What is not given stays as it is, a reviewer's edit included."""
        request = yield from self.get(request)
        if request.status not in ("pending", "stale"):
            raise NotApproved.of(request)
        action = intended_action(request) | ({} if args is None else {"args": dict(args)})
        return (yield from self._revise(request, action, LiveDetails(changes), None))

    def submit(
        self, tool: str, args: Mapping[str, Any], *, key: str | None = None, **details: Unpack[Details]
    ) -> Steps[Request]:
        """Create a request and return at once. The same `key` again returns that request as it is now."""
        live = LiveDetails(details)
        submission = prepare(tool, args, key, (yield from live.evaluate_all(dict(args))))
        return (yield from self._take_up(submission, live, None))

    def wait(self, request: Request | str, timeout: float | None = None) -> Steps[Request]:
        """Return the request once it is no longer pending, or as it is after `timeout` seconds."""
        deadline = deadline_in(timeout)
        if isinstance(request, str) or request.status != "pending" or timeout == 0:
            request = yield from self._get(request, call_deadline(deadline, self._link.reconnect_for))
        return (yield from self._poll(request, deadline))

    def get(self, request: Request | str) -> Steps[Request]:
        """Return the request as it is now."""
        return self._get(request, None)

    def list(
        self,
        status: str | None = None,
        *,
        outcome: str | None = None,
        limit: int | None = None,
        after: str | None = None,
    ) -> Steps[Page]:
        """Return one page of the requests that this key may read. `outcome="unknown"` keeps only such calls."""
        from urllib.parse import urlencode  # Slow to import, and the hook never needs it.

        query = urlencode(without_none({"status": status, "outcome": outcome, "limit": limit, "after": after}))
        answer = yield from self._link.exchange("GET", f"{_REQUESTS}?{query}")
        return Page([Request(item) for item in answer.get("items", ())], answer.get("next"))

    def withdraw(self, request: Request | str, *, waiter: str | None = None) -> Steps[Request]:
        """End an open request, so that nobody is asked about it. With a `waiter`, only if no other is left."""
        return self._withdraw(request, waiter, None)

    def report(self, request: Request | str, ok: bool, note: str | None = None) -> Steps[Request]:
        """Record how a claimed action ended. The work is done by then, so a missing gate gets little time."""
        return self._report(request, ok, note, None)

    def conclude(self, request: Request, failure: str | None) -> Steps[None]:
        """`report`, once the work is done: a failure to report must not replace the work's result or its own error."""
        yield from self._conclude(request, failure, SHORT_ANSWER)

    def decide(
        self, request: Request | str, verb: str, *, digest: str, comment: str | None = None, args: Json | None = None
    ) -> Steps[Request]:
        """Answer, with a reviewer's key. `digest` is that of the request as seen; `args` are an edit's changes.

        The verb `revoke` takes back an approval that has not been claimed.
        """
        vote = {"verb": verb, "digest": digest, "comment": comment, "args": args}
        return Request((yield from self._post(request, "decisions", vote)))

    def reveal(self, request: Request | str) -> Steps[Request]:
        """The request without the masks that are guesses, with a reviewer's key. The gate audits each call."""
        return Request((yield from self._post(request, "reveal", {})))

    def _report(self, request: Request | str, ok: bool, note: str | None, headers: Headers) -> Steps[Request]:
        # The time starts at the first failure. Counted from now, one stalled attempt could use all of it.
        outcome = {"ok": ok, "note": note}
        return Request((yield from self._post(request, "outcome", outcome, retry_for=_TIME_TO_REPORT, headers=headers)))

    def _conclude(self, request: Request, failure: str | None, headers: Headers = None) -> Steps[Request]:
        try:
            return (yield from self._report(request, failure is None, failure, headers))
        except NotApproved as error:
            import logging  # Slow to import, and the hook never needs it.

            logging.getLogger("sayso").warning("The outcome of request %s was not recorded: %s", request.id, error)
            return request

    def _renew(self, stale: Request, live: LiveDetails, deadline: float) -> Steps[Request]:
        try:
            return (yield from self._revise(stale, intended_action(stale), live, deadline))
        except Refused as refusal:
            if refusal.http_status == 409:  # Another worker with the same key may have been first.
                latest = yield from self._get(stale, deadline)
                if (latest.status, latest.revision) != (stale.status, stale.revision):
                    return latest
            if refusal.http_status != 422:
                raise
            denial = NotApproved(f"Request {stale.id} went stale, and cannot be asked again. {refusal}")
            denial.status, denial.reason = "denied", "over_limit" if stale.reason == "over_limit" else refusal.reason
        denial.request = yield from self._abandon(stale)
        raise denial

    def _revise(self, request: Request, action: Json, live: LiveDetails, deadline: float | None) -> Steps[Request]:
        fresh = yield from live.evaluate(action["args"], (*BINDING, *EXPLAINING))
        details: Json = with_disk_check(action | fresh, request) | {"revision": request.revision}
        revision = prepare(details.pop("tool"), details.pop("args"), None, details)
        try:
            answer = yield from self._link.exchange(
                "POST", f"{path_of(request)}/revise", revision.body, deadline=deadline
            )
        except Refused as refusal:
            if refusal.http_status != 409:
                raise
            latest = yield from self._get(request, deadline)
            # If the first reply was lost, it is the retry that has been refused.
            if latest.revision == request.revision or latest.action_digest != digest_of(revision.canonical_action):
                raise
            answer = latest.data
        return Request(answer, revision.canonical_action)

    def _give_up(self, request: Request, refusal: NotApproved) -> Steps[None]:
        """Abandon a request that nobody can come back for. The error must then not say that it is still waiting."""
        ended = yield from self._abandon(request)
        if refusal.status == "pending" and ended and ended.status == "withdrawn":
            refusal.args = (f"Nobody answered request {request.id} in time, so it was withdrawn.",)
            refusal.request = ended

    def _abandon(
        self, request: Request | Submission, note: str = _NOT_RUN, waiter: str | None = None
    ) -> Steps[Request | None]:
        """Withdraw, or report that a claim made at once was not used. A gate that is away gets little time."""
        deadline = time.monotonic() + min(self._link.reconnect_for, TIME_TO_WITHDRAW)
        with suppress(NotApproved):
            if isinstance(request, Submission):
                # One that was cut off may have arrived. Repeating it is the only way to learn its id.
                request = yield from self._submit(request, deadline)
            if has_receipt(request):
                return Request((yield from self._post(request, "outcome", {"ok": False, "note": note}, deadline)))
            return (yield from self._withdraw(request, waiter, deadline))
        return None

    def _withdraw(self, request: Request | str, waiter: str | None, deadline: float | None) -> Steps[Request]:
        path, headers = f"{path_of(request)}/withdraw", waiter_header(waiter)
        return Request((yield from self._link.exchange("POST", path, b"{}", headers=headers, deadline=deadline)))

    def _take_up(self, submission: Submission, live: LiveDetails, deadline: float | None) -> Steps[Request]:
        """Submit, or find the request that the key made for the same call before the world changed."""
        try:
            return (yield from self._submit(submission, deadline))
        except Refused as refusal:
            if refusal.earlier is None:
                raise
            earlier = yield from self._get(refusal.earlier, deadline)
            target = live.details.get("target")
            if not callable(target) and target != (earlier.action or earlier.data).get("target"):
                raise  # A target that the caller names outright has not drifted: this is other work.
            return Request(earlier.data, submission.canonical_action)

    def _submit(self, submission: Submission, deadline: float | None) -> Steps[Request]:
        answer = yield from self._link.exchange(
            "POST", _REQUESTS, submission.body, headers=submission.headers, deadline=deadline
        )
        return Request(answer, submission.canonical_action)

    def _get(
        self,
        request: Request | str,
        deadline: float | None,
        poll_until: float | None = None,
        under: str = _REQUESTS,
        headers: Headers = None,
    ) -> Steps[Request]:
        answer = yield from self._link.exchange(
            "GET", path_of(request, under), headers=headers, deadline=deadline, poll_until=poll_until
        )
        return Request(answer, None if isinstance(request, str) else request.asked)

    def _poll(
        self, request: Request, deadline: float, under: str = _REQUESTS, headers: Headers = None
    ) -> Steps[Request]:
        while request.status == "pending" and (now := time.monotonic()) < deadline:
            poll_until = poll_deadline(request, deadline)
            request = yield from self._get(request, poll_until + _TIME_TO_ANSWER_A_POLL, poll_until, under, headers)
            too_soon_by = min(now + LEAST_TIME_BETWEEN_POLLS, deadline) - time.monotonic()
            if request.status == "pending" and too_soon_by > 0:
                yield Pause(too_soon_by)
        return request

    def _post(
        self,
        request: Request | str,
        verb: str,
        body: Json,
        deadline: float | None = None,
        poll_until: float | None = None,
        retry_for: float = math.inf,
        headers: Headers = None,
    ) -> Steps[Json]:
        encoded = json.dumps(without_none(body)).encode()
        return self._link.exchange(
            "POST",
            f"{path_of(request)}/{verb}",
            encoded,
            headers=headers or self._preference,
            deadline=deadline,
            poll_until=poll_until,
            retry_for=retry_for,
        )


def has_receipt(submitted: Request) -> bool:
    """Whether this very submission claimed it. The status alone is also what a replay sees."""
    return isinstance(submitted.data.get("receipt"), str)


def path_of(request: Request | str, under: str = _REQUESTS) -> str:
    request_id = request if isinstance(request, str) else request.id
    return f"{under}/{quote(request_id, safe='', errors='replace')}"


def without_none(values: Json) -> Json:
    return {name: value for name, value in values.items() if value is not None}


def deadline_in(timeout: float | None) -> float:
    return math.inf if timeout is None else time.monotonic() + timeout


def call_deadline(deadline: float, patience: float) -> float:
    """When to give up on a single call. Even a caller that will not wait for people gives the gate a moment."""
    now = time.monotonic()
    return min(now + patience, max(deadline, now + SHORT_PATIENCE))


def poll_deadline(request: Request, deadline: float) -> float:
    """Only the gate says that a request has expired. This clock only bounds the wait for a missing gate."""
    return min(deadline, time.monotonic() + seconds_left(request) + SHORT_PATIENCE)


def seconds_left(request: Request) -> float:
    from datetime import datetime  # Only a call that waits needs it.

    try:
        return max(datetime.fromisoformat(request.expires_at).timestamp() - time.time(), 0)
    except (TypeError, ValueError):
        return 0
