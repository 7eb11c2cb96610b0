"""From a request to the one permission to run it, free of I/O. `Gate` and `AsyncGate` expose `Api`'s methods."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, Unpack

from sayso.calls import (
    LEAST_TIME_BETWEEN_POLLS,
    Calls,
    deadline_in,
    horizon_of,
    path_of,
    seconds_left,
    within,
    without_none,
)
from sayso.checking import confirmed, confirmed_at_once, intended_action, with_doubt
from sayso.digest import digest_of
from sayso.errors import NotApproved, Refused
from sayso.facts import BINDING, EXPLAINING, Facts
from sayso.link import SHORT_PATIENCE
from sayso.records import Changeable, Claim, Details, Json, Live, Request
from sayso.steps import Steps
from sayso.submission import Submission, digest_to_claim, prepare, random_key, updated

_OPEN = ("pending", "approved", "stale")
_REVISABLE = (*BINDING, *EXPLAINING)
_TIME_TO_WITHDRAW = 2.0
_NOT_RUN = "Not run: the caller stopped, or its own check of the claim failed."


class Api(Calls):
    def ask(
        self,
        tool: str,
        args: Mapping[str, Any],
        *,
        key: str | None = None,
        timeout: float | None = None,
        on_pending: Callable[[Request], object] | None = None,
        is_only_waiter: Callable[[], bool] | None = None,
        **details: Unpack[Details],
    ) -> Steps[Claim]:
        """Submit, wait and claim. Return the permission to run, or raise `NotApproved`.

        An approval that has gone stale is revised, with every function among `details` called again, and the wait
        goes on. A caller that is cancelled, is interrupted or reaches its `timeout` withdraws the request, unless it
        gave a `key` or `rejoin`: other workers may then be waiting on the same request, or come back for it.

        A caller that can tell passes `is_only_waiter`. It is called on cancellation, and True withdraws even so.
        """
        return self.obtain(tool, dict(args), Facts({"key": key, **details}), timeout, on_pending, is_only_waiter)

    def obtain(
        self,
        tool: str,
        args: Json,
        facts: Facts,
        timeout: float | None = None,
        on_pending: Callable[[Request], object] | None = None,
        is_only_waiter: Callable[[], bool] | None = None,
    ) -> Steps[Claim]:
        """`ask`, for a caller whose functions take the arguments in a form of their own."""
        details = yield from facts.at_first(args)
        key = details.pop("key", None)
        may_be_shared = key is not None or details.get("rejoin")
        # A doubt on disk, which takes a workspace, leads to a second request. A key alone could not find that again.
        at_once = not facts.can_drift and (key is None or details.get("rejoin") or "workspace" not in details)
        submission = prepare(tool, args, key, details | {"claim_key": random_key()} if at_once else details)
        deadline = deadline_in(timeout)
        request = None
        try:
            request = yield from self._take_up(submission, facts, within(deadline, self._link.reconnect_for))
            if at_once and _has_receipt(request):
                claim = confirmed_at_once(request, submission.canonical_action)
                if (checked := with_doubt(claim.action, request)) == claim.action:
                    return claim
                yield from self._abandon(request, "Not run: its paths lead elsewhere on disk, so a person is asked.")
                request, submission = None, prepare(tool, args, None, updated(details, checked))
                request = yield from self._submit(submission, within(deadline, self._link.reconnect_for))
            while True:
                if request.status == "pending":
                    if on_pending:
                        on_pending(request)
                    request = yield from self._poll(request, deadline)
                give_up_at = within(deadline, max(self._link.reconnect_for, seconds_left(request)))
                try:
                    return (yield from self._claim(request, facts, give_up_at))
                except NotApproved as refusal:
                    if not refusal.request or not _is_asked_again(refusal.request, request):
                        raise
                    request = refusal.request
                if request.status == "stale":
                    request = yield from self._renew(request, facts, give_up_at)
        except GeneratorExit:
            raise
        except NotApproved as refusal:
            latest = refusal.request or request
            if latest and (_has_receipt(latest) or (latest.status in _OPEN and not may_be_shared)):
                yield from self._abandon(latest)
            raise
        except BaseException:
            withdraw = not may_be_shared or (is_only_waiter is not None and is_only_waiter())
            if withdraw or at_once:  # A claim made at once is this caller's alone, whoever else waits.
                yield from self._abandon(request or submission, withdraw=withdraw)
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
        """
        deadline = deadline_in(wait)
        if isinstance(request, str) or (request.status == "pending" and wait <= 0):
            request = yield from self.get(request)
        facts = Facts(without_none({"target": target, "preconditions": preconditions}))
        if request.status == "pending" and wait > 0 and not facts.can_drift:
            action = updated(intended_action(request), dict(facts.details))
            if claim := (yield from self._claim_once_approved(request, with_doubt(action, request), deadline)):
                return claim
            request = yield from self.get(request)
        request = yield from self._poll(request, deadline)
        return (yield from self._claim(request, facts, None))

    def revise(
        self, request: Request | str, args: Mapping[str, Any] | None = None, **changes: Unpack[Changeable]
    ) -> Steps[Request]:
        """Ask again about a pending or stale request. What is not given stays as it is, a reviewer's edit included."""
        request = yield from self.get(request)
        if request.status not in ("pending", "stale"):
            raise NotApproved.of(request)
        action = intended_action(request) | ({} if args is None else {"args": dict(args)})
        fresh = yield from Facts(changes).now(action["args"], _REVISABLE)
        return (yield from self._revise(request, action | fresh, None))

    def _claim_once_approved(self, request: Request, action: Json, deadline: float) -> Steps[Claim | None]:
        """Leave the claim of this revision with the gate. None if it did not win, as after an edit."""
        digest = digest_to_claim(action)
        body = _claim_body(request, digest)
        while (now := time.monotonic()) < deadline:
            horizon = horizon_of(request, deadline)
            try:
                answer = yield from self._post(request, "claim", body, horizon + SHORT_PATIENCE, horizon)
                return confirmed(answer, request, action, digest)
            except Refused as refusal:
                if refusal.http_status != 409:
                    raise
                if refusal.reason != "pending" or time.monotonic() < now + LEAST_TIME_BETWEEN_POLLS:
                    break
        return None

    def _claim(self, request: Request, facts: Facts, deadline: float | None) -> Steps[Claim]:
        if request.status != "approved":
            raise NotApproved.of(request)
        action = intended_action(request)
        try:
            action = with_doubt(updated(action, (yield from facts.now(action["args"], BINDING))), request)
            digest = digest_to_claim(action)
        except Exception:
            yield from self._abandon(request)  # An approval that cannot be checked must not lie about.
            raise
        try:
            answer = yield from self._post(request, "claim", _claim_body(request, digest), deadline)
        except Refused as refusal:
            if refusal.http_status == 409:
                latest = yield from self._get(request, deadline)
                if latest.status != "approved":
                    raise NotApproved.of(latest) from None
                refusal.request = latest
            raise
        return confirmed(answer, request, action, digest)

    def _renew(self, stale: Request, facts: Facts, deadline: float) -> Steps[Request]:
        action = intended_action(stale)
        try:
            action |= yield from facts.now(action["args"], _REVISABLE)
        except Exception:
            yield from self._abandon(stale)  # As when the same functions fail just before a claim.
            raise
        try:
            return (yield from self._revise(stale, action, deadline))
        except Refused as refusal:
            if refusal.http_status == 409:  # Another worker with the same key may have been first.
                latest = yield from self._get(stale, deadline)
                if (latest.status, latest.revision) != (stale.status, stale.revision):
                    return latest
            if refusal.http_status != 422:
                raise
            denial = NotApproved(f"Request {stale.id} went stale, and cannot be asked again. {refusal}")
            denial.status, denial.reason = "denied", refusal.reason
        denial.request = yield from self._abandon(stale)
        raise denial

    def _revise(self, request: Request, action: Json, deadline: float | None) -> Steps[Request]:
        details: Json = with_doubt(action, request) | {"revision": request.revision}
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

    def _abandon(
        self, request: Request | Submission, note: str = _NOT_RUN, *, withdraw: bool = True
    ) -> Steps[Request | None]:
        """Withdraw, or report that a claim made at once was not used. A gate that is away gets little time."""
        deadline = time.monotonic() + min(self._link.reconnect_for, _TIME_TO_WITHDRAW)
        with suppress(NotApproved):
            if isinstance(request, Submission):
                # One that was cut off may have arrived. Repeating it is the only way to learn its id.
                request = yield from self._submit(request, deadline)
            if _has_receipt(request):
                return Request((yield from self._post(request, "outcome", {"ok": False, "note": note}, deadline)))
            if withdraw:
                return Request((yield from self._post(request, "withdraw", {}, deadline)))
        return None


def _has_receipt(submitted: Request) -> bool:
    """Whether this very submission claimed it. The status alone is also what a replay sees."""
    return isinstance(submitted.data.get("receipt"), str)


def _claim_body(request: Request, digest: str) -> Json:
    # Retries resend this key, so a lost reply does not lose the claim. No other attempt can know it.
    return {"revision": request.revision, "action_digest": digest, "claim_key": random_key()}


def _is_asked_again(latest: Request, before: Request) -> bool:
    """Whether it needs a revision, or has just had one from another worker with the same key."""
    return latest.status == "stale" or (latest.status in _OPEN and latest.revision != before.revision)
