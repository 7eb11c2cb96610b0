"""Each contender of the benchmark really completes cycles. Nothing here judges a speed."""

from collections import defaultdict

import pytest

from bench.peers import on_pgbench, on_sayso
from bench.peers.postgres import empty_database
from bench.peers.table import table
from bench.peers.turn import give_turn
from sayso_storage.embedded import binaries, embedded_postgres

SECONDS = 0.1


async def test_every_contender_completes_cycles_and_an_automatic_ask_is_one_trip_and_one_commit(tmp_path):
    figures = {}
    async with embedded_postgres(tmp_path / "postgres") as server:
        async with empty_database(server) as url:
            figures["sayso"] = await on_sayso.measure(url, tmp_path / "gate", SECONDS, parked=3)
        for peer in ("dbos", "langgraph"):
            async with empty_database(server) as url:
                figures[peer] = await give_turn(peer, url, pool=4, seconds=SECONDS, parked=3)
        async with empty_database(server) as url:
            figures["pgbench"] = await on_pgbench.measure(url, binaries(tmp_path) / "pgbench", tmp_path, SECONDS)

    # Sayso's turn itself fails unless each claim that it counted is stored and sealed.
    assert all(figure > 0 for contender in figures.values() for figure in contender.values())
    for approver in ("policy", "learned"):
        assert (figures["sayso"][f"{approver} trips"], figures["sayso"][f"{approver} commits"]) == (1, 1)


@pytest.mark.parametrize(("dbos", "langgraph"), [([100, 50], [10, 10]), ([10, 10], [100, 50])])
def test_the_ratio_is_taken_round_by_round_against_the_faster_peer(dbos, langgraph):
    rounds = {"sayso": [600, 400], "dbos": dbos, "langgraph": langgraph, "pgbench": [9000, 9000]}
    series = {name: defaultdict(values.copy) for name, values in rounds.items()}

    row = next(line for line in table(series, 1000).splitlines() if "64 at once, three calls" in line)

    assert row.startswith("| Cycles/s, 64 at once, three calls | 500 (400 to 600) |")
    assert row.endswith("| 7.00× (6.00 to 8.00) |")
