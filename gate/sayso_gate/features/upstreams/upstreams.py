"""Keeps each MCP server's list of tools fresh, and sends approved calls to it."""

import asyncio
import logging
import threading
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from importlib import import_module
from time import monotonic

import msgspec

from sayso_gate.engine.rights import Rights
from sayso_gate.engine.tasks import Supervisor, spawn
from sayso_gate.engine.workers import offload, size_of
from sayso_gate.features.tracing.variables import without_otel_variables
from sayso_gate.model.action import Action
from sayso_gate.model.call import CallResult, Destination, NotSent, Outcome, Unknown
from sayso_gate.model.errors import Busy, TryAgain
from sayso_gate.model.json import Json
from sayso_gate.model.upstream import Listing, UpstreamTool
from sayso_gate.rules.calls import server_of
from sayso_gate.rules.config import Config
from sayso_gate.rules.listings import headers_of, listing_of, secrets_of, tool_result
from sayso_gate.rules.results import LARGEST_RESULT_BYTES

FRESH_SECONDS = 60
RETRY_SECONDS = 5  # after a listing that failed
PATIENCE_SECONDS = 2  # for a listing under way, counted from its start
CALL_SECONDS = 75
MOST_CALLS = 100  # in flight to each server
SLOT_SECONDS = 10

_CROWDED = "has too many calls in flight"

log = logging.getLogger(__name__)
_sdk_loaded = threading.Event()


@dataclass
class _Watch:
    """One server's calls and listings. The listings take turns, so that an older one cannot overtake a newer."""

    latest: asyncio.Task[object] | None = None
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    started: float | None = None  # when `latest` went out; none while it waits for its turn
    due: float = 0
    trouble: str | None = None  # why the last one failed
    slots: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(MOST_CALLS))

    async def take_slot(self) -> bool:
        try:
            async with asyncio.timeout(SLOT_SECONDS):
                return await self.slots.acquire()
        except TimeoutError:
            return False


class Upstreams:
    def __init__(self, rights: Rights) -> None:
        self._rights = rights
        self._watches: defaultdict[tuple[str, str], _Watch] = defaultdict(_Watch)  # by name and URL
        self._listings: set[asyncio.Task[object]] = set()

    async def tools(self, requester: str) -> list[UpstreamTool]:
        """Those that the requester may use. A server that is down keeps the tools that it listed last."""
        config = self._rights.config
        await asyncio.gather(*(self._await_first(name) for name in config.mcp if not config.listing(name)))
        config = self._rights.config
        return [
            tool
            for server in config.mcp
            if (listing := config.listing(server))
            for tool in listing.tools.values()
            if config.upstream_of(tool.name) == server
            and all(requester in config.credentials[name].requesters for name in config.credentials_of(tool.name))
        ]

    async def look_up(self, tool: str) -> None:
        """Before a request for a tool that its server has not listed so far, ask the server again."""
        config = self._rights.config
        if (server := config.upstream_of(tool)) and not ((known := config.listing(server)) and tool in known.tools):
            await asyncio.wait([self._list(server)])

    async def refresh(self, destination: Destination, *, has_waited: bool) -> None:
        """Before a claim, which then compares the approved schema with this listing's.

        `send` compares them in any case. This listing is what keeps an approval from being spent on a call that cannot
        go out, so one that was given a moment ago, at no cost to anyone, does without it while the server is well.
        """
        if (server := server_of(self._rights.config, destination)) is None:  # the claim voids it anyway
            return
        watch, trouble = self._watch(server), None
        if await watch.take_slot():
            watch.slots.release()
        else:
            trouble = _CROWDED
        if not trouble and (has_waited or watch.trouble) and server_of(self._rights.config, destination):
            await asyncio.wait([self._list(server)])
            trouble = watch.trouble
        if trouble:
            cause = f"The MCP server {server} {trouble}. Nothing was sent, and the approval still holds."
            raise Busy("upstream_unavailable", cause)

    async def send(self, config: Config, action: Action, idempotency_key: str, traceparent: str | None) -> Outcome:
        """`config` must be the one under which the action was claimed."""
        await _load_sdk()
        from sayso_gate.features.upstreams.session import call_tool

        server = config.upstream_of(action.tool)
        if not (server and (listing := config.listing(server)) and (approved := listing.tools.get(action.tool))):
            return NotSent("The MCP server has not listed the tool.")
        name, watch, has_changed = action.tool.removeprefix(f"{server}_"), self._watches[server, listing.url], False

        def is_as_approved(tools: list[Json]) -> bool:
            nonlocal has_changed
            bare = [tool | {"description": ""} for tool in tools if tool["name"] == name]  # spares scrubbing it
            now = listing_of(config, server, bare).tools.get(action.tool)
            has_changed = now is None or now.schema_hash != approved.schema_hash
            return not has_changed

        headers = headers_of(config, server)  # with no idempotency key, since they go with every message
        if not await watch.take_slot():
            return NotSent(f"The MCP server {_CROWDED}.")
        try:
            sent = await call_tool(listing.url, headers, name, action.args, is_as_approved, CALL_SECONDS, traceparent)
        finally:
            watch.slots.release()
        if has_changed and server in self._rights.config.mcp:  # so that the next request meets the new schema
            await asyncio.wait([self._list(server)], timeout=PATIENCE_SECONDS)
        if isinstance(sent, NotSent | Unknown):
            return sent
        status, result = sent
        body = msgspec.json.encode(result)[: LARGEST_RESULT_BYTES + 1]
        try:
            return await offload(len(body), tool_result, status, body, secrets_of(config, server))
        except Busy:  # the status is known all the same
            return CallResult(status, "", cut=True)

    @asynccontextmanager
    async def watching(self, tasks: Supervisor) -> AsyncIterator[None]:
        try:
            async with tasks.always_running(upstreams=self._list_those_due):
                yield
        finally:
            for listing in self._listings:
                listing.cancel()
            await asyncio.gather(*self._listings, return_exceptions=True)

    async def _list_those_due(self) -> None:
        for server in self._rights.config.mcp:
            watch = self._watch(server)
            if watch.latest is None or (watch.latest.done() and watch.due <= monotonic()):
                self._list(server)
        await asyncio.sleep(1)

    async def _await_first(self, server: str) -> None:
        await _load_sdk()
        if server in self._rights.config.mcp and not (watch := self._watch(server)).trouble:
            waited = monotonic() - watch.started if watch.started else 0
            await asyncio.wait([watch.latest or self._list(server)], timeout=max(PATIENCE_SECONDS - waited, 0))

    def _watch(self, server: str) -> _Watch:
        return self._watches[server, self._rights.config.mcp[server].url]

    def _list(self, server: str) -> asyncio.Task[object]:
        """A listing that goes out after this moment. All who ask before it does share it."""
        watch = self._watch(server)
        if watch.latest is None or watch.started is not None:
            watch.started, watch.latest = None, spawn(self._list_in_turn(self._rights.config, server, watch))
            self._listings.add(watch.latest)
            watch.latest.add_done_callback(self._listings.discard)
        return watch.latest

    async def _list_in_turn(self, config: Config, server: str, watch: _Watch) -> None:
        await _load_sdk()
        async with watch.turn:
            watch.started, watch.due = monotonic(), monotonic() + RETRY_SECONDS
            try:
                listing = await fetch_listing(config, server)
            except TryAgain as trouble:
                if str(trouble) != watch.trouble:
                    log.warning("the MCP server %s %s", server, trouble)
                watch.trouble = str(trouble)
                return
            watch.trouble, watch.due = None, monotonic() + FRESH_SECONDS
            today = self._rights.config
            if server in today.mcp and today.mcp[server].url == listing.url:
                known = today.listing(server)
                for what in sorted(set(listing.left_out).difference(known.left_out if known else ())):
                    log.warning("left out of the MCP server %s: %s", server, what)
                self._rights.note_listing(server, listing)


async def fetch_listing(config: Config, server: str) -> Listing:
    """Raises `TryAgain`, whose text completes a sentence about the server."""
    await _load_sdk()
    from sayso_gate.features.upstreams.session import list_tools

    tools = await list_tools(config.mcp[server].url, headers_of(config, server))
    try:
        return await offload(size_of(tools), listing_of, config, server, tools)
    except (Busy, OverflowError):
        raise TryAgain("sent a list of tools that the gate cannot take in") from None


async def _load_sdk() -> None:
    """In a thread, since the first time takes a second."""
    if not _sdk_loaded.is_set():  # later calls must not queue for a thread
        with without_otel_variables():  # the SDK imports this, which fails if they name a plugin that is missing
            import_module("opentelemetry.propagate")
        await asyncio.to_thread(import_module, "sayso_gate.features.upstreams.session")
        _sdk_loaded.set()
