"""A reviewer's answer to a question. The first one stands, whatever the route's quorum, and teaches nothing."""

from dataclasses import dataclass

from msgspec.structs import replace

from sayso_gate.model.change import Change
from sayso_gate.model.errors import Invalid
from sayso_gate.model.json import Json
from sayso_gate.model.lifecycle import Move, advance, readable_contents, require
from sayso_gate.model.question import Answer
from sayso_gate.model.request import Request
from sayso_gate.rules.questions import as_sent, fitted, masked_anew, masked_text
from sayso_gate.rules.transitions.context import Context, record
from sayso_gate.rules.transitions.decide import require_entitled, require_identity


@dataclass(frozen=True, kw_only=True)
class Reply:
    reviewer: str
    answer: Answer
    decline: bool
    channel: str
    platform_id: str | None = None
    key_hash: str | None = None  # of the bearer key, through the API

    def facts(self) -> Json:
        verb = "decline" if self.decline else "answer"
        return {"reviewer": self.reviewer, "verb": verb, "channel": self.channel, "platform_id": self.platform_id}


def answer(context: Context, request: Request, reply: Reply) -> Change:
    """The record gets the answer masked, with its text as the comment. The exact one is the change's result."""
    require_identity(context.config, reply.reviewer, reply.channel, reply.platform_id, reply.key_hash)
    require_entitled(context, request, reply.reviewer)
    move = Move.DECLINE if reply.decline else Move.ANSWER
    require(request, move)
    assert request.question is not None
    contents = readable_contents(request)
    if not reply.decline:
        exact, choices = fitted(reply.answer, masked_anew(request.question, context.masker), as_sent(contents))
    elif reply.answer.choices or (reply.answer.text or "").strip():
        raise Invalid("answer_with_decline", "Either answer the question or decline it, not both.")
    else:
        exact, choices = Answer(), ()
    comment = exact.text and masked_text(exact.text, contents, context.masker)
    after = advance(request, move, decided_by=(reply.reviewer,), choices=choices, comment=comment)
    change = record(context, request, after, move, choices=choices or None, comment=comment, **reply.facts())
    return replace(change, result=exact)
