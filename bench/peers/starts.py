"""Times a warm start: Sayso with the Postgres that it must start too, and DBOS on one that is running."""

import sys
import time
from pathlib import Path

from bench.cycles import CONFIG
from bench.peers.on_sayso import POLICY
from bench.peers.turn import output_of
from sayso_bot.demo.drill.process import GateProcess


async def start_seconds(dbos_url: str, dbos_pool: int, home: Path, runs: int) -> tuple[list[float], list[float]]:
    """Sayso's times and DBOS's, taken by turns. A first start of each makes its schema, and does not count."""
    # An installed package has its bytecode, as DBOS does here. A checkout must be allowed to write it.
    gate = GateProcess(CONFIG + POLICY, home, env={"PYTHONDONTWRITEBYTECODE": ""})
    ours, theirs = [], []
    for _ in range(1 + runs):
        began = time.perf_counter()
        async with gate:
            ours.append(time.perf_counter() - began)
        began = time.perf_counter()
        await output_of(sys.executable, "-m", "bench.peers.dbos_launch", dbos_url, dbos_pool)
        theirs.append(time.perf_counter() - began)
    return ours[1:], theirs[1:]
