"""Gets the permission to run an action, for a caller that runs it itself.

The gate holds the truth about a request, and only a `Claim` permits the caller to act. Before returning one, the client
checks that it is for the very action that will run (see `checking`). A claim carries a random key, so a retry after a
lost reply wins the same claim, and no other process can.

Every refusal, timeout and outage raises `NotApproved`. A caller that gives up withdraws its request, unless it can come
back for it. The methods are generators that do no I/O (see `steps`), so the blocking and async clients share them.
"""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, Unpack

from sayso.checking import confirmed, confirmed_at_once, intended_action, with_disk_check
from sayso.details import BINDING, LiveDetails
from sayso.errors import HALTED, NotApproved, Refused, Unreachable
from sayso.link import SHORT_PATIENCE
from sayso.records import Claim, Details, Json, Live, Request
from sayso.routes import (
    LEAST_TIME_BETWEEN_POLLS,
    OPEN,
    SHORT_ANSWER,
    Routes,
    call_deadline,
    deadline_in,
    has_receipt,
    poll_deadline,
    seconds_left,
    without_none,
)
from sayso.steps import Steps
from sayso.submission import digest_to_claim, prepare, random_key, updated

_TIME_TO_READ_A_REFUSAL = 1.0


class Claiming(Routes):
    """Only `ask`, `obtain` and `claim` give permission to run."""

    def ask(
        self,
        tool: str,
        args: Mapping[str, Any],
        *,
        key: str | None = None,
        timeout: float | None = None,
        on_pending: Callable[[Request], object] | None = None,
        **details: Unpack[Details],
    ) -> Steps[Claim]:
        """Submit, wait and claim. Return the permission to run, or raise `NotApproved`.

        An approval that has gone stale is revised, with every function among `details` called again, and the wait
        goes on. A caller that is cancelled or interrupted withdraws the request, unless another call has taken it up
        and not left. One that reaches its `timeout` withdraws it unless it gave a `key` or `rejoin`, to come back by.

        When policy or learning approves, asking and claiming take one round trip. They take two if `target` or
        `preconditions` is a function, which must be called again before the claim, or with a `key` and a `workspace`
        but no `rejoin`, since the key must still find the request after a problem on disk.
        """
        return self.obtain(tool, dict(args), LiveDetails({"key": key, **details}), timeout, on_pending)

    def obtain(
        self,
        tool: str,
        args: Json,
        live: LiveDetails,
        timeout: float | None = None,
        on_pending: Callable[[Request], object] | None = None,
    ) -> Steps[Claim]:
        """`ask`, for a caller whose functions take the arguments in a form of their own."""
        details = yield from live.evaluate_all(args)
        key = details.pop("key", None)
        can_return = key is not None or details.get("rejoin")
        # Others may take up the same request. The gate counts them by these names, and withdraws when the last leaves.
        waiter = details["waiter"] = details.get("waiter") or (random_key() if can_return else None)
        # Ask and claim in one call where that is safe. In a workspace, a learned path may turn out to lead outside it.
        # That claim is then dropped and a second request asks a person, which a key without `rejoin` would not find.
        at_once = not live.can_drift and (key is None or details.get("rejoin") or "workspace" not in details)
        claim_key = random_key() if at_once else None
        submission = prepare(tool, args, key, details | {"claim_key": claim_key}, runner="requester")
        if at_once:
            submission.headers.update(self._preference)
        deadline = deadline_in(timeout)
        request = None
        try:
            request = yield from self._take_up(submission, live, call_deadline(deadline, self._link.reconnect_for))
            if at_once and has_receipt(request):
                claim = confirmed_at_once(request, submission.canonical_action)
                if (checked := with_disk_check(claim.action, request)) == claim.action:
                    return claim
                yield from self._abandon(request, "Not run: its paths lead elsewhere on disk, so a person is asked.")
                request, submission = None, prepare(tool, args, None, updated(details, checked))
                request = yield from self._submit(submission, call_deadline(deadline, self._link.reconnect_for))
            while True:
                if request.status == "pending":
                    if on_pending:
                        on_pending(request)
                    request = yield from self._poll_briefly(request, deadline)
                attempt = yield from self._try_claim(request, live, deadline)
                if isinstance(attempt, Claim):
                    return attempt
                request = attempt
        except GeneratorExit:
            raise
        except NotApproved as refusal:
            latest = refusal.request or request
            if latest and (has_receipt(latest) or (latest.status in OPEN and not can_return)):
                yield from self._give_up(latest, refusal)
            raise
        except BaseException:
            yield from self._abandon(request or submission, waiter=waiter)
            raise

    def claim(
        self,
        request: Request | str,
        *,
        wait: float = 0,
        target: Live[str] = None,
        preconditions: Live[dict[str, str]] = None,
    ) -> Steps[Claim]:
        """Take the one permission to run an approved request, or raise `NotApproved`.

        If `target` or `preconditions` are not the approved ones, the request becomes `stale`, and needs `revise`.
        So does a learned approval whose paths, on this disk, lead somewhere that a person should see.
        With `wait`, a pending request has that many seconds to be approved, and is claimed the moment that it is.

        The client computes the digest of the approved action itself. Given the `Request` from `submit` or `wait`, and
        not just its id, it also checks that the first revision is the very action that it sent.
        """
        deadline = deadline_in(wait)
        if isinstance(request, str) or (request.status == "pending" and wait <= 0):
            request = yield from self.get(request)
        live = LiveDetails(without_none({"target": target, "preconditions": preconditions}))
        if request.status == "pending" and wait > 0 and not live.can_drift:
            action = updated(intended_action(request), dict(live.details))
            if claim := (yield from self._claim_once_approved(request, with_disk_check(action, request), deadline)):
                return claim
            request = yield from self.get(request)
        request = yield from self._poll(request, deadline)
        return (yield from self._claim(request, live, None))

    def _poll_briefly(self, request: Request, deadline: float) -> Steps[Request]:
        """`_poll`, with short answers. A refusal reaches the caller, so that one is read again whole."""
        latest = yield from self._poll(request, deadline, headers=SHORT_ANSWER)
        if latest.status == "approved":
            latest.action = latest.action or request.action  # A revised one is sent. The digest checks either.
        elif latest is not request:
            with suppress(Unreachable):
                return (yield from self._get(latest, time.monotonic() + _TIME_TO_READ_A_REFUSAL))
        return latest

    def _try_claim(self, request: Request, live: LiveDetails, deadline: float) -> Steps[Claim | Request]:
        """The claim, or the request as it has been asked again."""
        give_up_at = call_deadline(deadline, max(self._link.reconnect_for, seconds_left(request)))
        if self._preference and request.action is None and request.status in ("approved", "stale"):
            request = yield from self._get(request, give_up_at)  # The short answer had no action.
        try:
            return (yield from self._claim(request, live, give_up_at))
        except NotApproved as refusal:
            if not refusal.request or not _is_asked_again(refusal.request, request):
                raise
            request = refusal.request
        return (yield from self._renew(request, live, give_up_at)) if request.status == "stale" else request

    def _claim_once_approved(self, request: Request, action: Json, deadline: float) -> Steps[Claim | None]:
        """Leave the claim of this revision with the gate. None if it did not win, as after an edit."""
        digest = digest_to_claim(action)
        body = _claim_body(request, digest)
        while (now := time.monotonic()) < deadline:
            poll_until = poll_deadline(request, deadline)
            try:
                answer = yield from self._post(request, "claim", body, poll_until + SHORT_PATIENCE, poll_until)
                return confirmed(answer, request, action, digest)
            except Refused as refusal:
                if refusal.http_status != 409:
                    raise
                if refusal.reason != "pending" or time.monotonic() < now + LEAST_TIME_BETWEEN_POLLS:
                    break
        return None

    def _claim(self, request: Request, live: LiveDetails, deadline: float | None) -> Steps[Claim]:
        if request.status != "approved":
            raise NotApproved.of(request)
        action = intended_action(request)
        try:
            action = with_disk_check(updated(action, (yield from live.evaluate(action["args"], BINDING))), request)
            digest = digest_to_claim(action)
        except Exception:
            yield from self._abandon(request)  # An approval that cannot be checked must not lie about.
            raise
        try:
            answer = yield from self._post(request, "claim", _claim_body(request, digest), deadline)
        except Refused as refusal:
            if refusal.http_status == 409:
                latest = yield from self._get(request, deadline)
                # A halt also refuses the repeat of a claim that had won, whose status says nothing of it.
                if latest.status != "approved" and (refusal.reason != HALTED or latest.reason == HALTED):
                    raise NotApproved.of(latest) from None
                refusal.request = latest
            raise
        return confirmed(answer, request, action, digest)


def _claim_body(request: Request, digest: str) -> Json:
    # Retries resend this key, so a lost reply does not lose the claim. No other attempt can know it.
    return {"revision": request.revision, "action_digest": digest, "claim_key": random_key()}


def _is_asked_again(latest: Request, before: Request) -> bool:
    """Whether it needs a revision, or has just had one from another worker with the same key."""
    return latest.status == "stale" or (latest.status in OPEN and latest.revision != before.revision)
