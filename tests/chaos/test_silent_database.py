"""The chaos run's "silent connections" fault, made to strike just before a report."""

from sayso import AsyncGate
from sayso_bot.demo.drill.proxy import PostgresProxy
from tests.support.harness import key_of, running_gate


async def test_a_report_outlasts_a_gate_that_is_stalled_on_a_dead_connection(database_url, sayso_home):
    async with (
        PostgresProxy(database_url) as proxy,
        running_gate(proxy.url, sayso_home) as gate,
        AsyncGate(gate.url, key_of("agent")) as client,
    ):
        claim = await client.claim((await gate.approved())["id"])
        # The open connections are dead and new ones work, so the gate sees no outage, and waits for its own timeout.
        proxy.go_silent()
        proxy.resume()
        assert (await client.report(claim.request, ok=True)).status == "succeeded"
