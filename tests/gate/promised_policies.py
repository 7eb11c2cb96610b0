"""The policies between which the test of promises moves, each as numbers for its model and as TOML for the gate."""

from dataclasses import dataclass

from tests.support.harness import REQUESTERS

OWNER = "first"  # every request is made on this reviewer's behalf
WINDOW = 15  # of both limits, in minutes; no steps of time add up to exactly this


@dataclass(frozen=True)
class Policy:
    allow_to: int = 10
    pair_above: int = 1000
    deny_above: int = 5000
    total_asks_above: int = 10
    total_denied_above: int = 3005
    early: tuple = ("first", "second")
    pair: tuple = ("first", "second", "third", "fourth")

    def toml(self):
        return f"""{REQUESTERS}
        [reviewers]
        first = {{}}
        second = {{}}
        third = {{}}
        fourth = {{}}
        [routes.default]
        claim_within = "5m"
        stages = [{{ reviewers = {list(self.early)}, timeout = "10m" }}, {{ reviewers = ["third"], timeout = "20m" }}]
        [routes.pair]
        quorum = 2
        self_approval = false
        claim_within = "5m"
        stages = [{{ reviewers = {list(self.pair)}, timeout = "30m" }}]
        [tools.refund]
        amount_arg = "amount"
        editable = {{ amount = "new > 0" }}
        [[rules]]
        name = "small"
        when = "amount <= {self.allow_to}"
        then = "allow"
        [[rules]]
        name = "large"
        when = "amount > {self.pair_above}"
        then = "ask"
        route = "pair"
        [[rules]]
        name = "huge"
        when = "amount > {self.deny_above}"
        then = "deny"
        [[limits]]
        name = "soft"
        when = 'tool == "refund"'
        sum = "amount"
        per = "args.customer"
        max = {self.total_asks_above}
        window = "{WINDOW}m"
        then = "ask"
        [[limits]]
        name = "hard"
        when = 'tool == "refund"'
        sum = "amount"
        per = "args.customer"
        max = {self.total_denied_above}
        window = "{WINDOW}m"
        then = "deny"
        """

    def voters(self, needs_pair, escalated):
        return set(self.pair) - {OWNER} if needs_pair else {*self.early, *(["third"] if escalated else [])}


POLICIES = [
    Policy(),
    Policy(allow_to=0, pair_above=50),
    Policy(allow_to=0, deny_above=50),
    Policy(early=("fourth",), pair=("first", "third", "fourth")),
    Policy(total_asks_above=5, total_denied_above=100),
]
