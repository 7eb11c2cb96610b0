"""The totals of limits outlast a restart, and count as reached once the database has gone back in time."""

from tests.backup.test_rewind import in_the_head, snapshot
from tests.gate.test_charges import REFUNDS, spend
from tests.support.harness import SECRET_KEY, running_gate


async def test_totals_outlast_a_new_key_a_new_window_and_a_restore(database_url, sayso_home, sayso, file):
    async with running_gate(database_url, sayso_home, REFUNDS) as gate:
        await spend(gate, 50)
    wider, keys = REFUNDS.replace('"1h"', '"2h"'), ("6b" * 32, SECRET_KEY)
    async with running_gate(database_url, sayso_home, wider, secret_keys=keys) as gate:
        assert [(await spend(gate, 30))["status"] for _ in range(2)] == ["claimed", "pending"]
        await sayso(gate.config_path, "backup", file)
    assert "sayso limits --acknowledge" in (await sayso(gate.config_path, "restore", file, "--replace")).stdout

    async with running_gate(database_url, sayso_home, wider, secret_keys=keys) as gate:
        assert (await spend(gate, 1, "bob"))["reason"] == "over_limit"
        assert await gate.services.limits.acknowledge()
        assert [(await spend(gate, 20))["status"] for _ in range(2)] == ["claimed", "pending"]


async def test_a_running_gate_passes_nothing_on_rewound_totals(open_gate, database_url, sayso_home, sayso):
    gate = await open_gate(REFUNDS)
    rewind = await snapshot(database_url)
    await spend(gate, 50)
    await in_the_head(gate, sayso_home)
    await rewind()
    assert (await spend(gate, 50))["reason"] == "over_limit"

    await sayso(gate.config_path, "audit", "acknowledge", "--note", "failover")
    assert (await spend(gate, 50))["status"] == "claimed"
