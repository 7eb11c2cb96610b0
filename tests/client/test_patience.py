"""How long a report keeps trying, on a clock that the test moves."""

from types import SimpleNamespace

import pytest

from sayso import Unreachable
from sayso.api import Api
from sayso.link import Link
from sayso.steps import NoReply, Pause, Reply

ANSWER = Reply(200, b'{"id": "r1", "status": "succeeded"}')
UNAVAILABLE = Reply(503, b"")


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr("sayso.link.monotonic", lambda: clock.now)
    return clock


def play(steps, clock, attempts):
    """Each attempt is the seconds that the gate takes, and its reply. The last one repeats."""
    try:
        step = next(steps)
        while True:
            if isinstance(step, Pause):
                clock.now += step.seconds
                step = steps.send(None)
                continue
            seconds, reply = attempts.pop(0) if attempts[1:] else attempts[0]
            clock.now += min(seconds, step.timeout)
            step = steps.send(reply) if seconds < step.timeout else steps.throw(NoReply("timed out"))
    except StopIteration as finished:
        return finished.value


def report(clock, *attempts, reconnect_for=60):
    api = Api(Link("http://127.0.0.1", "key", reconnect_for))
    play(api.get("r1"), clock, [(0, ANSWER)])  # A client is patient only with a gate that has answered it before.
    return play(api.report("r1", ok=True), clock, list(attempts))


@pytest.mark.parametrize("stall", [10, 1000], ids=["on its database", "for good"])
def test_a_report_is_sent_again_after_the_gate_stalls(clock, stall):
    assert report(clock, (stall, UNAVAILABLE), (0, ANSWER)).status == "succeeded"


@pytest.mark.parametrize(("stall", "reconnect_for", "limit"), [(0, 60, 10), (1000, 60, 30), (1000, 5, 5)])
def test_a_report_gives_up_in_time(clock, stall, reconnect_for, limit):
    with pytest.raises(Unreachable):
        report(clock, (stall, UNAVAILABLE), reconnect_for=reconnect_for)
    assert clock.now == pytest.approx(limit, abs=1)
