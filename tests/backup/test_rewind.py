"""A database that goes back in time with no word to Sayso."""

import asyncio
import io
import shutil

from sayso_gate.features.audit.head import HEAD_FILE, LOST_HEADS, read_head
from tests.support.harness import running_gate
from tests.support.postgres import connected

TABLES = ("requests", "requester_loads", "audit_events", "audit_seals", "halts")


async def snapshot(url):
    """Returns a function that puts the database back to this moment."""
    copies = {table: io.BytesIO() for table in TABLES}
    async with connected(url) as connection, connection.transaction(isolation="repeatable_read"):
        for table, copy in copies.items():
            await connection.copy_from_table(table, output=copy)

    async def rewind():
        async with connected(url) as connection, connection.transaction():
            await connection.execute("SELECT pg_advisory_xact_lock($1)", int.from_bytes(b"sayso:au"))
            for table, copy in copies.items():
                await connection.execute(f"DELETE FROM {table}")
                await connection.copy_to_table(table, source=io.BytesIO(copy.getvalue()))

    return rewind


async def in_the_head(gate, home):
    events = len(await gate.events())
    async with asyncio.timeout(20):
        while not (head := read_head(home / HEAD_FILE)) or head.position < events:  # noqa: ASYNC110
            await asyncio.sleep(0.01)


async def test_a_rewind_is_found_at_start_and_fails_verify_until_acknowledged(database_url, sayso_home, sayso):
    async with running_gate(database_url, sayso_home) as gate:
        spent = await gate.approved()
        rewind = await snapshot(database_url)
        (await gate.claim(spent)).expect(200)
    await rewind()
    async with running_gate(database_url, sayso_home) as gate:
        assert (await gate.get(spent))["status"] == "expired"
        fresh = await gate.approved()
    async with running_gate(database_url, sayso_home) as gate:
        rewind = await snapshot(database_url)
        (await gate.claim(fresh)).expect(200)  # one rewind ends requests once
    config = gate.config_path
    assert "lost the signed head at position 3" in (await sayso(config, "audit", "verify")).stdout

    await rewind()  # a second one, before the first is acknowledged
    async with running_gate(database_url, sayso_home) as gate:
        assert (await gate.get(fresh))["status"] == "expired"
    assert (await sayso(config, "audit", "verify")).exit_code == 1
    assert "stays on record" in (await sayso(config, "audit", "acknowledge", "--note", "failover")).stdout
    verified = await sayso(config, "audit", "verify")
    assert (verified.exit_code, "acknowledged the gap" in verified.stdout) == (0, True)
    assert "no gap" in (await sayso(config, "audit", "acknowledge", "--note", "again")).stdout


async def test_running_replicas_refuse_a_revived_approval_at_once(open_gate, database_url, sayso_home, sayso):
    one, two = await open_gate(), await open_gate()
    spent, pending = await one.approved(), await two.ask()
    rewind = await snapshot(database_url)
    (await one.claim(spent)).expect(200)
    (await two.decide(pending)).expect(200)  # a version that only this replica's memory will hold
    await in_the_head(one, sayso_home)
    await rewind()
    assert (await one.claim(spent)).refusal == (await two.claim(pending)).refusal == (409, "expired")
    shutil.rmtree(sayso_home / LOST_HEADS)
    assert "was rewound" in (await sayso(one.config_path, "audit", "verify")).stdout


async def test_an_idle_gate_notices_a_rewind(gate, database_url, sayso_home):
    pending = await gate.ask()
    rewind = await snapshot(database_url)
    (await gate.decide(pending, "reject")).expect(200)
    await in_the_head(gate, sayso_home)
    await rewind()
    await gate.until(pending, status="expired", reason="restored")


async def test_the_head_of_another_database_ends_nothing(database_url, new_database, sayso_home):
    async with running_gate(new_database(), sayso_home) as gate:
        await gate.approved()
    async with running_gate(database_url, sayso_home) as gate:
        (await gate.claim(await gate.approved())).expect(200)
