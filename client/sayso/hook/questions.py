"""Forwards the questions that a host has for its user. Unless a person answers them all, the host asks for itself."""

from time import monotonic
from typing import NamedTuple

from sayso.hook import transport
from sayso.hook.agent import describe
from sayso.hook.dialects import Dialect, Output
from sayso.hook.events import text_in
from sayso.hook.lease import Lease
from sayso.hook.notes import Note, Notes
from sayso.hook.outcomes import close_waiting
from sayso.hook.workspace import workspace_of
from sayso.link import Link
from sayso.questioning import Questioning
from sayso.records import Json, Request
from sayso.submission import random_key

_PATIENCE = 60.0


class _Question(NamedTuple):
    text: str
    options: dict[str, str | None]  # each label, with its description
    multiple: bool
    free_text: bool

    @staticmethod
    def of(given: Json) -> "_Question":
        """Claude Code's or opencode's."""
        options = {option["label"]: option.get("description") for option in given.get("options") or ()}
        multiple = bool(options and (given.get("multiSelect") or given.get("multiple")))
        return _Question(text_in(given, "question"), options, multiple, given.get("custom") is not False)

    def worded(self, number: int, count: int) -> str:
        """A button has room for the label only, so the descriptions follow the question."""
        place = f" ({number} of {count})" if count > 1 else ""
        meanings = "\n".join(f"{label}: {meaning}" for label, meaning in self.options.items() if meaning)
        return f"{self.text}{place}\n\n{meanings}".strip()


def handle(host: str, dialect: Dialect, event: Json, wait_until: float, *, every_call: bool) -> Output:
    if dialect.moment == "after":
        close_waiting(_notes_about(event))
    # Claude Code shows nothing while `PreToolUse` waits. At the prompt, a person can answer in the terminal too.
    elif dialect.moment == "prompt" or every_call or host != "claude-code":
        return _forward(host, dialect, event, wait_until)
    return dialect.leave_to_host()


def _forward(host: str, dialect: Dialect, event: Json, wait_until: float) -> Output:
    """One card after another, so that a typed reply is about one question, and declining one ends them all."""
    given = event["tool_input"]
    questions = [_Question.of(each) for each in given["questions"]]
    if not questions or (host == "claude-code" and len({each.text for each in questions}) < len(questions)):
        return dialect.leave_to_host()  # Its answers go by the question's text.
    api, waiter = Questioning(Link(None, None, _PATIENCE)), random_key()
    lease, notes = Lease(waiter, wait_until), _notes_about(event)
    folder, repository = workspace_of(host, event, {})

    def on_pending(asked: Request) -> None:
        lease.hold(asked.id)
        notes.write(Note(asked.id, waiter=waiter))  # The person may answer in the terminal, and the hook is not told.

    answers = []
    for number, question in enumerate(questions, 1):
        steps = api.question(
            question.worded(number, len(questions)),
            list(question.options) or None,
            multiple=question.multiple,
            free_text=question.free_text,
            workflow=text_in(event, "session_id"),
            agent=describe(host, folder or event["cwd"], repository),
            lease=lease.first_seconds,
            waiter=waiter,
            timeout=max(wait_until - monotonic(), 0),
            on_pending=on_pending,
        )
        answer = transport.run(steps)
        notes.remove(Note(answer.request.id, waiter=waiter))
        answers.append(answer.parts)
    by_text = {question.text: ", ".join(parts) for question, parts in zip(questions, answers, strict=True)}
    return dialect.allow(given | {"answers": by_text if host == "claude-code" else answers}, None)


def _notes_about(event: Json) -> Notes:
    """Found by the questions alone, since the host adds the answers to the call's input."""
    return Notes(event, [each["question"] for each in event["tool_input"]["questions"]])
