"""The real engines, and a purchasing system made of a gate, a shop folder and an example's worker process."""

import asyncio
import json
import os
import shutil
import sys
from base64 import b64encode
from contextlib import AsyncExitStack, suppress
from pathlib import Path

import pytest

from sayso_bot.demo.drill.ports import ReservedPort
from tests.support.harness import REVIEWERS, key_of, running_gate
from tests.support.postgres import connected

ROOT = Path(__file__).parents[2]
SECRET = "whsec_" + b64encode(b"\x07" * 32).decode()
POLICY = """
[tools.buy]
effect = "purchase"
editable = { count = "new > 0 && new <= old" }
"""


class Dbos:
    program = "examples.durable.on_dbos"

    def __init__(self, url):
        self._url = url
        self.env = {"DBOS_DATABASE_URL": url}

    async def is_parked(self, order):
        timers = "SELECT count(*) FROM dbos.operation_outputs WHERE workflow_uuid = $1 AND function_name = 'DBOS.sleep'"
        async with connected(self._url) as connection:
            return await connection.fetchval(timers, order) > 0

    async def give_up_on_step(self, order):
        """DBOS runs an unfinished step again as soon as its worker restarts."""


class Temporal:
    program = "examples.durable.on_temporal"

    def __init__(self, client):
        self._client = client
        self.env = {"TEMPORAL_ADDRESS": client.service_client.config.target_host}

    async def is_parked(self, order):
        history = await self._client.get_workflow_handle(order).fetch_history()
        return history.events[-1].HasField("timer_started_event_attributes")

    async def give_up_on_step(self, order):
        """Have the dead worker's activity retried now, as its timeout would a minute later."""
        described = await self._client.get_workflow_handle(order).describe()
        (step,) = described.raw_description.pending_activities
        ids = {"workflow_id": order, "run_id": described.run_id, "activity_id": step.activity_id}
        await self._client.get_async_activity_handle(**ids).fail(RuntimeError("The worker died."))


@pytest.fixture
def dbos(databases):
    url = databases.create(migrated=False)
    yield Dbos(url)
    databases.drop(url)


@pytest.fixture
async def temporal(monkeypatch):
    program = shutil.which("temporal") or shutil.which(ROOT / "build/temporal/bin/temporal")
    if not program:
        stop = pytest.fail if os.environ.get("CI") and shutil.which("micromamba") else pytest.skip
        stop("Temporal's server is missing. Put `temporal` on PATH, or let .ci/run install it with micromamba.")
    from temporalio.testing import WorkflowEnvironment  # Slow to import, and every pytest worker loads this file.

    monkeypatch.setenv("TEMPORAL_VERSION_CHECK_DISABLED", "1")
    async with await WorkflowEnvironment.start_local(dev_server_existing_path=str(program), ui=False) as server:
        yield Temporal(server.client)


class Purchasing:
    def __init__(self, engine, folder, database_url, home):
        self.engine = engine
        self.folder = folder
        self.gate = None
        self._gate_at = (database_url, home)
        self._gate_port, self._worker_port = ReservedPort(), ReservedPort()
        self._gate_stack = AsyncExitStack()
        self.callback_url = f"http://127.0.0.1:{self._worker_port.number}/sayso"
        self._worker = None
        self._log = folder / "worker.log"

    async def start_gate(self, *, signing=True):
        config = f'{REVIEWERS}[requesters.agent]\nkey = "{key_of("agent")}"\ncallback_urls = ["{self.callback_url}"]\n'
        config += f'callback_secret = "{SECRET}"' if signing else ""
        gate = running_gate(
            *self._gate_at, POLICY + config, port=self._gate_port.number, clock=self.gate and self.gate.clock
        )
        self.gate = await self._gate_stack.enter_async_context(gate)

    async def stop_gate(self):
        await self._gate_stack.aclose()

    async def start_worker(self, *orders):
        env = {
            "SAYSO_URL": self.gate.url,
            "SAYSO_KEY": key_of("agent"),
            "CALLBACK_URL": self.callback_url,
            "CALLBACK_SECRET": SECRET,
            "SHOP": str(self.folder),
            **self.engine.env,
        }
        command = (sys.executable, "-m", self.engine.program, *orders)
        with self._log.open("wb") as log:
            self._worker = await asyncio.create_subprocess_exec(*command, cwd=ROOT, env=env, stdout=log, stderr=log)
        await self.until_logged("Listening at")

    async def kill_worker(self):
        if self._worker:
            with suppress(ProcessLookupError):
                self._worker.kill()
            await self._worker.wait()

    def place(self, order, **fields):
        (self.folder / order).mkdir()
        (self.folder / order / "order.json").write_text(json.dumps({"sku": "bolt", "count": 5} | fields))

    def set_prices(self, **prices):
        (self.folder / "prices.json").write_text(json.dumps(prices))

    def purchases(self, order):
        return [json.loads(line) for line in self._text(order, "purchases.jsonl").splitlines()]

    async def cards(self):
        return (await self.gate.call("agent", "GET", "/v1/requests")).expect(200)["items"]

    async def card(self, order):
        (card,) = [card for card in await self.cards() if card["workflow"] == order]
        return await self.gate.get(card)

    async def decide(self, order, verb="approve", **fields):
        (await self.gate.decide(await self.card(order), verb, **fields)).expect(200)

    async def ending(self, order):
        """The workflow's status and comment, and all that it bought."""
        await self._until(lambda: self._text(order, "result.json"))
        result = json.loads(self._text(order, "result.json"))
        return result["status"], result["comment"], self.purchases(order)

    async def until_parked(self, order):
        await self._until(lambda: self.engine.is_parked(order))

    async def until_logged(self, words):
        await self._until(lambda: words in self._log.read_text())

    async def _until(self, condition):
        with suppress(TimeoutError):
            async with asyncio.timeout(30):
                while self._worker.returncode is None:
                    met = condition()
                    if await met if asyncio.iscoroutine(met) else met:
                        return
                    await asyncio.sleep(0.03)
        pytest.fail(f"The worker did not get there. It said:\n{self._log.read_text()}")

    def _text(self, *names):
        file = self.folder.joinpath(*names)
        return file.read_text() if file.exists() else ""


@pytest.fixture(params=["dbos", "temporal"])
def engine(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
async def purchasing(engine, tmp_path, database_url, sayso_home):
    system = Purchasing(engine, tmp_path, database_url, sayso_home)
    await system.start_gate()
    yield system
    await system.kill_worker()
    await system.stop_gate()
