"""Each contender of the benchmark really completes cycles. Nothing here judges a speed."""

import pytest

from bench.peers import on_sayso
from bench.peers.postgres import empty_database
from bench.peers.table import table
from bench.peers.turn import give_turn
from bench.release import BASELINE, unpack
from sayso_storage.embedded import embedded_postgres

SECONDS = 0.1


async def test_every_contender_completes_cycles(tmp_path):
    figures = {}
    async with embedded_postgres(tmp_path / "postgres") as server:
        async with empty_database(server) as url:
            figures["sayso"] = await on_sayso.measure(url, tmp_path / "gate", SECONDS, parked=3)
        async with empty_database(server) as url:
            release = unpack(BASELINE, tmp_path / "release")
            figures["release"] = await on_sayso.measure_release(release, url, tmp_path / "earlier", SECONDS)
        for peer in ("dbos", "langgraph"):
            async with empty_database(server) as url:
                figures[peer] = await give_turn(peer, url, pool=4, seconds=SECONDS, parked=3)

    # A gate's turn itself fails unless each claim that it counted is stored and sealed.
    assert all(figure > 0 for contender in figures.values() for figure in contender.values())


@pytest.mark.parametrize(
    ("dbos", "langgraph", "faster"), [([100, 50], [10, 10], "DBOS"), ([10, 10], [100, 50], "LangGraph")]
)
def test_the_ratio_is_taken_round_by_round_against_the_faster_peer(dbos, langgraph, faster):
    series = {"sayso": {"many": [600, 400]}, "dbos": {"many": dbos}, "langgraph": {"many": langgraph}}

    _, _, row = table(series, 1000).splitlines()

    assert row.startswith("| Cycles/s, 64 at once, from aiohttp | 500 (400 to 600) |")
    assert row.endswith(f"| 7.00× (6.00 to 8.00) of {faster} |")
