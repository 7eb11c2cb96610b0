"""A hook that crashes or runs out of time still denies, in the format of whichever host called it."""

import asyncio
import socket
import sys

from sayso_bot.server.process import local_url
from tests.hook.test_hook import EVENTS, Agent, denial


async def denials(agent, *args, **options):
    outputs = await asyncio.gather(*(agent.run(host, *args, **options) for host in EVENTS))
    return [denial(output, host) for output, host in zip(outputs, EVENTS, strict=True)]


async def test_a_crash_is_a_denial_for_each_host(tmp_path):
    broken = "import sys; sys.modules['sayso.claiming'] = None; import sayso.hook.__main__"
    for reason in await denials(Agent(tmp_path), command=(sys.executable, "-c", broken)):
        assert "sayso.claiming" in reason


async def test_a_gate_that_stays_silent_is_a_denial_for_each_host_when_the_wait_ends(tmp_path):
    agent = Agent(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        agent.use(local_url(silent))
        for reason in await denials(agent, "1"):
            assert "timed out" in reason or "no answer in time" in reason  # the socket or the watchdog, if sooner
