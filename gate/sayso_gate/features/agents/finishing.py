"""An agent has ended its turn. Its person is told only if they seem to have left the desk."""

from collections.abc import Mapping
from datetime import timedelta

from sayso_gate.engine.clock import Clock
from sayso_gate.engine.outbox import Outbox
from sayso_gate.engine.requests import Requests
from sayso_gate.engine.rights import Rights
from sayso_gate.features.agents.runs import AgentRuns
from sayso_gate.features.cards.channel import Channel, Notice, destination_of, is_for_its_reviewer
from sayso_gate.model.change import Job
from sayso_gate.model.request import Agent, Status
from sayso_storage import agents
from sayso_storage.agents import Run
from sayso_storage.db.database import Database
from sayso_storage.requests import history

FINISHED_JOB = "finished"
LONG_TURN = timedelta(minutes=10)

_MOST_LOOKED_AT = 10  # requests of a turn, and events of each
_LONGEST_WORDS = 200
_ANSWERS = ("voted", "approved", "rejected", "replanned", "revoked", "edited", "answered", "declined")
_FROM_A_TERMINAL = "api"  # the channel of `sayso approve`


class Finishing:
    def __init__(
        self, database: Database, rights: Rights, requests: Requests, runs: AgentRuns, outbox: Outbox, clock: Clock
    ) -> None:
        self._database = database
        self._rights = rights
        self._requests = requests
        self._runs = runs
        self._outbox = outbox
        self._clock = clock

    async def finish(self, requester: str, workflow: str, agent: Agent, last_words: str | None) -> None:
        """A repeat tells nobody, since its turn holds no request and has taken no time."""
        config, masker = self._rights.config, self._rights.masker
        self._runs.heard(requester, workflow, agent)
        await self._runs.write()
        if run := await agents.named(self._database, requester, masker.text(workflow)):
            payload = {"run": agents.id_of(self._database, run).hex()}
            jobs = [
                Job(FINISHED_JOB, f"{channel}:{chat}", f"{FINISHED_JOB}:{requester}", payload | {"reviewer": reviewer})
                for reviewer, answered_in in (await self._away_from_desk(run)).items()
                if reviewer not in config.roster.away
                for channel, chat in config.direct_chats(reviewer, preferring=answered_in)
            ]
            run = run._replace(last_words=last_words and _shortened(masker.remark(last_words)))
            await agents.finish(self._database, run, self._clock.now(), jobs)
            self._outbox.wake()

    async def deliver(self, channels: Mapping[str, Channel], job: Job) -> None:
        """Nothing is sent about an agent that is at work again."""
        channel, chat = destination_of(job, channels)
        run = await agents.get(self._database, bytes.fromhex(job.payload["run"]))
        if run and run.is_finished and is_for_its_reviewer(job, self._rights.config):
            lines = (run.agent.label, *filter(None, [run.last_words]))
            await channel.notify(chat, Notice("🏁 An agent has finished, and waits for your next prompt", lines))

    async def _away_from_desk(self, run: Run) -> dict[str, str | None]:
        """Those who answered a card of this turn from a chat or the inbox, each with the channel that they used.

        A long turn, or a card that nobody answered, counts too, if only one person can be meant.
        """
        people = self._people_of(run)
        asked = await self._requests.outlines(await agents.put_to_people(self._database, run, _MOST_LOOKED_AT))
        answered_in: dict[str, str | None] = {
            facts["reviewer"]: facts.get("channel")
            for request in reversed(asked)
            for _, kind, facts in await history.happenings(self._database, request.id, _MOST_LOOKED_AT)
            if kind in _ANSWERS and facts.get("reviewer") in people
        }
        if away := {reviewer: channel for reviewer, channel in answered_in.items() if channel != _FROM_A_TERMINAL}:
            return away
        unattended = run.heard_at - run.busy_since >= LONG_TURN or any(it.status is Status.EXPIRED for it in asked)
        return dict.fromkeys(people) if unattended and len(people) == 1 else {}

    def _people_of(self, run: Run) -> list[str]:
        """Who is asked first about this requester. Someone who is only escalated to is not its person."""
        config = self._rights.config
        requester = config.requesters.get(run.requester)
        return config.route(requester.route).reviewers(0) if requester else []


def _shortened(words: str) -> str:
    line = " ".join(words.split())
    return line if len(line) <= _LONGEST_WORDS else f"{line[:_LONGEST_WORDS]}…"
