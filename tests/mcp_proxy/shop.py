"""An MCP server on the real SDK, which keeps count of what it has run."""

import json
import os
from pathlib import Path

import anyio
from mcp.server.mcpserver import Context, MCPServer
from mcp.types import InputRequiredResult, ToolAnnotations

server = MCPServer("shop", log_level="CRITICAL")
runs = []


@server.resource("shop://runs")
def what_ran() -> str:
    return json.dumps(runs)


@server.resource("shop://key")
def inherited_key() -> str:
    return os.environ.get("SAYSO_KEY", "none")


@server.tool()
def refund(order: str, amount: int = 10) -> str:
    if amount < 0:
        raise ValueError("negative")
    runs.append([order, amount])
    return f"Refunded {amount}"


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def look_up(text: str, times: int = 1) -> str:
    return text * times


@server.tool(annotations=ToolAnnotations(destructive_hint=True))
def purge() -> str:
    return "Purged"


@server.tool()
def read_file(path: str) -> str:
    return path


@server.tool()
def save(to: str, text: str) -> int:
    return Path(to).write_text(text)


@server.tool()
async def linger(ctx: Context) -> str:
    try:
        await ctx.report_progress(1, message="Started")
        await anyio.sleep_forever()
    finally:
        runs.append(["linger", "cancelled"])


@server.tool()
def ship(order: str, ctx: Context) -> str | InputRequiredResult:
    if ctx.request_state != "packed":
        return InputRequiredResult(request_state="packed")
    runs.append([order, "shipped"])
    return "Shipped"


server.run()
