"""What `POST /mcp` refuses, and how."""

from sayso_gate.api.body import MAX_BODY_BYTES
from tests.support.harness import key_of

VERSION_KEY = "io.modelcontextprotocol/protocolVersion"


def message(method, **params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


async def test_only_a_requesters_post_from_no_other_site_is_served(gate):
    async def status(who="agent", method="POST", **headers):
        return (await gate.call(who, method, "/mcp", message("ping"), headers=headers)).status

    assert [await status(), await status(Origin=gate.url)] == [200, 200]
    assert [await status(None), await status("stranger"), await status("first")] == [401, 401, 403]
    assert [await status(method="GET"), await status(method="DELETE")] == [405, 405]
    assert [await status(Origin="https://shop.example"), await status(Origin="null")] == [403, 403]
    assert await status(Origin="http://rebound.example", Host="rebound.example") == 403
    assert (await gate.call("agent", "POST", "/mcp", message("ping", pad="x" * (MAX_BODY_BYTES // 2)))).status == 200
    assert (await gate.call("agent", "POST", "/mcp", message("ping", pad="x" * MAX_BODY_BYTES))).status == 413

    notification = {"jsonrpc": "2.0", "method": "notifications/initialized"}
    headers = {"Authorization": f"Bearer {key_of('agent')}"}
    async with gate.session.post(f"{gate.url}/mcp", json=notification, headers=headers) as response:
        assert (response.status, await response.read()) == (202, b"")


async def test_versions_are_agreed_and_bad_messages_get_their_errors(gate):
    async def error(body=None, *, data=None, headers=None):
        reply = await gate.call("agent", "POST", "/mcp", body, data=data, headers=headers)
        return reply.status, reply.json["error"]["code"]

    for wanted, agreed in ("2025-03-26", "2025-03-26"), ("1999-01-01", "2025-11-25"):
        reply = await gate.call("agent", "POST", "/mcp", message("initialize", protocolVersion=wanted))
        assert reply.expect(200)["result"]["protocolVersion"] == agreed
        assert "Mcp-Session-Id" not in reply.headers

    assert await error(data=b"{") == (400, -32700)
    assert await error(data=b'{"jsonrpc": "2.0", "id": 1, "method": "ping", "method": "tools/call"}') == (400, -32700)
    assert await error([message("ping")]) == (400, -32600)
    assert await error({"jsonrpc": "2.0", "method": "tools/call", "params": {"name": "refund"}}) == (400, -32600)
    assert await error(message("tools/call", name="refund", arguments=[])) == (200, -32602)
    assert await error(message("prompts/list")) == (200, -32601)
    assert await error(message("ping"), headers={"MCP-Protocol-Version": "1999-01-01"}) == (400, -32022)

    meta, headers = {VERSION_KEY: "2026-07-28"}, {"MCP-Protocol-Version": "2026-07-28", "Mcp-Method": "prompts/list"}
    assert await error(message("prompts/list", _meta=meta), headers=headers) == (404, -32601)
    assert await error(message("prompts/list"), headers=headers) == (400, -32602)
    assert await error(message("tools/list", _meta=meta), headers=headers) == (400, -32020)
    headers |= {"Mcp-Method": "tools/call", "Mcp-Name": "look_up"}
    assert await error(message("tools/call", name="refund", _meta=meta), headers=headers) == (400, -32020)
