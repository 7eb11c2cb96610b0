"""The steps of a batch: each item's own step, for all of them at once."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from sayso_gate.model.change import Change
from sayso_gate.model.charge import Charge
from sayso_gate.model.errors import Conflict, Forbidden, Refusal
from sayso_gate.model.json import to_json
from sayso_gate.model.learning import Entries, EntryKind, PatternEntry
from sayso_gate.model.lifecycle import readable_contents
from sayso_gate.model.request import OPEN, Request, Status
from sayso_gate.rules.dangers import dangers_of
from sayso_gate.rules.masking.history import kept_note
from sayso_gate.rules.transitions.context import Context
from sayso_gate.rules.transitions.create import Asked, create
from sayso_gate.rules.transitions.decide import UNLOCK_JOB, Decision, decide
from sayso_gate.rules.transitions.drafts import Draft, charges_asked, considered, drafted, grants_used, guarded_if_call
from sayso_gate.rules.transitions.halt import denied_by_halt
from sayso_gate.rules.transitions.replans import as_new_plan


class Past(NamedTuple):
    """What the past says about the items that policy would put to people."""

    entries: Entries
    rejections: Mapping[tuple[str | None, bytes], Request]  # of a moment ago, by workflow and action
    replans: Mapping[str | None, Sequence[Request]]  # by workflow: what was sent back, and then the requests since


class naming(Struct):
    """A refusal in the block says which item it is about. A class, since a generator costs several times as much."""

    position: int

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, failure: BaseException | None, trace: object) -> None:
        if isinstance(failure, Refusal):
            failure.args = (f"items[{self.position}]: {failure}",)


def charges_of_all(context: Context, items: Sequence[Asked]) -> list[Charge]:
    """One for each total that the items go to."""
    return list({charge.counter: charge for asked in items for charge in charges_asked(context, asked)}.values())


def draft_all(context: Context, items: Sequence[Asked]) -> list[Draft]:
    """Each item is judged as if those before it had been claimed, unless they never can be."""
    drafts = []
    for asked in items:
        with naming(asked.position):
            drafts.append(draft := drafted(context, asked))
        if draft.charges and draft.request.status in OPEN:
            context = replace(context, totals=context.totals.plus(draft.charges))
    return drafts


def create_all(
    context: Context, items: Sequence[Asked], drafts: Sequence[Draft], past: Past, summary: str | None, halted: bool
) -> tuple[list[Change], list[tuple[PatternEntry, PatternEntry]]]:
    """The changes, and each grant that they use with its renewal."""
    for asked in items if summary else ():  # it may repeat a secret of any item
        summary = context.masker.text(summary or "", asked.contents)
    kept = kept_note(summary, context.masker, None) if summary and not _is_sensitive(context, items) else None
    changes: list[Change] = []
    renewals: dict[PatternEntry, PatternEntry] = {}
    answers: list[Request] = []  # to a request that was sent back
    for asked, draft in zip(items, drafts, strict=True):
        rejection = past.rejections.get((draft.request.workflow, draft.request.action_hash))
        request = (
            denied_by_halt(draft.request) if halted else considered(context, asked, draft, rejection, past.entries)
        )
        renewals.update(grants_used(context, draft, request, past.entries))
        if request.status is Status.PENDING:
            action = readable_contents(request).action
            request = replace(request, dangers=dangers_of(context.config.tool(action.tool), action))
            if since := past.replans.get(request.workflow):
                request = as_new_plan(request, since[0], [*since[1:], *answers])
                answers += [request] if request.follows else []
        if summary:
            contents = request.contents and replace(request.contents, batch_summary=summary)
            request = replace(request, batch_summary=kept, contents=contents)
        changes.append(guarded_if_call(context, draft, create(context, asked, request)))
    return _without_repeats(changes), list(renewals.items())


def decide_all(context: Context, items: Sequence[Request], decision: Decision) -> list[Change]:
    """Decides the pending items that the reviewer may. With none, it is a repeat, or else it is refused."""
    pending = [item for item in items if item.status is Status.PENDING]
    answered = [item for item in items if item.status is not Status.PENDING]
    refusals: list[Refusal] = []
    for group, passed_over in ((pending, (Forbidden,)), (answered, (Forbidden, Conflict))):
        changes: list[Change | None] = []
        for item in group:
            try:
                with naming(item.position):
                    changes.append(decide(context, item, replace(decision, digest=item.digest), {}))
            except passed_over as refusal:
                refusals.append(refusal)
        if changes:
            return _without_repeats([change for change in changes if change])
    if refusals:
        raise refusals[0]
    return []


def _is_sensitive(context: Context, items: Sequence[Asked]) -> bool:
    return any(
        "high" in (context.config.tool(asked.contents.action.tool).sensitivity, asked.risk and asked.risk.sensitivity)
        for asked in items
    )


def _without_repeats(changes: Sequence[Change]) -> list[Change]:
    """They land together, so a job or a pattern entry that several of them bring is needed once."""
    seen_jobs, taught, kept = set[tuple[str, ...]](), set[tuple[bytes, EntryKind]](), []
    for change in changes:
        if not (change.entries or change.jobs):
            kept.append(change)
            continue
        entries = tuple(entry for entry in change.entries if (entry.key, entry.kind) not in taught)
        taught.update((entry.key, entry.kind) for entry in entries)
        jobs = {(job.kind, job.lane, job.flow, to_json(job.payload)): job for job in change.jobs}
        new = (job for name, job in jobs.items() if name not in seen_jobs and (entries or job.kind != UNLOCK_JOB))
        kept.append(replace(change, entries=entries, jobs=tuple(new)))
        seen_jobs.update(jobs)
    return kept
