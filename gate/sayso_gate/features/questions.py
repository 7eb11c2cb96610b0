"""Questions: asking, waiting, answering and withdrawing. All else is done for them as for any request."""

from collections.abc import Sequence
from datetime import datetime
from functools import partial

from msgspec import Struct

from sayso_gate.engine.clock import Clock
from sayso_gate.engine.read import Reader
from sayso_gate.engine.refusals import Refusals
from sayso_gate.engine.requests import Requests
from sayso_gate.engine.rights import Rights
from sayso_gate.engine.submit import Submissions
from sayso_gate.features.calls.execution import RESULTS_KEPT
from sayso_gate.model.errors import Conflict, Forbidden, NotFound
from sayso_gate.model.keys import Keys
from sayso_gate.model.mask import MASK
from sayso_gate.model.question import Answer
from sayso_gate.model.request import Request, Status
from sayso_gate.rules.config import Caller
from sayso_gate.rules.questions import masked_anew
from sayso_gate.rules.transitions.answer import Reply, answer
from sayso_gate.rules.transitions.create import Asked
from sayso_storage.db.database import Database
from sayso_storage.requests import results


class QuestionView(Struct, frozen=True, kw_only=True):
    """A question. Its text and options are masked; so is its answer, except for the requester."""

    id: str
    status: Status
    reason: str | None
    text: str
    options: tuple[str, ...]
    multiple: bool
    free_text: bool
    answer: Answer | None
    masked: bool  # whether something of the answer is hidden
    decided_by: tuple[str, ...]
    requester: str
    workflow: str | None
    created_at: datetime
    expires_at: datetime


class Questions:
    def __init__(
        self,
        database: Database,
        rights: Rights,
        requests: Requests,
        submissions: Submissions,
        reader: Reader,
        refusals: Refusals,
        keys: Keys,
        clock: Clock,
    ) -> None:
        self._database = database
        self._rights = rights
        self._requests = requests
        self._submissions = submissions
        self._reader = reader
        self._refusals = refusals
        self._keys = keys
        self._clock = clock

    async def ask(self, asked: Asked, idempotency_key: str | None = None) -> tuple[Request, bool]:
        """The question, and whether it is new."""
        return await self._submissions.submit(asked, idempotency_key)

    async def get(self, caller: Caller, question_id: str, wait: float = 0) -> Request:
        """As soon as it is not pending, or `wait` seconds are up."""
        request = await self._reader.read(caller, question_id)
        if request.question is None:
            raise NotFound("not_found", "There is no such question.")
        if wait and request.status is Status.PENDING:
            return await self._reader.wait(caller, question_id, wait)
        return request

    async def withdraw(self, caller: Caller, question_id: str, waiter: str | None = None) -> Request:
        await self.get(caller, question_id)
        return await self._submissions.withdraw(caller, question_id, waiter)

    async def answer(
        self,
        reviewer: str,
        question_id: str,
        choices: Sequence[str] = (),
        text: str | None = None,
        decline: bool = False,
        *,
        via: str,
        platform_id: str | None = None,
        key_hash: str | None = None,
    ) -> Request:
        """`choices` are options as they were shown, and `via` is the channel. Returns once it is committed."""
        reply = Reply(
            reviewer=reviewer,
            answer=Answer(choices=tuple(choices), text=text),
            decline=decline,
            channel=via,
            platform_id=platform_id,
            key_hash=key_hash,
        )
        try:
            return await self._requests.apply(question_id, partial(answer, reply=reply))
        except (Forbidden, Conflict) as refusal:
            await self._refusals.record(question_id, refusal, **reply.facts())
            raise

    async def view_for(self, caller: Caller, request: Request) -> QuestionView:
        assert request.question is not None
        question = masked_anew(request.question, self._rights.masker)
        exact = await self._exact_answer(request) if caller.role == "requester" else None
        given = exact or request.answer
        return QuestionView(
            id=request.id,
            status=request.status,
            reason=request.reason,
            text=question.text,
            options=question.options,
            multiple=question.multiple,
            free_text=question.free_text,
            answer=given,
            masked=bool(given and not exact and any(MASK in part for part in (*given.choices, given.text or ""))),
            decided_by=request.decided_by,
            requester=request.requester,
            workflow=request.workflow,
            created_at=request.created_at,
            expires_at=request.expires_at,
        )

    async def _exact_answer(self, request: Request) -> Answer | None:
        """It may hold a secret, so it is kept only as long as the result of a call."""
        if request.answer is None:
            return None
        since = self._clock.now() - RESULTS_KEPT
        return await results.read(self._database, self._keys.cipher, request.id, since, Answer)
