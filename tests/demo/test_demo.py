"""`sayso demo` as a real process: it passes, it cleans up, and it notices a gate that has lost a check."""

import asyncio
import re
import signal
import socket

import pytest
import pytest_asyncio

from bench.chaos.guards import GUARDS, copy_without
from tests.support.processes import run_sayso, running_sayso

# For a guard that is taken out, how a line of the demo's output begins.
NOTICED = {
    "digest": "Allowed edit, One branch: an answer that should have been refused has counted",
    "action digest": "Changed target, Credential: the number of times that it left the gate is 1, not 0",
    "identity": "Wrong reviewer, One branch: an answer that should have been refused has counted",
    "single use": "Approve, Credential: the number of times that it left the gate is 2",
}


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def mutated_runs(tmp_path_factory):
    async def run(guard):
        folder = copy_without([GUARDS[guard]], tmp_path_factory.mktemp("source"))
        temporary = tmp_path_factory.mktemp("temporary")
        finished = await run_sayso("demo", env={"PYTHONPATH": str(folder), "TMPDIR": str(temporary)}, cwd=folder)
        return finished, list(temporary.iterdir())

    return dict(zip(NOTICED, await asyncio.gather(*map(run, NOTICED)), strict=True))


@pytest.mark.parametrize("check", NOTICED)
def test_the_demo_fails_and_cleans_up_when_a_check_is_taken_out_of_the_gate(mutated_runs, check):
    finished, left_behind = mutated_runs[check]

    assert (finished.returncode, finished.stderr, left_behind) == (1, "", [])
    assert f"\n{NOTICED[check]}" in finished.stdout
    assert re.search(r"Expiry( +ok){5}", finished.stdout), "a scenario that the mutation does not touch must pass"


async def test_the_demo_passes_and_leaves_the_users_gate_and_proxy_alone(tmp_path, sayso_home):
    with socket.create_server(("127.0.0.1", 0)) as bystander:
        url = f"http://127.0.0.1:{bystander.getsockname()[1]}"
        env = dict.fromkeys(("SAYSO_URL", "HTTP_PROXY", "https_proxy", "ALL_PROXY"), url)
        env |= {"SAYSO_KEY": "the-users-own", "NO_PROXY": "", "no_proxy": "", "TMPDIR": str(tmp_path)}

        finished = await run_sayso("demo", env=env)

        bystander.setblocking(False)
        with pytest.raises(BlockingIOError):
            bystander.accept()
    assert (finished.returncode, finished.stderr) == (0, ""), finished.stdout
    assert len(re.findall(r"( +ok){5}", finished.stdout)) == 14
    for shown in (
        "As the Slack stand-in received it",
        "As the Telegram stand-in received it",
        "ending 9999",
        "“over_limit”",
        "“halted”",
        "The gate called it: 200",
    ):
        assert shown in finished.stdout
    assert "\x1b" not in finished.stdout
    assert [*tmp_path.iterdir(), *sayso_home.iterdir()] == []


async def test_ctrl_c_stops_the_gate_and_leaves_nothing(tmp_path):
    async with running_sayso("demo", env={"TMPDIR": str(tmp_path)}) as demo:
        await demo.process.stdout.readuntil(b"stand-in received it")
        (config,) = tmp_path.glob("*/drill.toml")
        port = int(re.search(r'listen = ".*:(\d+)"', config.read_text())[1])

        demo.process.send_signal(signal.SIGINT)
        finished = await demo.finished()

    assert (finished.returncode, finished.stderr) == (130, "sayso: The demo was stopped.\n")
    assert list(tmp_path.iterdir()) == []
    with pytest.raises(ConnectionRefusedError):
        await asyncio.open_connection("127.0.0.1", port)
