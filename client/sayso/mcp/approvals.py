"""How an MCP server's tool calls are put to the gate."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import NamedTuple

from sayso.clients import AsyncGate
from sayso.errors import NotApproved
from sayso.file_state import file_states
from sayso.mcp.messages import ToolCall, object_in
from sayso.mcp.paths import paths_in
from sayso.records import Claim, Json, Request
from sayso.ruling import Ruling
from sayso.submission import random_key

BUILT_IN_NAMES = frozenset({"read_file", "write_file", "edit_file", "execute", "call_service"})
_SET_APART = "mcp."
_TIME_TO_WITHDRAW = 2.0


class Settings(NamedTuple):
    name: str
    prefix: str
    hold: float
    expires_in: float | None
    workflow: str | None
    folders: tuple[str, ...]  # where the server may look for a relative path


def name_at_gate(name: str) -> str:
    """What policy knows of a built-in tool need not be true of a server's namesake. No two names become one."""
    return _SET_APART + name if name in BUILT_IN_NAMES or name.startswith(_SET_APART) else name


class Approvals:
    def __init__(self, gate: AsyncGate, settings: Settings) -> None:
        self._gate = gate
        self._settings = settings
        self._workflow = settings.workflow or f"mcp-{random_key()[:16]}"
        self._risks: dict[str, Json | None] = {}
        self._awaiting_repeat: set[str] = set()

    def note_annotations(self, message: Json) -> None:
        """Keep up with what a server says of its tools. Whether to believe it is for the gate to decide."""
        if message.get("method") == "notifications/tools/list_changed":
            self._risks = {name: risk for name, risk in self._risks.items() if risk and "read_only" not in risk}
        tools = object_in(message, "result").get("tools")
        for tool in tools if isinstance(tools, list) else ():
            if isinstance(tool, dict) and isinstance(tool.get("name"), str):
                self._risks[tool["name"]] = _risk_of(object_in(tool, "annotations"))

    async def rule_on(self, call: ToolCall, on_pending: Callable[[Request], object]) -> Ruling:
        # No workspace is named: the server's paths may be on another disk, so none counts as safely inside one.
        ruling = await self._gate.rule_on(
            name_at_gate(self._settings.prefix + call.tool),
            call.args,
            timeout=self._settings.hold,
            on_pending=on_pending,
            target=self._settings.name,
            preconditions=self._file_states(call),
            risk=self._risks.get(call.tool),
            expires_in=self._settings.expires_in,
            workflow=self._workflow,
            rejoin=True,
        )
        if ruling.request and ruling.status == "pending":
            self._awaiting_repeat.add(ruling.request.id)
        elif ruling.request:
            self._awaiting_repeat.discard(ruling.request.id)
        return ruling

    def _file_states(self, call: ToolCall) -> Callable[..., Awaitable[dict[str, str] | None]] | None:
        """None for a call that can overwrite nothing, which is then claimed without a second round trip."""
        only_reads = call.tool == "read_file" or "read_only" in (self._risks.get(call.tool) or {})
        paths = {} if only_reads else paths_in(call.args, self._settings.folders)
        return (lambda **_: asyncio.to_thread(file_states, paths)) if paths else None

    async def report(self, claim: Claim, ok: bool) -> None:
        with suppress(NotApproved):  # The request then stays `claimed`, which says that its outcome is not known.
            await self._gate.report(claim.request, ok)

    async def withdraw_leftovers(self) -> None:
        """Unless the workflow was named, no later process can come back for these."""
        if self._settings.workflow:
            return
        with suppress(TimeoutError):
            async with asyncio.timeout(_TIME_TO_WITHDRAW):
                await asyncio.gather(*map(self._gate.withdraw, self._awaiting_repeat), return_exceptions=True)


def _risk_of(annotations: Json) -> Json | None:
    if annotations.get("readOnlyHint") is True:  # By the protocol, `destructiveHint` then means nothing.
        return {"read_only": True}
    return {"reversible": False} if annotations.get("destructiveHint") is True else None
