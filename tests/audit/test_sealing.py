"""The sealer, with replicas, late commits and rotated keys."""

import asyncio

from sayso_gate.features.audit.head import HEAD_FILE, read_head
from sayso_gate.features.audit.sealer import EVENTS_AT_ONCE
from sayso_gate.model.change import Event
from sayso_storage.audit.content import encode_content
from tests.support.harness import SECRET_KEY, running_gate, sealer_of

NEW_KEY = "7b" * 32
ADD_EVENTS = "INSERT INTO audit_events (at, kind, content) SELECT now(), 'refused', $2 FROM generate_series(1, $1)"


def refusal(services):
    return encode_content(services.database.data_key, Event("refused", None, {}))


async def test_replicas_build_one_chain_that_verifies_while_they_work(open_gate, check, sayso_home):
    gates = [await open_gate(), await open_gate()]
    services, total = gates[0].services, 2 * EVENTS_AT_ONCE + 40
    await services.database.fetch(ADD_EVENTS, 2 * EVENTS_AT_ONCE, refusal(services))
    work = asyncio.gather(
        *(gate.approved() for gate in gates * 10), *(sealer_of(g.services).seal_batch() for g in gates)
    )
    async with asyncio.timeout(20):
        while not (head := read_head(sayso_home / HEAD_FILE)) or head.position < total:
            assert (await check(services)).faults == []
    await work
    report = await check(services)
    assert (report.faults, report.sealed, report.unsealed) == ([], total, 0)


async def test_an_event_that_commits_after_a_later_one_is_not_skipped(services, check):
    async with services.database.connection() as slow, slow.transaction():
        await slow.execute(ADD_EVENTS, 1, refusal(services))
        await services.database.fetch(ADD_EVENTS, 1, refusal(services))
        await sealer_of(services).seal_batch()
    await sealer_of(services).seal_batch()
    report = await check(services)
    assert (report.faults, report.sealed) == ([], 8)


async def test_the_trail_verifies_after_a_key_is_rotated_and_dropped(run_once, check, database_url, sayso_home):
    await run_once()
    for keys in ([NEW_KEY, SECRET_KEY], [NEW_KEY]):
        async with running_gate(database_url, sayso_home, secret_keys=keys) as gate:
            report = await check(gate.services)
            assert (report.faults, report.sealed) == ([], 4)
    await run_once(secret_keys=[NEW_KEY])
    assert read_head(sayso_home / HEAD_FILE).position == 7


async def test_a_damaged_head_file_is_left_as_it_is(run_once, sayso_home, caplog):
    (sayso_home / HEAD_FILE).write_text("{")
    await run_once()
    assert (sayso_home / HEAD_FILE).read_text() == "{"
    assert "does not hold a signed head" in caplog.text
