"""The proxy fed lines that no SDK would send, in front of a server that says back exactly what reached it."""

import asyncio
import json
import os
import signal
import socket
import sys
from asyncio.subprocess import PIPE
from contextlib import suppress

import pytest

from sayso.mcp.approvals import BUILT_IN_NAMES, name_at_gate
from sayso_gate.rules.config.policy import BUILT_IN_TOOLS
from tests.support.harness import PEOPLE, key_of

ECHO = """
import json, sys
for line in sys.stdin:
    result = {"got": line}
    if '"pause"' in line and "inner" not in line:
        result |= {"resultType": "input_required", "requestState": "inner"}
    print(json.dumps({"jsonrpc": "2.0", "id": json.loads(line).get("id"), "result": result}), flush=True)
"""
ALLOWING = f"""{PEOPLE}
[[rules]]
name = "Free"
when = 'tool in ["free", "pause"]'
then = "allow"
"""
BAD_LINES = [
    b'{"id":1,"method":"tools/call","params":{"name":"x"},}',
    b'[{"id":1,"method":"tools/call","params":{"name":"x"}}]',
    b'{"method":"tools/call","params":{"name":"x"}}',
    b'{"id":1,"method":"Tools/Call","params":{"name":"x"}}',
    b'{"id":1,"method":"tools/call\\u0000","params":{"name":"x"}}',
    b'{"id":1,"method":["tools/call"],"params":{"name":"x"}}',
    b'{"id":1,"method":"ping","Method":"tools/call","params":{"name":"x"}}',
    b'{"id":1,"method":"tools/call","params":{"name":"free","arguments":{"a":1,"A":2}}}',
    b'{"id":1,"method":"tools/call","params":{"name":"free","arguments":[]}}',
    b'{"id":1,"method":"ping","params":{"a":NaN}}',
    b"\xff",
    b"[" * 100_000,
]


@pytest.fixture
async def start():
    started = []

    async def start(*words, url=None):
        env = os.environ | ({"SAYSO_URL": url, "SAYSO_KEY": key_of("agent")} if url else {})
        command = [sys.executable, "-m", "sayso.mcp", *(words or ["--hold", "60", "--", sys.executable, "-c", ECHO])]
        started.append(await asyncio.create_subprocess_exec(*command, env=env, stdin=PIPE, stdout=PIPE, stderr=PIPE))
        return started[-1]

    yield start
    for proxy in started:
        with suppress(ProcessLookupError):
            proxy.kill()
        await proxy.communicate()


async def exchange(proxy, line):
    proxy.stdin.write(line + b"\n")
    return json.loads(await proxy.stdout.readline())


async def call(proxy, name, **params):
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, **params}}
    return await exchange(proxy, json.dumps(message).encode())


def forwarded(answer):
    return json.loads(answer["result"]["got"])["params"]


async def test_the_server_gets_only_what_the_gate_saw(open_gate, start):
    proxy = await start(url=(await open_gate(ALLOWING)).url)
    for line in BAD_LINES:
        assert "error" in await exchange(proxy, line), line[:80]
    twice = await exchange(proxy, b'\xef\xbb\xbf{"id":1,"method":"tools/call","method":"ping"}\r')
    assert twice["result"]["got"] == '{"id":1,"method":"ping"}\n'
    stray = await call(proxy, "free", Name="other", Arguments={"a": 1}, inputResponses={"sure": True})
    assert forwarded(stray) == {"name": "free", "arguments": {}}

    ticket = (await call(proxy, "pause"))["result"]["requestState"]
    assert forwarded(await call(proxy, "pause", requestState=ticket))["requestState"] == "inner"
    for state in (ticket, "inner"):
        assert (await call(proxy, "pause", requestState=state))["result"]["isError"]
    ticket = (await call(proxy, "pause"))["result"]["requestState"]
    assert (await call(proxy, "other", requestState=ticket))["result"]["isError"]

    assert await proxy.communicate(b"\n") == (b"", b"")
    assert proxy.returncode == 0


async def test_a_signal_withdraws_what_is_held(gate, start):
    proxy = await start(url=gate.url)
    assert (await call(proxy, "deploy", _meta={"progressToken": 7}))["params"]["progressToken"] == 7
    [request] = (await gate.call("agent", "GET", "/v1/requests")).expect(200)["items"]
    proxy.terminate()
    assert await proxy.wait() == 128 + signal.SIGTERM
    assert await proxy.stderr.read() == b""
    assert (await gate.get(request))["status"] == "withdrawn"


async def test_while_the_gate_is_down_no_call_runs_and_the_rest_is_relayed(start):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        proxy = await start(url=f"http://127.0.0.1:{not_listening.getsockname()[1]}")
        refusal = (await call(proxy, "free"))["result"]
    assert refusal["isError"]
    assert "cannot be reached" in refusal["content"][0]["text"]
    assert "ping" in (await exchange(proxy, b'{"id":2,"method":"ping"}'))["result"]["got"]


@pytest.mark.parametrize(
    ("words", "status", "complaint"),
    [
        (["--", sys.executable, "-c", "exit(3)"], 3, ""),
        (["--", "/no/such/server"], 127, "cannot be started"),
        (["--hold", "soon", "--", "server"], 2, "not a number of seconds"),
    ],
)
async def test_the_exit_status_says_how_it_ended(start, words, status, complaint):
    proxy = await start(*words)
    assert await proxy.wait() == status
    errors = (await proxy.stderr.read()).decode()
    assert complaint in errors
    assert "Traceback" not in errors


def test_no_tool_of_a_server_takes_a_built_in_name_or_another_tools():
    assert BUILT_IN_TOOLS.keys() == BUILT_IN_NAMES
    assert [name_at_gate(name) for name in ("execute", "mcp.execute")] == ["mcp.execute", "mcp.mcp.execute"]


async def hold(proxy, call_id):
    """Returns once the call waits for a reviewer."""
    params = {"name": "deploy", "_meta": {"progressToken": call_id}}
    proxy.stdin.write(json.dumps({"id": call_id, "method": "tools/call", "params": params}).encode() + b"\n")
    while json.loads(await proxy.stdout.readline()).get("params", {}).get("progressToken") != call_id:
        pass


def cancel(proxy, call_id):
    proxy.stdin.write(b'{"method":"notifications/cancelled","params":{"requestId":%d}}\n' % call_id)


async def approve_and_hear(gate, proxy):
    """The id of the call that reaches the server once the one pending request is approved."""
    [request] = (await gate.call("agent", "GET", "/v1/requests?status=pending")).expect(200)["items"]
    (await gate.decide(await gate.get(request))).expect(200)
    while "id" not in (answer := json.loads(await proxy.stdout.readline())):
        pass
    assert forwarded(answer)["name"] == "deploy"
    return answer["id"]


async def test_cancelling_one_of_two_equal_calls_leaves_the_other_held(gate, start):
    proxy = await start(url=gate.url)
    await hold(proxy, 1)
    await hold(proxy, 2)
    cancel(proxy, 1)
    proxy.stdin.write(b'{"id":9,"method":"ping"}\n')
    while json.loads(await proxy.stdout.readline()).get("id") != 9:
        pass
    assert await approve_and_hear(gate, proxy) == 2


async def test_a_call_repeated_straight_after_its_cancellation_is_held(gate, start):
    proxy = await start(url=gate.url)
    await hold(proxy, 1)
    cancel(proxy, 1)
    await hold(proxy, 2)
    assert await approve_and_hear(gate, proxy) == 2


async def test_equal_calls_that_all_leave_together_withdraw_their_request(gate, start):
    proxy = await start(url=gate.url)
    await hold(proxy, 1)
    await hold(proxy, 2)
    proxy.terminate()
    await proxy.wait()
    assert [each["status"] for each in (await gate.call("agent", "GET", "/v1/requests")).json["items"]] == ["withdrawn"]


async def test_a_proxy_that_ends_leaves_the_request_to_another_of_its_workflow(gate, start):
    words = ("--hold", "60", "--workflow", "job", "--", sys.executable, "-c", ECHO)
    leaving, staying = await start(*words, url=gate.url), await start(*words, url=gate.url)
    await hold(leaving, 1)
    await hold(staying, 2)
    leaving.terminate()
    await leaving.wait()
    assert await approve_and_hear(gate, staying) == 2
