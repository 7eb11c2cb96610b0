"""Builds each part of the gate once, and hands it the parts that it uses.

Only the edges hold all of them together: the API, the inbox, the chat commands and the command line.
"""

from sayso_gate.engine.claim import Claims
from sayso_gate.engine.clock import Clock
from sayso_gate.engine.decide import Decisions
from sayso_gate.engine.epochs import Epochs
from sayso_gate.engine.leases import Leases
from sayso_gate.engine.outbox import Outbox
from sayso_gate.engine.read import Reader
from sayso_gate.engine.refusals import Refusals
from sayso_gate.engine.requests import Requests
from sayso_gate.engine.rights import Rights
from sayso_gate.engine.roll_call import RollCall
from sayso_gate.engine.submit import Submissions
from sayso_gate.engine.tasks import Supervisor
from sayso_gate.engine.timers import Timers
from sayso_gate.engine.waiter_leases import WaiterLeases
from sayso_gate.engine.waiters import Waiters
from sayso_gate.features.agents.digest import Digests
from sayso_gate.features.agents.finishing import Finishing
from sayso_gate.features.agents.runs import AgentRuns
from sayso_gate.features.audit.feed import Feed
from sayso_gate.features.batches.batches import Batches
from sayso_gate.features.batches.submitting import BatchSubmissions
from sayso_gate.features.calls.execution import Calls
from sayso_gate.features.calls.rejoining import EqualCalls
from sayso_gate.features.calls.sending import Sender, Sending
from sayso_gate.features.cards.batch_answers import BatchAnswers
from sayso_gate.features.cards.fold_answers import FoldAnswers
from sayso_gate.features.cards.interactions import Interactions
from sayso_gate.features.cards.reposting import Reposting
from sayso_gate.features.erasure.eraser import Eraser
from sayso_gate.features.halts.halts import Halts
from sayso_gate.features.learning.controls import PatternControls
from sayso_gate.features.learning.hold import LearningHold
from sayso_gate.features.learning.listing import LearningRecords
from sayso_gate.features.learning.recall import Recall
from sayso_gate.features.learning.unasked import UnaskedRequests
from sayso_gate.features.limits.limits import Limits
from sayso_gate.features.limits.report import LimitReports
from sayso_gate.features.people.presence import Presence
from sayso_gate.features.people.sign_in import SignIns
from sayso_gate.features.people.sign_on import SingleSignOn
from sayso_gate.features.questions import Questions
from sayso_gate.features.queue import ReviewQueue
from sayso_gate.features.reveals import Reveals
from sayso_gate.features.search import History
from sayso_gate.features.stats.report import Stats
from sayso_gate.features.tracing.tracing import Tracing
from sayso_gate.features.upstreams.upstreams import Upstreams
from sayso_gate.model.keys import Keys
from sayso_storage.db.database import Database
from sayso_storage.learning import EntryStore


class Services:
    def __init__(self, database: Database, keys: Keys, clock: Clock) -> None:
        self.database, self.keys, self.clock = database, keys, clock

        self.tasks = Supervisor()
        self.rights = rights = Rights(database, keys, clock)
        self.epochs = epochs = Epochs(database, rights, self.tasks, keys, clock)
        self.roll_call = RollCall(database)
        self.leases = leases = Leases(database)
        self.outbox = Outbox(database, leases, self.tasks, clock)
        self.waiters = Waiters(database, rights, clock)
        self.entries = entries = EntryStore(database)
        self.requests = requests = Requests(database, rights, epochs, self.waiters, self.outbox, keys, clock)
        self.timers = Timers(database, requests, clock)
        self.refusals = Refusals(database, rights, requests, clock)
        self.reader = Reader(database, rights, requests, self.waiters)
        self.waiter_leases = WaiterLeases(database, rights, requests, self.reader, clock)
        self.upstreams = Upstreams(rights)
        self.submissions = Submissions(database, rights, epochs, requests, entries, keys, self.upstreams.look_up)
        self.decisions = Decisions(database, rights, requests, entries, self.refusals)
        self.claims = Claims(rights, requests, self.reader, entries, self.refusals)
        self.questions = Questions(
            database, rights, requests, self.submissions, self.reader, self.refusals, keys, clock
        )

        self.tracing = Tracing(rights, requests, clock)
        # A gate that serves adds "http". An operator's command sends nothing, and starts sooner without aiohttp.
        self.senders: dict[str, Sender] = {"mcp": self.upstreams}
        self.sending = Sending(rights, requests, self.claims, self.roll_call, self.tracing, self.senders)
        self.calls = Calls(database, rights, requests, self.reader, self.sending, self.upstreams, keys, clock)
        self.equal_calls = EqualCalls(database, requests, self.submissions, keys, clock)

        batch_submissions = BatchSubmissions(
            database, rights, epochs, requests, self.submissions, entries, keys, self.upstreams.look_up
        )
        self.batches = Batches(rights, epochs, requests, self.reader, self.waiters, self.refusals, batch_submissions)

        self.recall = recall = Recall(database, rights, entries, keys, clock)
        self.controls = PatternControls(database, rights, recall, keys, clock)
        self.records = LearningRecords(database, requests, recall, clock)
        self.unasked = UnaskedRequests(database, rights, recall)
        self.history = History(database, rights, requests)
        self.halts = Halts(database, rights, requests, clock)
        self.hold = LearningHold(database, keys, clock)
        self.eraser = Eraser(database, rights, recall, leases, keys, clock)
        self.presence = Presence(database, rights, requests, clock)
        self.queue = ReviewQueue(database, rights, requests)
        self.reposting = Reposting(database, rights, requests, self.reader)
        self.reveals = Reveals(database, rights, epochs, requests, self.refusals)
        self.sign_ins = SignIns(database, rights, self.outbox, keys, clock)
        self.sign_on = SingleSignOn(rights, self.sign_ins, self.refusals, keys, clock)
        self.agents = AgentRuns(database, rights, clock)
        self.finishing = Finishing(database, rights, requests, self.agents, self.outbox, clock)
        self.digests = Digests(database, rights, self.outbox, clock)
        self.limits = Limits(database, rights, clock)
        self.limit_reports = LimitReports(self.limits, rights, clock)
        self.feed = Feed(database, rights, epochs)
        self.stats = Stats(database, rights, clock)

    def interactions(self, channel: str) -> Interactions:
        return Interactions(
            self.database,
            self.rights,
            self.epochs,
            self.requests,
            self.decisions,
            self.questions,
            self.refusals,
            self.controls,
            self.sign_ins,
            FoldAnswers(self.database, self.rights, self.requests, self.decisions, self.questions, self.outbox),
            BatchAnswers(self.batches, self.decisions),
            self.outbox,
            self.keys,
            channel,
        )
