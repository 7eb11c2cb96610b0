"""No sequence of moves breaks a promise: the gate, on a real database, against a model that shares no code with it."""

import asyncio
import secrets
from contextlib import AsyncExitStack
from dataclasses import dataclass, field

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule, run_state_machine_as_test

from sayso_bot.server.settings import read_config
from sayso_gate.model.action import Action
from sayso_gate.model.errors import Refusal
from sayso_gate.model.request import Contents, Verb
from sayso_gate.rules.config import Caller
from sayso_gate.rules.transitions.claim import Claim
from sayso_gate.rules.transitions.create import Asked
from sayso_gate.rules.transitions.decide import Decision
from sayso_gate.rules.transitions.revise import Revision
from tests.gate.promised_policies import OWNER, POLICIES, WINDOW, Policy
from tests.support.harness import AGENT, idle_services

OPEN = ("pending", "approved", "stale")
SMALL = 5


@dataclass
class Expected:
    """What the request should be. Times are in minutes."""

    amount: int
    needs_pair: bool
    status: str = "pending"
    reason: str | None = None  # compared only where a limit, a halt or a revocation has set it
    revision: int = 1
    asked_at: int = 0
    deadline: int = 0
    escalated: bool = False
    automatic: bool = False
    approvers: set = field(default_factory=set)
    winning_claim: tuple | None = None  # the attempt, and when it was made
    may_repeat_claim: bool = True  # a halt ends that for good


def mostly(usual, *others):
    return st.sampled_from([usual] * 3 * len(others) + list(others))


AMOUNTS = st.sampled_from([100, 200, 2000, SMALL, 3000, 9000])
REVIEWERS = st.sampled_from(["second", "third", "first", "fourth", "stranger"])
REQUESTER = mostly("agent", "other")
CURRENT = mostly(True, False)


def while_status(*statuses):
    return precondition(lambda self: self.model.status in statuses)


class Promises(RuleBasedStateMachine):
    def __init__(self, run, services, configs):
        super().__init__()
        self.run, self.services, self.configs = run, services, configs
        self.now = 0
        self.customer = secrets.token_hex(8)  # so that each run has totals of its own
        self.charges = []  # each claim's time and amount
        self.halts = set()  # of requesters; None stands for all
        self.has_halted = False  # once a run is enough, and a halt is slow

    @initialize(amount=AMOUNTS, spent=st.booleans())
    def start(self, amount, spent):
        self.reconfigure(Policy())
        if spent:
            self.spend_elsewhere()
        self.create(amount)

    def teardown(self):
        self.resume()

    @rule(policy=st.sampled_from(POLICIES))
    def reconfigure(self, policy):
        self.policy = policy
        self.run(self.services.epochs.put_in_force(self.configs[policy]))

    @precondition(lambda self: self.model.status not in OPEN)
    @rule(amount=AMOUNTS)
    def create(self, amount):
        asked = Asked(caller=AGENT, contents=Contents(action=self.refund(amount)), on_behalf_of=OWNER)
        self.request, _ = self.run(self.services.submissions.submit(asked))
        self.earlier_digest = "0" * 64
        self.model = Expected(amount, amount > self.policy.pair_above, asked_at=self.now, deadline=self.now + 30)
        if self.is_halted("agent"):
            self.model.status, self.model.reason = "denied", "halted"
        elif amount > self.policy.deny_above:
            self.model.status = "denied"
        elif not self.fits(amount):
            self.model.status, self.model.reason = "denied", "over_limit"
        elif self.passes_unasked(amount):
            self.model.status, self.model.automatic, self.model.deadline = "approved", True, self.now + 5
        self.compare()

    @precondition(lambda self: self.can_spend_elsewhere())
    @rule()
    def spend_elsewhere(self):
        """Another requester refunds the same customer, and so uses up what an approval may have counted on."""
        asked = Asked(
            caller=Caller("requester", "other"), contents=Contents(action=self.refund(SMALL)), claim_key="key"
        )
        spent, _ = self.run(self.services.submissions.submit(asked))
        assert spent.status == "claimed"
        self.charges.append((self.now, SMALL))

    @precondition(lambda self: not self.has_halted)
    @rule(requester=st.sampled_from(["other", "agent", None]), briefly=mostly(True, False))
    def halt(self, requester, briefly):
        """Most are lifted at once: that must revive nothing, and leaves the other moves their turn."""
        self.run(self.services.halts.halt(requester, None, reviewer="second", channel="api"))
        self.halts.add(requester)
        self.has_halted = True
        if self.is_halted("agent"):
            self.model.may_repeat_claim = False
            if self.model.status in OPEN:
                self.model.status, self.model.reason = "expired", "halted"
        if briefly:
            self.resume()
        self.claim("agent", True, True)

    @precondition(lambda self: self.halts)
    @rule()
    def resume(self):
        while self.halts:
            self.run(self.services.halts.resume(self.halts.pop(), reviewer="second", channel="api"))

    @rule(minutes=mostly(2, 10, 10, 31), sweep=st.booleans())
    def let_time_pass(self, minutes, sweep):
        """Without a sweep, the next move meets the deadline by itself."""
        self.now += minutes
        self.services.clock.advance(minutes * 60)
        model = self.model
        if model.status in OPEN and self.now >= model.deadline:
            model.status, model.reason = "expired", None
        elif model.status == "pending" and not model.needs_pair and self.now >= model.asked_at + 10:
            model.escalated = True
        if sweep:
            self.run(self.services.requests.apply(self.request.id, lambda context, request: None))
            self.compare()

    @rule(reviewers=st.lists(REVIEWERS, min_size=1, max_size=4), current=CURRENT)
    def approve(self, reviewers, current):
        model = self.model
        for reviewer in reviewers:
            counts = self.may_answer(reviewer, current) and reviewer not in model.approvers
            accepted = self.decide(reviewer, Verb.APPROVE, current)
            assert accepted == counts or reviewer in model.approvers
            if counts:
                model.approvers.add(reviewer)
                entitled = model.approvers & self.policy.voters(model.needs_pair, model.escalated)
                if len(entitled) > model.needs_pair:
                    model.status, model.approvers, model.deadline = "approved", entitled, self.now + 5
            self.compare()

    @while_status("pending", "approved")
    @rule(reviewer=REVIEWERS, current=st.booleans(), verb=st.sampled_from([Verb.REJECT, Verb.REPLAN]))
    def turn_down(self, reviewer, current, verb):
        counts = self.may_answer(reviewer, current)
        assert self.decide(reviewer, verb, current) == counts
        if counts:
            self.model.status = "rejected" if verb is Verb.REJECT else "replan"
        self.compare()

    @while_status("approved", "claimed", "stale")
    @rule(reviewer=REVIEWERS, current=CURRENT)
    def revoke(self, reviewer, current):
        counts = self.may_answer(reviewer, current, status="approved")
        assert self.decide(reviewer, Verb.REVOKE, current) == counts
        if counts:
            self.model.status, self.model.reason = "rejected", "revoked"
        self.compare()

    @while_status(*OPEN)
    @rule(reviewer=REVIEWERS, current=CURRENT, amount=AMOUNTS)
    def edit(self, reviewer, current, amount):
        counts = self.may_answer(reviewer, current) and self.model.amount != amount <= self.policy.deny_above
        counts = counts and self.fits(amount)
        assert self.decide(reviewer, Verb.EDIT, current, args={"amount": amount}) == counts
        if counts:
            self.ask_again(amount)
        self.compare()

    @while_status(*OPEN)
    @rule(requester=REQUESTER, current=CURRENT, amount=AMOUNTS)
    def revise(self, requester, current, amount):
        counts = requester == "agent" and current and self.model.status != "approved"
        counts = counts and amount <= self.policy.deny_above and self.fits(amount)
        revision = Revision(replaces=self.model.revision - (not current), action=self.refund(amount))
        assert (
            self.accepts(self.services.submissions.revise(Caller("requester", requester), self.request.id, revision))
            == counts
        )
        if counts:
            self.ask_again(amount)
        self.compare()

    @rule(requester=st.sampled_from(["other", "agent"]))
    def withdraw(self, requester):
        counts = requester == "agent" and self.model.status in OPEN
        assert (
            self.accepts(self.services.submissions.withdraw(Caller("requester", requester), self.request.id)) == counts
        )
        if counts:
            self.model.status, self.model.reason = "withdrawn", None
        self.compare()

    @rule(requester=REQUESTER, current=CURRENT, same_action=CURRENT)
    def claim(self, requester, current, same_action):
        model = self.model
        attempt = Claim(
            revision=model.revision - (not current),
            action_digest=self.refund(model.amount + (not same_action)).digest(),
            claim_key=secrets.token_hex(8),
        )
        heard = requester == "agent" and current and model.status == "approved"
        is_valid = heard and same_action and self.policy_still_accepts()
        wins = is_valid and self.fits(model.amount, unasked=model.automatic)
        assert (
            self.accepts(self.services.claims.claim(Caller("requester", requester), self.request.id, attempt)) == wins
        )
        if wins:
            model.status, model.winning_claim = "claimed", (attempt, self.now)
            self.charges.append((self.now, model.amount))
        elif heard:
            model.status, model.reason = "stale", "over_limit" if is_valid else None
        self.compare()

    @while_status("approved")
    @rule(policy=st.sampled_from(POLICIES), same_action=CURRENT, rival=st.booleans(), revoker=mostly(None, "second"))
    def claim_under(self, policy, same_action, rival, revoker):
        """The moment that matters most, which chance alone would seldom reach."""
        if rival and self.can_spend_elsewhere():
            self.spend_elsewhere()
        self.reconfigure(policy)
        if revoker:
            self.revoke(revoker, True)
        self.claim("agent", True, same_action)

    @while_status("claimed")
    @rule(requester=REQUESTER)
    def repeat_claim(self, requester):
        attempt, made_at = self.model.winning_claim
        repeats = requester == "agent" and self.now == made_at and self.model.may_repeat_claim
        assert (
            self.accepts(self.services.claims.claim(Caller("requester", requester), self.request.id, attempt))
            == repeats
        )
        self.compare()

    def refund(self, amount):
        return Action("refund", {"amount": amount, "customer": self.customer})

    def is_halted(self, requester):
        return bool(self.halts & {requester, None})

    def can_spend_elsewhere(self):
        return self.passes_unasked(SMALL) and not self.is_halted("other")

    def fits(self, amount, unasked=False):
        total = amount + sum(charged for at, charged in self.charges if self.now - at < WINDOW)
        return total <= self.policy.total_denied_above and not (unasked and total > self.policy.total_asks_above)

    def passes_unasked(self, amount):
        return amount <= self.policy.allow_to and self.fits(amount, unasked=True)

    def may_answer(self, reviewer, current, status="pending"):
        model = self.model
        entitled = reviewer in self.policy.voters(model.needs_pair, model.escalated)
        return entitled and current and model.status == status

    def policy_still_accepts(self):
        model, policy = self.model, self.policy
        if model.automatic:
            return model.amount <= policy.allow_to
        needs_pair = model.needs_pair or model.amount > policy.pair_above
        enough = len(model.approvers & policy.voters(needs_pair, escalated=True)) > needs_pair
        return enough and model.amount <= policy.deny_above

    def ask_again(self, amount):
        before = self.model
        needs_pair = before.needs_pair or amount > self.policy.pair_above
        escalated = before.escalated and not needs_pair
        deadline = self.now + (20 if escalated else 30)
        self.model = Expected(amount, needs_pair, "pending", None, before.revision + 1, self.now, deadline, escalated)
        self.earlier_digest = self.request.digest

    def decide(self, reviewer, verb, current, args=None):
        digest = self.request.digest if current else self.earlier_digest
        decision = Decision(reviewer=reviewer, verb=verb, digest=digest, channel="api", args=args)
        return self.accepts(self.services.decisions.decide(self.request.id, decision))

    def accepts(self, move):
        try:
            self.run(move)
        except Refusal:
            return False
        return True

    def compare(self):
        model = self.model
        self.request = stored = self.run(self.services.requests.load(self.request.id))
        assert (stored.status, stored.revision) == (model.status, model.revision)
        assert model.reason in (None, stored.reason)
        assert stored.digest != self.earlier_digest
        if model.status in ("approved", "claimed"):
            assert set(stored.decided_by) == ({"policy"} if model.automatic else model.approvers)
        if model.status in OPEN:
            assert stored.contents.action == self.refund(model.amount)
        elif model.status != "claimed":
            assert stored.contents is None


@pytest.mark.timeout(300)  # 400 runs, on cores that the other workers share
def test_no_sequence_of_moves_breaks_a_promise(database_url, sayso_home):
    configs = {}
    for policy in POLICIES:
        (sayso_home / "policy.toml").write_text(policy.toml())
        configs[policy] = read_config(sayso_home / "policy.toml")
    with asyncio.Runner() as runner:
        run, stack = runner.get_loop().run_until_complete, AsyncExitStack()
        services = run(stack.enter_async_context(idle_services(database_url, sayso_home)))
        try:
            run_state_machine_as_test(
                lambda: Promises(run, services, configs), settings=settings(max_examples=400, stateful_step_count=30)
            )
        finally:
            run(stack.aclose())
