"""One run from start to verdict, and its report."""

import asyncio
import time
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.chaos.checker import check
from bench.chaos.cluster import open_cluster
from bench.chaos.evidence import gather_evidence, gather_traces
from bench.chaos.faults import Saboteur
from bench.chaos.ledger import Ledger
from bench.chaos.orders import STORIES, Order, draw_orders
from bench.chaos.plan import FAULTS, REPLICAS, draw_faults
from bench.chaos.playing import play
from bench.chaos.promises import TIGHTENING, TRAIL, Verdict

FEWER_FAULTS = "faults that did not take place"
FALSE_REWIND = "failovers taken for a rewind"
_EXAMPLES = 30
_REWINDS = "SELECT array_agg('audit event ' || id) FROM audit_events WHERE kind = 'rewound'"


@dataclass(frozen=True)
class Outcome:
    orders: Sequence[Order]
    ledger: Ledger
    verdict: Verdict
    audit: str  # the words of `sayso audit verify`
    fsync: bool
    seconds: float

    def report(self) -> Iterator[str]:
        answers = [answer for account in self.ledger.accounts.values() for answer in account.answers]
        fsync = "on" if self.fsync else "OFF"
        yield f"{len(self.orders)} requests on {REPLICAS} replicas in {self.seconds:.0f} s, fsync {fsync}"
        yield _counts("Asked through", Counter(order.route.platform or "the API" for order in self.orders))
        yield _counts("Endings", self.verdict.endings)
        yield _counts(f"Faults, {self.ledger.faults.total()} in all", self.ledger.faults)
        yield _counts("Tried", self.verdict.tried)
        yield _counts("Taps", self.ledger.taps)
        yield f"Answers: {len(answers)} given, {sum(answer.acknowledged for answer in answers)} acknowledged"
        yield f"Side effects: {len(self.ledger.side_effects())}"
        yield f"Reports made again after the client gave up: {self.ledger.reports_repeated}"
        yield f"Cards: {self.verdict.cards}, and {self.verdict.unconfirmed_copies} unconfirmed copies"
        yield self.audit
        for name, violations in self.verdict.violations.items():
            yield f"{len(violations):>6}  {name}"
            yield from (f"          {violation}" for violation in violations[:_EXAMPLES])
        yield "Passed." if self.verdict.passed else "FAILED."


async def run(
    folder: Path,
    requests: int,
    faults: int,
    seed: int,
    rate: float,
    stories: Collection[str] = STORIES,
    kinds: Collection[str] = FAULTS,
) -> Outcome:
    started = time.monotonic()
    orders, ledger = draw_orders(requests, seed, stories), Ledger(folder / "side-effects.jsonl")
    plan = draw_faults(faults, orders, seed, kinds)
    async with open_cluster(folder) as cluster:
        saboteur = Saboteur(cluster, ledger)
        await play(cluster, ledger, saboteur, orders, plan, rate)
        evidence = await gather_evidence(cluster.database_url, cluster.secret_key)
        verdict = check(orders, ledger, evidence, gather_traces(cluster))
        # Each replica keeps a signed head of its own, and the chain must hold against all of them.
        audits = await asyncio.gather(*(gate.command("audit", "verify") for gate in cluster.gates))
        verdict.violations[FALSE_REWIND] = await cluster.postgres.ask(_REWINDS) or []
    saboteur.count_chat_faults()
    missed = Counter(fault.kind.value for fault in plan) - ledger.faults
    verdict.violations[FEWER_FAULTS] = saboteur.failures + [f"{count} of {kind}" for kind, count in missed.items()]
    verdict.violations[TIGHTENING] += saboteur.reloads.ignored
    verdict.violations[TRAIL] += [words for status, words in audits if status]
    return Outcome(orders, ledger, verdict, audits[0][1].strip(), evidence.fsync, time.monotonic() - started)


def _counts(title: str, counts: Mapping[str, int]) -> str:
    return f"{title}: " + "; ".join(f"{name} {count}" for name, count in sorted(counts.items()))
