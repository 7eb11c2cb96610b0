"""Who is asking, and when each agent was last heard from."""

from sayso_gate.model.learning import EVERYONE
from sayso_gate.model.request import Agent
from sayso_storage.agents import LONGEST_SILENCE, MOST_RUNS
from tests.support.chats import requester_tables, reviewer_tables, stage

CODEX = {"host": "codex", "project": "shop", "branch": "feat/discounts"}
TOKEN = "ghp_" + "a1B2c3D4e5F6" * 3
CONFIG = f"""{requester_tables(agent=[stage("first")], other=[stage("second")])}{reviewer_tables()}
[[rules]]
name = "payments"
when = 'tool == "pay"'
then = "ask"
route = "other"
"""


async def listed(gate, who="agent"):
    return (await gate.call(who, "GET", "/v1/agents")).expect(200)["items"]


async def states(gate, who="agent"):
    return {item["workflow"]: item["state"] for item in await listed(gate, who)}


async def test_a_run_waits_works_finishes_and_falls_silent_alike_on_every_replica(open_gate):
    gate, replica = await open_gate(CONFIG), await open_gate(CONFIG)
    request = await gate.ask(agent=CODEX, workflow="run")
    assert request["agent"] == CODEX
    [item] = await listed(gate)
    assert (CODEX | {"requester": "agent", "state": "waiting", "waiting_on": [request["id"]]}).items() <= item.items()

    (await gate.decide(request)).expect(200)
    assert await states(replica) == {"run": "working"}

    gate.services.agents.heard("agent", "run", Agent(**CODEX))  # written only after the news that follows it
    (await replica.call("agent", "POST", "/v1/agents/finished", {"agent": CODEX, "workflow": "run"})).expect(200)
    assert await states(gate) == {"run": "finished"}

    gate.services.agents.heard("agent", "run", Agent(**CODEX))
    assert await states(gate) == {"run": "working"}
    gate.clock.advance(LONGEST_SILENCE.total_seconds() + 1)
    assert await states(gate) == {"run": "silent"}


async def test_runs_are_masked_encrypted_bounded_erased_and_shown_only_on_their_routes(open_gate):
    gate = await open_gate(CONFIG)
    payment = await gate.ask("pay", agent=CODEX | {"branch": TOKEN}, workflow="run")
    assert TOKEN not in str([await gate.get(payment, who="second"), await listed(gate)])
    assert [item["waiting_on"] for item in await listed(gate, "first")] == [[]]
    assert [item["waiting_on"] for item in await listed(gate, "second")] == [[payment["id"]]]
    assert await listed(gate, "other") == await listed(gate, "third") == []
    (await gate.decide(payment, who="second")).expect(200)
    assert await listed(gate, "second") == []
    assert b"shop" not in await gate.services.database.value("SELECT detail FROM agent_runs")

    for number in range(MOST_RUNS + 5):
        gate.services.agents.heard("agent", f"run {number}", Agent(**CODEX))
    assert (await states(gate)).keys() == {f"run {number + 5}" for number in range(MOST_RUNS)}

    await gate.services.eraser.erase_history(EVERYONE, by_operator=True)
    assert await listed(gate) == []
