"""The routes under /v1/questions."""

from typing import Annotated, Any

from msgspec import Meta

from sayso_gate.api.endpoint import ApiCall, Endpoint
from sayso_gate.api.models import LONGEST_WAIT_SECONDS, AgentBody, Body, Callback, Label, LeaseSeconds, WaitQuery
from sayso_gate.api.requests import WAITER_HEADER, idempotency_key
from sayso_gate.features.questions import QuestionView
from sayso_gate.model.lifecycle import Move
from sayso_gate.model.question import MOST_OPTIONS, Question
from sayso_gate.model.request import Contents
from sayso_gate.rules.config import Caller
from sayso_gate.rules.questions import as_action
from sayso_gate.rules.transitions.create import Asked


class Wording(Body, frozen=True):
    """What is asked, and which answers will do."""

    text: str
    options: tuple[str, ...] | None = None
    multiple: bool | None = None
    free_text: bool | None = None  # by default, only if there are no options

    @property
    def question(self) -> Question:
        free_text = not self.options if self.free_text is None else self.free_text
        return Question(text=self.text, options=self.options or (), multiple=bool(self.multiple), free_text=free_text)


class NewQuestion(Wording, frozen=True):
    workflow: Label | None = None
    agent: AgentBody | None = None
    expires_in: Annotated[float, Meta(gt=0)] | None = None
    lease: LeaseSeconds | None = None
    callback: Callback | None = None
    metadata: Any = None

    def asked_by(self, caller: Caller, waiter: str | None, traceparent: str | None) -> Asked:
        callback_url = self.callback.url if self.callback else None
        return Asked(
            caller=caller,
            contents=Contents(action=as_action(self.question), metadata=self.metadata, callback_url=callback_url),
            is_question=True,
            workflow=self.workflow,
            agent=self.agent.record if self.agent else None,
            expires_in=self.expires_in,
            waiter=waiter,
            traceparent=traceparent,
        )


class NewAnswer(Body, frozen=True):
    choices: Annotated[tuple[Label, ...], Meta(max_length=MOST_OPTIONS)] | None = None
    text: str | None = None
    decline: bool = False


async def ask_question(call: ApiCall, body: NewQuestion) -> QuestionView:
    """Ask for a choice or for words. A repeated Idempotency-Key gives 200 and that question as it is now."""
    services, asked = call.services, body.asked_by(call.caller, call.http.headers.get(WAITER_HEADER), call.traceparent)
    submitting = services.questions.ask(asked, idempotency_key(call))
    request, new = await services.waiter_leases.with_first(submitting, asked, body.lease)
    services.agents.asked(request)
    call.status = 201 if new else 200
    return await services.questions.view_for(call.caller, request)


async def read_question(call: ApiCall, query: WaitQuery) -> QuestionView:
    """Read a question, waiting up to `wait` seconds (60 at most) while it is pending."""
    request = await call.services.questions.get(call.caller, call.id, min(query.wait, LONGEST_WAIT_SECONDS))
    return await call.services.questions.view_for(call.caller, request)


async def answer_question(call: ApiCall, body: NewAnswer) -> QuestionView:
    """Answer as a reviewer, or decline to. The first answer stands."""
    caller, questions = call.caller, call.services.questions
    request = await questions.answer(
        caller.name, call.id, body.choices or (), body.text, body.decline, via="api", key_hash=caller.key_hash
    )
    return await questions.view_for(caller, request)


async def withdraw_question(call: ApiCall) -> QuestionView:
    """Take back a pending question. With Sayso-Waiter, only that waiter leaves, unless it is the last."""
    request = await call.services.questions.withdraw(call.caller, call.id, call.http.headers.get(WAITER_HEADER))
    return await call.services.questions.view_for(call.caller, request)


ENDPOINTS = (
    Endpoint("POST", "/v1/questions", ask_question, NewQuestion, "requester", creates=True, conflicts=True),
    Endpoint("GET", "/v1/questions/{id}", read_question, WaitQuery),
    Endpoint("POST", "/v1/questions/{id}/answers", answer_question, NewAnswer, "reviewer", Move.ANSWER),
    Endpoint("POST", "/v1/questions/{id}/withdraw", withdraw_question, None, "requester"),
)
