"""Verification finds what was done to the trail, and tells an erasure from a loss."""

from sayso_gate.features.audit.erasure import erase, redact
from sayso_gate.features.audit.head import HEAD_FILE, LOST_HEADS
from sayso_gate.model.change import Event
from sayso_storage.audit import events as audit
from sayso_storage.audit.chain import COMMITMENT, locked_chain
from sayso_storage.audit.content import decode_content, encode_content
from tests.support.harness import sealer_of

CUT_TAIL = "DELETE FROM audit_events WHERE position > 3; DELETE FROM audit_seals WHERE position > 3"
EVENT_CHANGES = [
    "id = DEFAULT",
    "at = at + interval '1 microsecond'",
    "at = 'infinity'",
    "kind = 'rejected'",
    "request_id = NULL",
    "content = set_byte(content, 0, get_byte(content, 0) # 1)",  # its copy of the commitment
    "content = set_byte(content, 50, get_byte(content, 50) # 1)",  # the salt
    "content = set_byte(content, 70, get_byte(content, 70) # 1)",  # the JSON
    "content = ''",
    "content = (SELECT content FROM audit_events WHERE position = 5)",
    "content = NULL",
    "content = NULL, erased_by = 1",
    "commitment = NULL",
    "commitment = sha256('')",
    "position = 99",
    "position = -1",
    "position = NULL, commitment = NULL",
    "erased_by = 1",
]
SEAL_CHANGES = ["position = position + 100", "events_hash = ''", "chain_hash = ''", "signature = ''"]
TAMPERINGS = [
    *(f"UPDATE audit_events SET {change} WHERE position = 2" for change in EVENT_CHANGES),
    *(f"UPDATE audit_seals SET {change} WHERE position = {at}" for change in SEAL_CHANGES for at in (3, 6)),
    *(f"DELETE FROM {table} WHERE position = {at}" for table in ("audit_events", "audit_seals") for at in (3, 6)),
    f"UPDATE audit_events SET content = '{{}}' WHERE id = 2; UPDATE audit_events SET commitment = {COMMITMENT}",
    "UPDATE audit_events SET position = 3 - position WHERE position < 3",
    "INSERT INTO audit_events (at, kind, request_id, content, commitment, position) "
    "SELECT at, kind, request_id, content, commitment, position FROM audit_events WHERE position = 2",
    CUT_TAIL,
    "TRUNCATE audit_events, audit_seals",
]
KEEP_COPIES = "CREATE TABLE events_copy AS TABLE audit_events; CREATE TABLE seals_copy AS TABLE audit_seals"
PUT_BACK = """DELETE FROM audit_events; DELETE FROM audit_seals; INSERT INTO audit_seals TABLE seals_copy;
              INSERT INTO audit_events OVERRIDING SYSTEM VALUE TABLE events_copy"""


async def execute(services, sql):
    async with services.database.connection() as connection:
        await connection.execute(sql)


async def test_every_change_removal_insertion_and_reordering_is_found(services, check):
    await execute(services, KEEP_COPIES)
    for tampering in TAMPERINGS:
        report = await check(services)
        assert (report.faults, report.sealed, report.unsealed) == ([], 6, 0)
        await execute(services, tampering)
        assert (await check(services)).faults, tampering
        await execute(services, PUT_BACK)


async def test_an_event_unsealed_to_be_sealed_again_is_found(services, check, run_once):
    [event] = await services.database.fetch("SELECT kind, request_id FROM audit_events WHERE id = 2")
    forged = encode_content(services.database.data_key, Event(*event, {}))
    await services.database.fetch(
        "UPDATE audit_events SET position = NULL, commitment = NULL, content = $1 WHERE id = 2", forged
    )
    await run_once()
    [fault] = (await check(services)).faults
    assert "removed or unsealed" in fault


async def test_a_cut_tail_stays_detectable_however_much_is_sealed_afterwards(
    services, check, run_once, sayso_home, caplog
):
    head = (sayso_home / HEAD_FILE).read_text()
    await execute(services, CUT_TAIL)
    await run_once()
    await run_once()
    report = await check(services)
    assert report.sealed == 12  # with the gap's record, and the end of two claims' repeats
    assert "the trail's end was cut" in report.faults[0]
    assert [path.read_text() for path in (sayso_home / LOST_HEADS).iterdir()] == [head]
    assert "does not continue the head" in caplog.text


async def test_the_sealer_does_not_vouch_for_a_seal_that_it_cannot_verify(services, check, run_once):
    await execute(services, "UPDATE audit_seals SET signature = sha512('') WHERE position = 6")
    await run_once()
    report = await check(services)
    assert report.unsealed == 3
    assert "signed by none of secret_keys" in report.faults[0]


async def test_erased_events_are_counted_whether_or_not_they_had_been_sealed(services, check):
    await audit.append(services.database, Event("refused", None, {"reviewer": "first"}), services.clock.now())
    async with locked_chain(services.database) as chain:
        assert await erase(chain, [2, 5, 7], services.keys, services.clock.now(), cause="retention") == 3
        assert (
            await erase(chain, [2, 8, 99], services.keys, services.clock.now()) == 0
        )  # erased already, the erasure's record, and unknown
    assert (await check(services)).faults == []
    await sealer_of(services).seal_batch()
    report = await check(services)
    assert (report.faults, report.sealed, report.erased) == ([], 8, 3)
    assert await services.database.value("SELECT count(*) FROM audit_events WHERE content IS NULL") == 3


async def test_a_planted_erasure_excuses_nothing(services, check):
    async with locked_chain(services.database) as chain:
        await erase(chain, [1], services.keys, services.clock.now())
        genuine = decode_content(
            chain.key,
            "erased",
            None,
            await chain.connection.fetchval("SELECT content FROM audit_events WHERE kind = 'erased'"),
        )
        await chain.erase([2], genuine, services.clock.now())
        await chain.erase([3], genuine | {"events": [3]}, services.clock.now())
    await sealer_of(services).seal_batch()
    report = await check(services)
    assert (report.erased, [fault.partition(" has")[0] for fault in report.faults]) == (1, ["Event 2", "Event 3"])


async def test_a_successor_can_be_neither_forged_nor_made_from_a_forgery(services, check):
    database, key = services.database, services.database.data_key

    async def redacted(*ids, **left):
        async with locked_chain(database) as chain:
            return await redact(chain, ids, lambda _: left, services.keys, services.clock.now())

    async def forged(event_id):
        [event] = await database.fetch("SELECT kind, request_id FROM audit_events WHERE id = $1", event_id)
        return encode_content(key, Event(*event, {"reviewer": "someone else"}))

    assert (await redacted(1, 2, 3, step=1), await redacted(1, step=2)) == (3, 1)
    await sealer_of(services).seal_batch()
    assert (await check(services)).faults == []

    for event_id in (2, 4):  # a successor, and an event as it was sealed
        await database.fetch("UPDATE audit_events SET content = $2 WHERE id = $1", event_id, await forged(event_id))
    async with locked_chain(database) as chain:
        planted = await forged(3)
        record = await chain.erasure(7) | {"events": [3], "successors": [planted[:32].hex()]}
        await chain.erase([3], record, services.clock.now(), [planted])
    assert await redacted(2, 3, 4, step=3) == 0
    assert sorted((await check(services)).faults) == [f"Event {event_id} was changed." for event_id in (2, 3, 4)]
