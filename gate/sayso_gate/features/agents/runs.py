"""Which agents are at work, and when each was last heard from.

An agent calls often, so a replica only remembers each call, and writes what it has heard once a second.
"""

import asyncio
from collections import defaultdict
from datetime import datetime
from enum import StrEnum
from typing import Annotated

from msgspec import Meta, Struct

from sayso_gate.engine.clock import Clock
from sayso_gate.engine.rights import Rights
from sayso_gate.model.request import Agent, Request
from sayso_gate.rules.config import Caller
from sayso_storage import agents
from sayso_storage.agents import LONGEST_SILENCE, MOST_RUNS, Run
from sayso_storage.db.database import Database

WRITE_SECONDS = 1


class State(StrEnum):
    WAITING = "waiting"
    WORKING = "working"
    FINISHED = "finished"
    SILENT = "silent"  # it may be on a long command, or have been interrupted or killed


class RunView(Struct, frozen=True, kw_only=True):
    requester: str
    host: str
    project: str | None
    branch: str | None
    workflow: str
    state: State
    last_heard_at: datetime
    waiting_on: Annotated[list[str], Meta(description="The ids of its pending requests that you may read.")]


class AgentRuns:
    def __init__(self, database: Database, rights: Rights, clock: Clock) -> None:
        self._database = database
        self._rights = rights
        self._clock = clock
        self._unwritten: defaultdict[str, dict[str, Run]] = defaultdict(dict)  # by requester and workflow
        self._writing = asyncio.Lock()

    def heard(self, requester: str, workflow: str | None, agent: Agent | None) -> None:
        """Note a call that made no request. It counts only if it names both its agent and its run."""
        if workflow and agent:
            mask = self._rights.masker.text
            self._remember(requester, mask(workflow), agent.masked(mask))

    def asked(self, request: Request) -> None:
        if request.workflow and request.agent:
            self._remember(request.requester, request.workflow, request.agent)

    async def keep_writing(self) -> None:
        async with self._clock.then_sleep(WRITE_SECONDS):
            await self.write()

    async def write(self) -> None:
        """Returns once all that this replica has heard is stored. What fails is lost, until the agent's next call."""
        async with self._writing:
            runs = [run for of_requester in self._unwritten.values() for run in of_requester.values()]
            self._unwritten.clear()
            if runs:
                await agents.note(self._database, runs)

    async def visible_to(self, caller: Caller) -> list[RunView]:
        """A requester's own. For a reviewer, those whose requester's route is theirs, or that wait on one of theirs."""
        await self.write()
        config = self._rights.config
        is_own = caller.role == "requester"
        requesters = [caller.name] if is_own else list(config.requesters)
        routes = config.stages_reviewed_by(caller)
        waiting = await agents.waiting(self._database, requesters)
        views = []
        for run in await agents.of_requesters(self._database, requesters):
            pending = waiting.get(agents.id_of(self._database, run), [])
            readable = [request_id for request_id, route in pending if is_own or route in routes]
            if is_own or readable or config.requesters[run.requester].route in routes:
                views.append(_view(run, State.WAITING if pending else self._state_of(run), readable))
        return views

    def _state_of(self, run: Run) -> State:
        if run.is_finished:
            return State.FINISHED
        return State.SILENT if self._clock.now() - run.heard_at > LONGEST_SILENCE else State.WORKING

    def _remember(self, requester: str, workflow: str, agent: Agent) -> None:
        runs, now = self._unwritten[requester], self._clock.now()
        earlier = runs.pop(workflow, None)
        runs[workflow] = Run(requester, workflow, agent, now, earlier.busy_since if earlier else now)
        if len(runs) > MOST_RUNS:
            del runs[next(iter(runs))]


def _view(run: Run, state: State, waiting_on: list[str]) -> RunView:
    return RunView(
        requester=run.requester,
        host=run.agent.host,
        project=run.agent.project,
        branch=run.agent.branch,
        workflow=run.workflow,
        state=state,
        last_heard_at=run.heard_at,
        waiting_on=waiting_on,
    )
