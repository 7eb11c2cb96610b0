"""What makes a question clear, and an answer fit it."""

import re
import unicodedata
from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from sayso_gate.model.action import Action
from sayso_gate.model.errors import Invalid
from sayso_gate.model.json import Json
from sayso_gate.model.mask import MASK
from sayso_gate.model.question import (
    ASK_HUMAN,
    LONGEST_ANSWER,
    LONGEST_OPTION,
    LONGEST_QUESTION,
    MOST_OPTIONS,
    Answer,
    Question,
)
from sayso_gate.model.request import Contents, Request, Texts
from sayso_gate.rules.masking.contents import mask_contents
from sayso_gate.rules.masking.history import brief_of
from sayso_gate.rules.masking.masker import Masker, around
from sayso_gate.rules.masking.repeats import occurrences

_ASKS_FOR_SECRET = re.compile(
    r"(?i)\b(?:pass(?:word|phrase|code)|secret|token|api.?key|pin|otp|2fa|(?:verification|one.time) code)\b"
)
_MAY_BE_SECRET = re.compile(r"\S{4,}")


def as_action(question: Question) -> Action:
    """How a question is kept as it was sent. Raises if it is unclear or too long."""
    if not _folded(question.text[: LONGEST_QUESTION + 1]):
        raise Invalid("empty_question", "A question needs a text.")
    if len(question.text) > LONGEST_QUESTION:
        raise Invalid("question_too_long", f"A question's text is at most {LONGEST_QUESTION:,} characters.")
    if len(question.options) > MOST_OPTIONS:
        raise Invalid("too_many_options", f"A question has at most {MOST_OPTIONS} options.")
    if question.multiple and not question.options:
        raise Invalid("no_options", "`multiple` needs options to choose from.")
    if not (question.options or question.free_text):
        raise Invalid("no_options", "A question without options can only be answered with free text.")
    _require_distinct(question.options, "")
    return Action(ASK_HUMAN, msgspec.to_builtins(question) | {"options": list(question.options)})


def as_sent(contents: Contents) -> Question:
    return msgspec.convert(contents.action.args, Question)


def masked(contents: Contents, masker: Masker) -> Question:
    """As reviewers see it, and history keeps it. Raises if the masks make two options alike."""
    question = as_sent(contents)
    in_prose = Contents(action=contents.action, texts=Texts(summary=question.text))
    options = tuple(" ".join(masker.remark(option, in_prose).split()) for option in question.options)
    _require_distinct(options, " once secrets are masked")
    text = brief_of(in_prose, mask_contents(in_prose, masker)).texts.summary or ""
    return replace(question, text=text.strip(), options=options)


def masked_anew(question: Question, masker: Masker) -> Question:
    """Without the secrets that the configuration has gained since it was asked."""

    def hidden(text: str) -> str:
        return MASK.join(around(text, (span for secret in masker.own for span in occurrences(secret, text))))

    return replace(question, text=hidden(question.text), options=tuple(map(hidden, question.options)))


def as_shown(request: Request, masker: Masker) -> Request:
    """For a view: with its question, if it has one, masked anew."""
    if request.question is None or (question := masked_anew(request.question, masker)) == request.question:
        return request
    return replace(request, question=question, brief=replace(request.brief, args=listed(question)))


def listed(question: Question) -> Json:
    """What lists and the trail show in place of arguments."""
    return {"question": question.text} | ({"options": list(question.options)} if question.options else {})


def masked_text(text: str, contents: Contents, masker: Masker) -> str:
    """Of an answer. A secret that stands alone has nothing beside it to give it away, except the question."""
    text = text.replace("\0", "").strip()
    if _ASKS_FOR_SECRET.search(as_sent(contents).text) and _MAY_BE_SECRET.fullmatch(text) and not text.isalpha():
        return MASK
    return masker.remark(text, contents)


def fitted(answer: Answer, shown: Question, sent: Question) -> tuple[Answer, tuple[str, ...]]:
    """The answer in the requester's own options, and those options as they were shown. Raises if it does not fit."""
    if len(answer.text or "") > LONGEST_ANSWER:
        raise Invalid("answer_too_long", f"An answer's text is at most {LONGEST_ANSWER:,} characters.")
    text = answer.text if _folded(answer.text or "") else None
    if text and not shown.free_text:
        raise Invalid("text_not_allowed", "This question takes no free text. Choose from its options.")
    if answer.choices and not shown.options:
        raise Invalid("not_an_option", "This question has no options. Answer it with text.")
    places = {_folded(option): place for each in (sent, shown) for place, option in enumerate(each.options)}
    try:
        chosen = sorted({places[_folded(choice)] for choice in answer.choices})
    except KeyError:
        raise Invalid("not_an_option", f"That is not an option. The options are: {'; '.join(shown.options)}") from None
    if any(shown.options.count(choice) > 1 for choice in answer.choices):
        raise Invalid("not_an_option", "Masks now make that option look like another. Decline the question.")
    if len(chosen) > 1 and not shown.multiple:
        raise Invalid("too_many_choices", "This question takes only one choice.")
    if not (chosen or text):
        raise Invalid("empty_answer", "The answer is empty. Give one, or decline the question.")
    exact = Answer(choices=tuple(sent.options[place] for place in chosen), text=text)
    return exact, tuple(shown.options[place] for place in chosen)


def _require_distinct(options: Sequence[str], when: str) -> None:
    """Options are named by number, since they may hold a secret."""
    seen: dict[str, int] = {}
    for number, option in enumerate(options, 1):
        if len(option) > LONGEST_OPTION:
            raise Invalid(
                "option_too_long",
                f"Option {number} is over {LONGEST_OPTION} characters{when}.",
            )
        if not (folded := _folded(option)):
            raise Invalid("empty_option", f"Option {number} is empty.")
        if (first := seen.setdefault(folded, number)) != number:
            raise Invalid("duplicate_option", f"Options {first} and {number} look the same{when}.")


def _folded(text: str) -> str:
    """Without what a reader would not notice: letter case, stray spaces and invisible characters."""
    visible = "".join(char for char in text if char.isspace() or unicodedata.category(char) not in ("Cc", "Cf"))
    return " ".join(unicodedata.normalize("NFC", visible.casefold()).split())
