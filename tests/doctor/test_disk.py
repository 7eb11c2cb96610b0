"""A database that answers reads and refuses writes."""

import os
import subprocess

import pytest

from sayso_storage.db import writability
from tests.support.harness import PEOPLE, Api, http_session
from tests.support.postgres import connected
from tests.support.waiting import eventually

ASK = {"action": {"tool": "deploy", "args": {}}}
# What Postgres raises on a full disk, for a new request and for a new table.
FILL = """
CREATE FUNCTION no_row() RETURNS trigger AS $$ BEGIN RAISE disk_full; END $$ LANGUAGE plpgsql;
CREATE FUNCTION no_table() RETURNS event_trigger AS $$ BEGIN RAISE disk_full; END $$ LANGUAGE plpgsql;
CREATE TRIGGER full_disk BEFORE INSERT ON requests FOR EACH ROW EXECUTE FUNCTION no_row();
CREATE EVENT TRIGGER full_disk ON ddl_command_start WHEN TAG IN ('CREATE TABLE AS') EXECUTE FUNCTION no_table()
"""


async def test_a_full_disk_is_named_and_fails_readiness_until_a_write_works(gate, doctor, monkeypatch, caplog):
    monkeypatch.setattr(writability, "TRIAL_SECONDS", 0)
    async with connected(gate.database_url) as connection:
        await connection.execute(FILL)
        assert (await gate.call(None, "GET", "/readyz")).status == 200  # so it has tried no write

        for reply in (await gate.call("agent", "POST", "/v1/requests", ASK), await gate.call(None, "GET", "/readyz")):
            assert "disk is full" in reply.expect(503)["detail"]
        assert (await doctor.beside(gate, PEOPLE)).shows("failed", "gate", "disk is full")
        assert caplog.text.count("disk is full") == 1

        await connection.execute("DROP FUNCTION no_row, no_table CASCADE")
    assert (await gate.call(None, "GET", "/readyz")).status == 200


@pytest.fixture
def small_disk(sayso_home):
    folder = sayso_home / "postgres"
    folder.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=96m", "tmpfs", folder], capture_output=True).returncode:
        pytest.skip("mounting is not allowed")
    yield folder
    subprocess.run(["umount", folder], check=True)


async def test_the_embedded_servers_disk_fills_up_and_is_freed(small_disk, start_gate, doctor):
    process = await start_gate(PEOPLE)
    disk, ballast = os.statvfs(small_disk), small_disk / "ballast"
    ballast.write_bytes(bytes(disk.f_bavail * disk.f_frsize))
    async with http_session() as session:
        gate = Api(process.url, session)
        for reply in (await gate.call(None, "GET", "/readyz"), await gate.call("agent", "POST", "/v1/requests", ASK)):
            assert "disk is full" in reply.expect(503)["detail"]
        assert (await doctor(PEOPLE)).shows("failed", "database", "is full")
        assert "disk is full" in process.output

        ballast.unlink()
        await eventually(lambda: gate.call(None, "GET", "/readyz"), lambda reply: reply.status == 200)
        await gate.ask()
