"""The purchase workflow on Temporal. Run `python -m examples.durable.on_temporal [ORDER…]`."""

import asyncio
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta
from functools import partial

from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.common import WorkflowIDReusePolicy
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError, RPCStatusCode
from temporalio.worker import Worker

with workflow.unsafe.imports_passed_through():
    from examples.durable import approval, shop
    from examples.durable.callbacks import serve_callbacks

QUEUE = "purchases"
THREADS = 16
STEP_TIMEOUT = timedelta(minutes=1)  # Covers the purchase, but no wait for a person.


@activity.defn
def read_order(order_id: str) -> shop.Order:
    return shop.read_order(order_id)


@activity.defn(no_thread_cancel_exception=True)  # Interrupted by a worker's shutdown, `ask` would withdraw the request.
def buy_if_approved(order: shop.Order) -> approval.Outcome:
    return approval.buy_if_approved(order)


@activity.defn
def close_order(order_id: str, outcome: approval.Outcome) -> None:
    shop.close_order(order_id, outcome.status, outcome.comment)


@workflow.defn
class Purchase:
    def __init__(self) -> None:
        self._woken = False

    @workflow.run
    async def run(self, order_id: str) -> None:
        order = await workflow.execute_activity(read_order, order_id, start_to_close_timeout=STEP_TIMEOUT)
        while True:
            self._woken = False  # Before the step, so that a signal that comes during it is not lost.
            outcome = await workflow.execute_activity(buy_if_approved, order, start_to_close_timeout=STEP_TIMEOUT)
            if outcome.is_final:
                break
            with suppress(TimeoutError):
                await workflow.wait_condition(lambda: self._woken, timeout=order.recheck_every)
        await workflow.execute_activity(close_order, args=[order_id, outcome], start_to_close_timeout=STEP_TIMEOUT)

    @workflow.signal
    def wake(self) -> None:
        self._woken = True


async def wake(client: Client, workflow_id: str) -> None:
    try:
        await client.get_workflow_handle(workflow_id).signal(Purchase.wake)
    except RPCError as error:
        if error.status != RPCStatusCode.NOT_FOUND:  # Such a workflow has finished already.
            raise


async def main(order_ids: list[str]) -> None:
    client = await Client.connect(os.environ["TEMPORAL_ADDRESS"])
    once = WorkflowIDReusePolicy.REJECT_DUPLICATE
    for order_id in order_ids:
        with suppress(WorkflowAlreadyStartedError):
            await client.start_workflow(Purchase.run, order_id, id=order_id, task_queue=QUEUE, id_reuse_policy=once)
    with ThreadPoolExecutor(THREADS) as threads:
        async with Worker(
            client,
            task_queue=QUEUE,
            workflows=[Purchase],
            activities=[read_order, buy_if_approved, close_order],
            activity_executor=threads,
            max_concurrent_activities=THREADS,
            max_cached_workflows=0,  # A parked workflow is tied to no worker, so any can take it up at once.
        ):
            await serve_callbacks(partial(wake, client))


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        asyncio.run(main(sys.argv[1:]))
