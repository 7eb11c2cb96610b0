"""Makes one exchange with the gate, and repeats it through restarts until its deadline.

The gate holds all state, and every call of its API can be repeated without harm. That makes it safe to retry a call
that got no reply, or a server error. Any other error is final, and raises `Refused`. When the deadline passes,
`Unreachable` is raised. Both are kinds of `NotApproved`, so no failure can pass for a yes.

Deadlines are readings of `time.monotonic`.
"""

import json
from contextlib import suppress
from itertools import count
from math import inf
from time import monotonic

from sayso.address import Address, locate
from sayso.errors import NotApproved, Refused, Unreachable
from sayso.records import Json
from sayso.steps import HttpCall, NoReply, Pause, Reply, Steps
from sayso.traceparent import current_traceparent, trace_headers

SHORT_PATIENCE = 4.0
"""Seconds granted to a gate that has never answered: a wrong address should not look like a restart."""

_ANSWER_WITHIN = 20.0  # Longer than the 10 s in which a gate gives up on a dead database connection, and says so.
_LEAST_TIMEOUT = 0.5
LONGEST_POLL = 55.0  # Under the idle timeout of common proxies.
_LONGEST_PAUSE = 1.0


class Link:
    def __init__(self, url: str | None, key: str | None, reconnect_for: float) -> None:
        self.reconnect_for = reconnect_for
        self._given = (url, key)
        self._address: Address | None = None  # Found on first use, so that making a client never fails.
        self._has_answered = False

    def exchange(
        self,
        method: str,
        path: str,
        body: bytes | None = None,
        *,
        headers: dict[str, str] | None = None,
        deadline: float | None = None,
        poll_until: float | None = None,
        retry_for: float = inf,
        answer_within: float = _ANSWER_WITHIN,
    ) -> Steps[Json]:
        """Return the gate's answer to one call. With `poll_until`, the gate may hold the call until then.

        `retry_for` brings the deadline forward to that many seconds after the first failure.
        """
        started = monotonic()
        if deadline is None:
            deadline = started + self.reconnect_for
        failures = count()
        headers = trace_headers(current_traceparent()) | (headers or {})
        while True:
            address = self._address = self._address or locate(*self._given)
            now = monotonic()
            longest = LONGEST_POLL if self._has_answered else SHORT_PATIENCE / 2
            hold = min(max(poll_until - now, 0), longest) if poll_until else 0
            timeout = min(self._give_up_at(started, deadline) - now, hold + answer_within)
            try:
                reply: Reply = yield HttpCall(
                    method,
                    address.url,
                    f"{path}?wait={hold:.3f}" if hold else path,
                    {"Authorization": f"Bearer {address.key}", "Content-Type": "application/json", **headers},
                    body,
                    max(timeout, _LEAST_TIMEOUT),
                )
            except NoReply as error:
                cause = str(error)
            else:
                if reply.status < 500:
                    self._has_answered = True
                    return _read(reply)
                cause = f"HTTP {reply.status}"

            deadline = min(deadline, monotonic() + retry_for)
            pause = _backoff(next(failures))
            if monotonic() + pause >= self._give_up_at(started, deadline):
                raise Unreachable(f"The gate at {address.url} cannot be reached: {cause}")
            yield Pause(pause)
            with suppress(Unreachable):  # A local gate may come back on another port.
                self._address = locate(*self._given)

    def _give_up_at(self, started: float, deadline: float) -> float:
        return deadline if self._has_answered else min(deadline, started + SHORT_PATIENCE)


def _backoff(failures: int) -> float:
    """Jittered, so that the waiters of a restarted gate do not all return at once."""
    from random import uniform  # Slow to import, and needed only after a failure.

    return min(0.05 * 2.0 ** min(failures, 10), _LONGEST_PAUSE) * uniform(0.5, 1)


def _read(reply: Reply) -> Json:
    try:
        answer = json.loads(reply.body)
    except (ValueError, RecursionError):
        answer = None
    if reply.status not in (200, 201):
        problem = answer if isinstance(answer, dict) else {}
        detail = problem.get("detail") or f"The gate answered HTTP {reply.status}."
        raise Refused(str(detail), reply.status, problem.get("code"), problem.get("earlier"))
    if not isinstance(answer, dict):
        raise NotApproved("The gate's answer is not a JSON object. Does its URL lead to a Sayso gate?")
    return answer
