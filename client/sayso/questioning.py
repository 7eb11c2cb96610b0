"""Asking a person to choose or to write. An answer is never a permission to run anything."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Unpack

from sayso.errors import InvalidRequest, NotAnswered, NotApproved
from sayso.records import Answer, Json, QuestionDetails, Request
from sayso.routes import TIME_TO_WITHDRAW, Routes, call_deadline, deadline_in, path_of, without_none
from sayso.steps import Steps
from sayso.submission import encoded, key_header, random_key, waiter_header

_QUESTIONS = "/v1/questions"


class Questioning(Routes):
    def question(
        self,
        text: str,
        options: Sequence[str] | None = None,
        *,
        multiple: bool = False,
        free_text: bool = False,
        key: str | None = None,
        timeout: float | None = None,
        on_pending: Callable[[Request], object] | None = None,
        **details: Unpack[QuestionDetails],
    ) -> Steps[Answer]:
        """Ask, and wait. Return a person's answer, or raise `NotApproved`. Without `options`, the answer is text.

        A caller that is cancelled or interrupted withdraws the question, unless another call has taken it up and not
        left. One that reaches its `timeout` withdraws it unless it gave a `key` to come back by.
        """
        if isinstance(options, str):
            raise InvalidRequest("The options must be a list of strings, and not one string.")
        fields: Json = {"text": text, "options": None if options is None else list(options)}
        fields |= {"multiple": multiple or None, "free_text": free_text or None}
        waiter = waiter_header(details.pop("waiter", None) or random_key())
        body, headers = encoded(without_none(fields | dict(details))), key_header(key) | waiter
        deadline = deadline_in(timeout)

        def create(by: float) -> Steps[Request]:
            return Request((yield from self._link.exchange("POST", _QUESTIONS, body, headers=headers, deadline=by)))

        asked = None
        try:
            asked = yield from create(call_deadline(deadline, self._link.reconnect_for))
            if asked.status == "pending" and on_pending:
                on_pending(asked)
            asked = yield from self._poll(asked, deadline, _QUESTIONS)
        except GeneratorExit:
            raise
        except BaseException as error:
            if not isinstance(error, NotApproved) or (asked and key is None):
                yield from self._take_back(asked, create, waiter)
            raise
        if asked.status == "pending" and key is None:
            asked = (yield from self._take_back(asked, create, waiter)) or asked
        if asked.status != "answered":
            raise NotAnswered(asked)
        return Answer.of(asked)

    def _take_back(
        self, asked: Request | None, create: Callable[[float], Steps[Request]], waiter: dict[str, str]
    ) -> Steps[Request | None]:
        """Withdraw, and return how the question ended. A gate that is away gets little time."""
        deadline = time.monotonic() + min(self._link.reconnect_for, TIME_TO_WITHDRAW)
        with suppress(NotApproved):
            # One that was cut off may have arrived. Repeating it is the only way to learn its id.
            asked = asked or (yield from create(deadline))
            with suppress(NotApproved):  # It may have been answered a moment ago.
                yield from self._link.exchange(
                    "POST", f"{path_of(asked, _QUESTIONS)}/withdraw", b"{}", headers=waiter, deadline=deadline
                )
            return (yield from self._get(asked, deadline, under=_QUESTIONS))
        return None
