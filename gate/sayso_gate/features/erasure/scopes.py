"""What an erasure covers, and what it leaves of a finished request.

Erasing one reviewer leaves their colleagues' comments, records and grants. It also takes the reviewer's absence, chat
prompts and unsent feedback. The operator's erasure switches off their daily digest too, and takes their name out of
events that they share with others. `decided_by` then reads `(erased)`.

No erasure may let anything new pass. So a rejection or an edit leaves a keyed hash and its time, and if its reviewer
had not yet earned the pattern back, their count starts anew.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime

from msgspec.structs import replace

from sayso_gate.model.change import Event
from sayso_gate.model.execution import Execution
from sayso_gate.model.json import Json
from sayso_gate.model.lifecycle import amend
from sayso_gate.model.question import Question
from sayso_gate.model.request import ERASED, Brief, CardSlot, Request, Status, joint_comment
from sayso_storage.erasure import HISTORY_ERASED, Selection


@dataclass(frozen=True)
class Comments:
    """What a reviewer may erase: their comments and what was learned from them, but not who decided what."""

    name: str
    chat_ids: Mapping[str, str]  # by channel; for the inbox, the subject at the sign-on provider

    @property
    def selection(self) -> Selection:
        return Selection(reviewer=self.name, words=[self.name, *self.chat_ids.values()])

    def remains_of_event(self, event: Event) -> Json | None:
        """None if nothing does."""
        return _without(event.content, "comment") if event.content.get("reviewer") == self.name else event.content

    def remains(self, request: Request, colleagues_comment: bool) -> Request | None:
        """None if the request holds nothing to erase."""
        refused = request.status in (Status.REJECTED, Status.REPLAN)
        commenters = [*request.decided_by, *([] if refused else [request.edited_by, *_voters(request)])]
        after = self._unnamed(request)
        votes = tuple(replace(vote, comment=None) if vote.reviewer == self.name else vote for vote in after.votes)
        after = replace(after, votes=votes)
        if not refused and joint_comment(request.votes):
            after = replace(after, comment=joint_comment(votes))
        elif self.name in commenters and not colleagues_comment:
            after = replace(after, comment=None)
        # This hash finds a rejection to repeat, comment and all. People are asked instead.
        if refused and self.name in request.decided_by:
            after = replace(after, action_hash=b"")
        return None if after == request else amend(after)

    def names(self, request: Request) -> bool:
        relied_on = [justification.reviewer for justification in request.grounds]
        return self.name in (*request.decided_by, request.edited_by, *_voters(request), *relied_on)

    def _unnamed(self, request: Request) -> Request:
        return request


class Person(Comments):
    """What only the operator may erase: every trace of one reviewer. What they share with others loses just them."""

    def remains_of_event(self, event: Event) -> Json | None:
        facts = dict(self.unlisted(event))
        if event.kind == HISTORY_ERASED:
            return facts
        chat = facts.get("channel"), facts.get("platform_id") or facts.get("chat")
        if facts.get("reviewer") == self.name or chat in self.chat_ids.items():
            if "brief" not in facts:  # an edit has one, and it is the record of what colleagues went on to decide
                return None
            facts = _without(facts, "comment", "platform_id") | {"reviewer": ERASED}
        if self.name in (facts.get("on_behalf_of"), *facts.get("address_of", ())):
            facts = _without(facts, "address_of") | {"on_behalf_of": ERASED}
        for people in facts.keys() & {"decided_by", "approvers"}:
            facts[people] = self._erased_from(facts[people])
        if "grounds" in facts:
            facts["grounds"] = [
                justification for justification in facts["grounds"] if justification["reviewer"] != self.name
            ]
        return facts

    def unlisted(self, event: Event) -> Json:
        """No decision rests on the trail's list of who could answer, so even an open request's can lose a name."""
        people = event.content.get("could_answer")
        return event.content | {"could_answer": self._erased_from(people)} if people else event.content

    def names(self, request: Request) -> bool:
        return self._unnamed(request) != request

    def _erased_from(self, names: Iterable[str]) -> list[str]:
        return [ERASED if name == self.name else name for name in names]

    def _unnamed(self, request: Request) -> Request:
        return replace(
            request,
            votes=tuple(vote for vote in request.votes if vote.reviewer != self.name),
            grounds=tuple(justification for justification in request.grounds if justification.reviewer != self.name),
            decided_by=tuple(self._erased_from(request.decided_by)),
            edited_by=ERASED if request.edited_by == self.name else request.edited_by,
            execution=_without_recorder(request.execution, self.name),
            on_behalf_of=ERASED if self.name in (request.on_behalf_of, *request.address_of) else request.on_behalf_of,
            address_of=tuple(name for name in request.address_of if name != self.name),
            cards=tuple(
                _unaddressed(card) if self.chat_ids.get(card.channel) == card.chat else card for card in request.cards
            ),
        )


@dataclass(frozen=True)
class Before:
    """Everything up to a moment."""

    moment: datetime

    @property
    def selection(self) -> Selection:
        return Selection(before=self.moment)

    def remains_of_event(self, event: Event) -> Json | None:
        return None

    def names(self, request: Request) -> bool:
        return True

    def remains(self, request: Request, colleagues_comment: bool) -> Request:
        """Enough to answer a repeated idempotency key and to refuse a claim. A field that is not named here is lost."""
        return Request(
            id=request.id,
            requester=request.requester,
            status=request.status,
            reason=request.reason,
            version=request.version + 1,
            revision=request.revision,
            digest=request.digest,
            brief=Brief(tool=request.brief.tool, conceals=True),
            action_hash=b"",
            first_action_hash=request.first_action_hash,
            first_call_hash=request.first_call_hash,
            question=request.question and Question(text=ERASED),
            batch=request.batch,
            position=request.position,
            risk=request.risk,
            execution=_without_recorder(request.execution, None),
            attempt=request.attempt,
            route=request.route,
            cards=tuple(map(_unaddressed, request.cards)),  # a job that is still queued names its card by number
            created_at=request.created_at,
            expires_at=request.expires_at,
        )


class Restored(Before):
    """The requests of a backup that was erased whole, up to those that its restore has just ended.

    A later backup may be restored next. So this moves no horizon, and keeps the records of later erasures.
    """

    def remains_of_event(self, event: Event) -> Json | None:
        return None if event.request_id else event.content


Scope = Comments | Before


def _without(facts: Json, *names: str) -> Json:
    return {name: fact for name, fact in facts.items() if name not in names}


def _without_recorder(execution: Execution | None, name: str | None) -> Execution | None:
    """With no `name`, whoever that was."""
    is_named = execution and execution.recorded_by and name in (None, execution.recorded_by)
    return replace(execution, recorded_by=ERASED) if execution and is_named else execution


def _voters(request: Request) -> list[str]:
    return [vote.reviewer for vote in request.votes]


def _unaddressed(card: CardSlot) -> CardSlot:
    return replace(card, chat="", cause=None)
