"""A pattern as its reviewer is shown it."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from sayso_gate.features.learning.outcome import on_record_of
from sayso_gate.rules.learning.terms import label_of

State = Literal["passing", "granted", "asking"]


class GrantView(Struct, frozen=True, kw_only=True):
    id: str
    given_at: datetime
    request_id: str | None  # on which it was given
    workflow: str | None  # none for "always"
    until: datetime | None  # with no workflow, each use puts it off
    covers: str


class PatternView(Struct, frozen=True, kw_only=True):
    """One reviewer's record on one pattern."""

    id: str
    name: str
    arguments: str | None  # that it is bound to, short and masked; none if its name says all
    reviewer: str
    requester: str | None
    workspace: str | None
    approved: int
    rejected: int
    edited: int
    rate: float
    confidence: float
    last_decision: datetime | None
    only_by_grant: bool  # no number of approvals unlocks it
    never_passes: bool  # it counts the uses of a command that always ask, such as `cat .env` but not `cat README`
    approvals_to_go: int | None  # until its threshold is met; none if that is out of reach, or would unlock nothing
    unlocked: bool  # it passes on this record in any workflow
    keep_asking: bool
    grants: list[GrantView]
    passes_on: list[str]  # every reviewer whose record or grant lets it pass now, in at least one workflow

    @property
    def passes(self) -> bool:
        """On this reviewer's record or grant."""
        return self.unlocked or (bool(self.grants) and self.reviewer in self.passes_on)

    @property
    def label(self) -> str:
        return label_of(self.name, self.arguments)

    @property
    def rank(self) -> tuple[object, ...]:
        """Those that pass come first, and then those that are nearest to it."""
        return not self.passes, not self.passes_on, -self.approved, self.name, self.id, self.reviewer

    def fits(self, words: list[str], state: State | None) -> bool:
        grants = (part for grant in self.grants for part in (grant.covers, grant.workflow))
        text = "\n".join(filter(None, (self.label, self.requester, self.workspace, *grants))).casefold()
        is_in = {None: True, "passing": self.passes_on, "granted": self.grants, "asking": not self.passes_on}
        return bool(is_in[state]) and all(word in text or word == self.id for word in words)

    @property
    def progress(self) -> str:
        """Whether the pattern passes, and if not how near this record is to letting it, in a reviewer's words."""
        if self.passes:
            return "unlocked" if self.unlocked else "granted"
        if self.passes_on:
            return f"{'still ' if self.keep_asking else ''}passes {on_record_of(self.passes_on)}"
        if self.keep_asking:
            return "keeps asking"
        if self.never_passes:
            return "these uses always ask"
        return f"{self.approvals_to_go} to go" if self.approvals_to_go else "asks"
