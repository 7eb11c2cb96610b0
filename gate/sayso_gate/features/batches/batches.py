"""Makes, reads and decides a batch, for every channel and the API.

A batch has no row of its own. Its items are ordinary requests, which hold the truth and are claimed one by one. A
decision names a digest over the items that the reviewer saw, and lands for all the chosen items or for none. If one has
changed meanwhile, all are read again, and the digest is checked again.
"""

from collections.abc import Collection, Sequence
from functools import partial
from time import monotonic

from sayso_gate.engine.epochs import Epochs
from sayso_gate.engine.read import Reader
from sayso_gate.engine.refusals import Refusals
from sayso_gate.engine.requests import MOST_ATTEMPTS, Requests
from sayso_gate.engine.rights import Rights
from sayso_gate.engine.waiters import Waiters
from sayso_gate.engine.workers import offload, size_of
from sayso_gate.features.batches.submitting import BatchSubmissions
from sayso_gate.model.batch import BatchView, digest_of
from sayso_gate.model.change import Result
from sayso_gate.model.errors import Conflict, Invalid, NotFound, Refusal, contended
from sayso_gate.model.halt import HALTED
from sayso_gate.model.request import Request, Status, Verb
from sayso_gate.rules.config import Caller
from sayso_gate.rules.transitions.batches import decide_all
from sayso_gate.rules.transitions.decide import Decision
from sayso_gate.rules.transitions.halt import cut_off


class Batches:
    def __init__(
        self,
        rights: Rights,
        epochs: Epochs,
        requests: Requests,
        reader: Reader,
        waiters: Waiters,
        refusals: Refusals,
        submissions: BatchSubmissions,
    ) -> None:
        self._rights = rights
        self._epochs = epochs
        self._requests = requests
        self._reader = reader
        self._waiters = waiters
        self._refusals = refusals
        self.submit = submissions.submit

    async def read(self, caller: Caller, batch_id: str) -> list[Request]:
        """The items that the caller may see, in their order."""
        return self._visible(caller, await self._requests.items_of(batch_id))

    async def get(self, caller: Caller, batch_id: str, wait: float = 0) -> BatchView:
        """As soon as none of the caller's items is pending, or `wait` seconds are up."""
        ends = monotonic() + wait
        while True:
            items = await self.read(caller, batch_id)
            pending = [item.id for item in items if item.status is Status.PENDING]
            if not pending or monotonic() >= ends or self._waiters.closing:
                return await self.view_for(caller, items)
            del items  # they may be megabytes, and the wait is long
            with self._waiters.watch(pending[-1], ends - monotonic()) as wakeup:
                self._waiters.recheck(pending[-1])  # it may have been answered since the read
                await wakeup

    async def view_for(self, caller: Caller, items: Sequence[Request]) -> BatchView:
        if caller.role == "requester":
            views = [await self._reader.view_for(caller, item) for item in items]
        else:
            views = await self._rights.masked_together(items)
        workflows = {view.workflow for view in views}
        return BatchView(
            id=views[0].batch or "",
            digest=digest_of(views),
            summary=next((view.batch_summary for view in views if view.batch_summary), None),
            workflow=workflows.pop() if len(workflows) == 1 else None,
            items=views,
        )

    async def decide(
        self, batch_id: str, decision: Decision, *, only: Collection[str] | None = None, but: Collection[str] = ()
    ) -> list[Request]:
        """Decides in one commit, and returns the items that the reviewer may see. A refusal is audited too.

        The digest is that of the whole batch, of all that the reviewer may see, or of the items in `only`.
        """
        if decision.verb not in (Verb.APPROVE, Verb.REJECT):
            raise Invalid("bad_verb", "A batch can be approved or rejected. Give other answers to one item at a time.")
        try:
            return await self._decide(batch_id, decision, only, but)
        except NotFound:
            raise
        except Refusal as refusal:
            await self._refusals.record(None, refusal, batch=batch_id, **decision.facts())
            raise

    async def _decide(
        self, batch_id: str, decision: Decision, only: Collection[str] | None, but: Collection[str]
    ) -> list[Request]:
        for _ in range(MOST_ATTEMPTS):
            await self._epochs.confirm()
            items = await self._requests.items_of(batch_id)
            context = self._rights.context()
            visible = self._visible(Caller("reviewer", decision.reviewer), items)
            if due := [item.id for item in visible if item.due_at and item.due_at <= context.now]:
                await self._requests.apply_each(due, lambda *_: None)  # every change starts by firing a timer
                continue
            chosen = _chosen(items, visible, decision.digest, only, but)
            changes = await offload(size_of([item.contents for item in chosen]), decide_all, context, chosen, decision)
            if context.config is not self._rights.config:  # the people have changed while a worker was at it
                continue
            results = await self._requests.store.commit_together(changes)
            if set(results) <= {Result.LANDED}:
                decided = {change.after.id: change.after for change in changes}
                return [decided.get(item.id, item) for item in visible]
            struck = (each.after.id for each, result in zip(changes, results, strict=True) if result is Result.HALTED)
            await self._requests.apply_each(struck, partial(cut_off, cause=HALTED))
        raise contended()

    def _visible(self, caller: Caller, items: Sequence[Request]) -> list[Request]:
        if visible := self._reader.visible(caller, items):
            return visible
        raise NotFound("not_found", "There is no such batch.")


def _chosen(
    items: Sequence[Request],
    visible: Sequence[Request],
    digest: str,
    only: Collection[str] | None,
    but: Collection[str],
) -> list[Request]:
    """Each digest that is accepted covers every item that is chosen."""
    if unknown := {*but, *(only or ())} - {item.id for item in items}:
        raise Invalid("unknown_item", f"Nothing was decided: {min(unknown)[:40]!r} is not an item of this batch.")
    named = [item for item in items if only is None or item.id in only]
    if not any(digest == digest_of(covered) for covered in (named, visible, items)):
        raise Conflict("wrong_digest", "This batch is not the one that you saw: an item has changed. Read it again.")
    return [item for item in visible if (only is None or item.id in only) and item.id not in but]
