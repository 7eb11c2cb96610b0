"""A job whose attempts never end, as when it brings the gate down."""

from sayso_gate.engine import outbox
from sayso_gate.model.change import Job
from sayso_gate.model.errors import Outdated
from tests.support.waiting import eventually


async def test_a_job_that_never_ends_is_counted_before_each_start_and_given_up(gate, monkeypatch):
    monkeypatch.setattr(outbox, "MOST_UNFINISHED", 3)
    monkeypatch.setattr(outbox, "POLL_SECONDS", 0.01)
    database, counts = gate.services.database, []

    async def cut_off(job):
        counts.append(await database.value("SELECT unfinished FROM outbox"))
        raise Outdated  # like a crash, it leaves the job's row as it is

    monkeypatch.setattr(gate.services.outbox, "_handlers", {"fatal": cut_off})
    await gate.services.outbox.enqueue([Job(kind="fatal", lane="any", flow="any", payload={})])
    await eventually(lambda: database.value("SELECT count(*) = 0 FROM outbox"))
    assert counts == [1, 2, 3]
