"""A question's card. It opens with the gate's own words, so that no text or option can make it pass for an approval."""

import re
from collections.abc import Sequence

from sayso_bot.channels.cards.model import AnswerButton, Card, Field, Part, Section
from sayso_bot.channels.cards.text import readable, utf16_length, visible_line
from sayso_bot.channels.cards.wording import headline, who_may_answer
from sayso_gate.features.cards.channel import CardState
from sayso_gate.features.cards.question_buttons import Use
from sayso_gate.model.gist import gist
from sayso_gate.model.question import Question
from sayso_gate.model.request import Status
from sayso_gate.model.view import RequestView

OPENING = "❓ Question · an answer approves nothing"
NO_SECRETS = "Never type a password, key or other secret: the requester gets what you write."

_OWN_LABELS = {Use.SEND: "Send", Use.WRITE: "Write an answer", Use.DECLINE: "Decline"}
_GATES_WORDS = re.compile(
    r"approv|reject|replan|revoke|\b(allow|trust|decline)|^\W*(send|edit|write an answer)\W*$", re.I
)
_SEEN_ON_A_PHONE = 30  # characters of a button; the apps cut the rest
_LONGEST_LABEL = 75  # what a button holds in Slack
_ROOM_FOR_LABELS = 1000  # buttons count towards the size of a message


def question_card(state: CardState, question: Question) -> Card:
    view, notice = state.request, (state.notice,) if state.notice else ()
    options = tuple(Field(str(number), _one_line(option)) for number, option in enumerate(question.options, 1))
    sections = (
        Section(None, (Field("Question", readable(question.text)),)),
        Section("Choose one or more" if question.multiple else "Choose one", options),
        Section(None, _fields(Agent=view.agent.label if view.agent else None, From=view.requester), Part.CONTEXT),
        Section(None, _answer(view), Part.CONTEXT),
        Section(None, _fields(Workflow=view.workflow), Part.DETAILS),
    )
    waiting = view.status is Status.PENDING
    deadline = f"Expires {state.wall_clock.time(view.expires_at)}, then it has no answer"
    labels = option_labels(question.options)
    return Card(
        request_id=view.id,
        preview=visible_line(gist(view)),
        opening=OPENING,
        sections=tuple(section for section in sections if section.fields),
        headline="" if waiting else headline(view),
        footer=(*notice, NO_SECRETS, deadline) if waiting else (),
        small_print=(*who_may_answer(view, state.wall_clock), f"Question {view.id}"),
        answers=tuple(
            AnswerButton(key.use, _OWN_LABELS.get(key.use) or labels[key.option], token)
            for key, token in state.answers.items()
        ),
    )


def option_labels(options: Sequence[str]) -> list[str]:
    """Each option's own words. All are numbered if one may be cut, or be taken for a button of the gate's."""
    labels = list(map(_one_line, options))
    if all(len(label) <= _SEEN_ON_A_PHONE and not _GATES_WORDS.search(label) for label in labels):
        return labels
    longest = min(_LONGEST_LABEL, _ROOM_FOR_LABELS // len(labels))
    return [_shortened(f"{number}. {label}", longest) for number, label in enumerate(labels, 1)]


def _one_line(option: str) -> str:
    return readable(" ".join(option.split()))


def _shortened(label: str, longest: int) -> str:
    """From the middle, since options that begin alike differ at the end."""
    kept, short = longest // 2, label
    while utf16_length(short) > longest:
        short = f"{label[:kept]}…{label[-kept:]}"
        kept -= 1
    return short


def _answer(view: RequestView) -> tuple[Field, ...]:
    if view.answer is None:
        return ()
    return (*(Field("Chosen", _one_line(choice)) for choice in view.answer.choices), *_fields(Answer=view.answer.text))


def _fields(**texts: str | None) -> tuple[Field, ...]:
    return tuple(Field(label, readable(text)) for label, text in texts.items() if text)
