"""What an erasure covers, and what it leaves of a finished request."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from msgspec.structs import replace

from sayso_gate.model.json import Json
from sayso_gate.model.lifecycle import amend
from sayso_gate.model.request import Brief, CardSlot, Request, Status
from sayso_storage.erasure import Selection

ERASED = "(erased)"  # in place of a name
HISTORY_ERASED = "history_erased"  # the event that says who asked for an erasure


@dataclass(frozen=True)
class Person:
    """Every trace of one reviewer."""

    name: str
    chat_ids: Mapping[str, str]  # by channel

    @property
    def selection(self) -> Selection:
        return Selection(reviewer=self.name, words=[self.name, *self.chat_ids.values()])

    def covers(self, event: Json) -> bool:
        named = [event.get("reviewer"), event.get("on_behalf_of"), *event.get("decided_by", ())]
        named += [ground["reviewer"] for ground in event.get("grounds", ())]
        in_their_chat = (event.get("channel"), event.get("platform_id") or event.get("chat")) in self.chat_ids.items()
        return (self.name in named or in_their_chat) and event["kind"] != HISTORY_ERASED

    def remains(self, request: Request) -> Request | None:
        """None if the request holds no trace of them."""
        refused = request.status in (Status.REJECTED, Status.REPLAN)
        commenters = [*request.decided_by, *([] if refused else [request.edited_by, *_voters(request)])]
        after = replace(
            request,
            votes=tuple(vote for vote in request.votes if vote.reviewer != self.name),
            grounds=tuple(ground for ground in request.grounds if ground.reviewer != self.name),
            decided_by=tuple(ERASED if name == self.name else name for name in request.decided_by),
            edited_by=ERASED if request.edited_by == self.name else request.edited_by,
            on_behalf_of=ERASED if request.on_behalf_of == self.name else request.on_behalf_of,
            comment=None if self.name in commenters else request.comment,
            cards=tuple(
                _unaddressed(card) if self.chat_ids.get(card.channel) == card.chat else card for card in request.cards
            ),
        )
        if after == request:
            return None
        # This hash finds a rejection to repeat. Theirs is forgotten, and a mere repeat must not come to pass for one.
        unfindable = self.name in request.decided_by or request.reason == "repeated"
        return amend(after, action_hash=b"" if unfindable else request.action_hash)


@dataclass(frozen=True)
class Before:
    """Everything up to a moment."""

    moment: datetime

    @property
    def selection(self) -> Selection:
        return Selection(before=self.moment)

    def covers(self, event: Json) -> bool:
        return True

    def remains(self, request: Request) -> Request:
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
            risk=request.risk,
            route=request.route,
            cards=tuple(map(_unaddressed, request.cards)),  # a job that is still queued names its card by number
            created_at=request.created_at,
            expires_at=request.expires_at,
        )


Scope = Person | Before


def _voters(request: Request) -> list[str]:
    return [vote.reviewer for vote in request.votes]


def _unaddressed(card: CardSlot) -> CardSlot:
    return replace(card, chat="", cause=None)
