"""Replicas behind a real PgBouncer in transaction mode, with nothing set but the URL."""

import asyncio
import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from sayso_bot.demo.drill.ports import ReservedPort
from sayso_bot.demo.drill.proxy import PostgresProxy
from sayso_storage.embedded.account import account_for
from tests.support.harness import running_gate
from tests.support.processes import run_sayso
from tests.support.waiting import eventually, start_waiting

PGBOUNCER = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
SETTINGS = """
[databases]
sayso = host=127.0.0.1 port={server.port} dbname={name} user={server.username} {password}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 2
server_round_robin = 1
"""

pytestmark = pytest.mark.skipif(PGBOUNCER is None, reason="pgbouncer is not installed")


@pytest.fixture
def program():
    """PgBouncer beside its settings, in a folder that an account other than root can reach."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(shutil.copy(PGBOUNCER, folder))


@pytest.fixture
async def pooled_url(databases, program):
    """An empty database, so that the migrations go through the pooler too."""
    async with PostgresProxy(databases.create(migrated=False)) as proxy:  # it brings the server's socket within reach
        reserved = ReservedPort()
        server, port, settings = urlsplit(proxy.url), reserved.number, program.with_suffix(".ini")
        password = f"password={server.password}" if server.password else ""
        settings.write_text(SETTINGS.format(server=server, name=server.path[1:], password=password, port=port))
        if account := account_for(program.parent):
            account.take_over(program.parent)
        process = await asyncio.create_subprocess_exec(program, settings, user=account and account.uid)

        async def is_listening():
            with suppress(ConnectionRefusedError):
                (await asyncio.open_connection("127.0.0.1", port))[1].close()
                return True

        try:
            await eventually(is_listening)
            yield f"postgresql://sayso@127.0.0.1:{port}/sayso"
        finally:
            process.kill()
            await process.wait()


async def test_replicas_work_behind_pgbouncer(pooled_url, sayso_home, caplog):
    async with running_gate(pooled_url, sayso_home) as gate, running_gate(pooled_url, sayso_home) as replica:

        async def whole_life(number):
            request = await gate.ask(args={"number": number})
            waiting = await start_waiting(replica, request)
            (await gate.decide(request)).expect(200)
            assert (await waiting)["status"] == "approved"
            (await replica.claim(request)).expect(200)
            assert (await gate.claim(request)).refusal == (409, "claimed")

        await asyncio.gather(*map(whole_life, range(20)))
        (await gate.call("first", "GET", "/v1/stats")).expect(200)
        for _ in range(2):  # each process opens cursors, on server sessions that the last one used
            verified = await run_sayso("audit", "verify", "--config", str(gate.config_path))
            assert verified.returncode == 0, verified
    assert [record for record in caplog.records if record.levelname == "ERROR"] == []
