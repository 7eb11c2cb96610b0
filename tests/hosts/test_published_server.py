"""The gate in front of the MCP project's own reference server, which is written in TypeScript."""

import asyncio
import json
import os
import socket
from pathlib import Path

import pytest

from tests.support.harness import PEOPLE


@pytest.fixture
async def everything():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    program = Path(os.environ["SAYSO_TEST_HOSTS"], "mcp-server-everything")
    environment = {"PATH": os.environ["PATH"], "PORT": str(port)}
    server = await asyncio.create_subprocess_exec(
        program, "streamableHttp", env=environment, stdout=asyncio.subprocess.DEVNULL, stderr=asyncio.subprocess.PIPE
    )
    try:
        await server.stderr.readuntil(b"listening")
        yield f"http://127.0.0.1:{port}/mcp"
    finally:
        server.kill()
        await server.wait()


async def test_its_tools_are_listed_checked_approved_and_called(everything, open_gate):
    gate = await open_gate(f'{PEOPLE}\n[mcp.all]\nurl = "{everything}"')
    request = await gate.approved(tool="all_get-sum", args={"a": 2, "b": 3})
    result = (await gate.post(request, "execute")).expect(200)["result"]
    assert json.loads(result["body"])["content"][0]["text"] == "The sum of 2 and 3 is 5."

    misfit = {"action": {"tool": "all_get-sum", "args": {"a": "two"}}}
    assert (await gate.call("agent", "POST", "/v1/requests", misfit)).refusal == (422, "bad_args")
    names = {tool.name for tool in await gate.services.upstreams.tools("agent")}
    assert "all_echo" in names
    assert not any("sampling" in name or "elicitation" in name for name in names)  # only for clients that offer them
