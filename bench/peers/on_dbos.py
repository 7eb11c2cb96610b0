"""DBOS's cycle: an async workflow waits in `recv_async`, and `send_async` decides. All in one process."""

import asyncio
import time
from collections.abc import Mapping

from dbos import DBOS

from bench.cycles import ARGS, PATIENCE_SECONDS, Parked, complete, rates, resume_ms
from bench.peers.dbos_launch import launch
from bench.peers.turn import BenchError, Figures, take_turn


@DBOS.workflow()
async def refund(args: Mapping[str, object]) -> float:
    if await DBOS.recv_async(timeout_seconds=PATIENCE_SECONDS) != "approve":
        raise BenchError("A DBOS workflow went on without its approval.")
    return time.perf_counter()


async def park() -> Parked:
    workflow = await DBOS.start_workflow_async(refund, ARGS)
    return Parked(lambda: DBOS.send_async(workflow.workflow_id, "approve"), asyncio.create_task(workflow.get_result()))


async def measure(url: str, pool: int, seconds: float, parked: int) -> Figures:
    launch(url, pool)
    figures = await rates(lambda: complete(park), seconds)
    if parked:
        figures["resume"] = await resume_ms(park, parked, seconds / 2)
    return figures


if __name__ == "__main__":
    take_turn(measure)
