"""The form that takes several choices, or free text, as the answer to a question."""

from sayso_bot.channels.cards.question import NO_SECRETS, OPENING, option_labels
from sayso_bot.channels.cards.text import readable
from sayso_bot.channels.slack.modals import modal, text_input
from sayso_bot.channels.slack.render import Json, plain
from sayso_gate.features.cards.question_buttons import Key, Use
from sayso_gate.model.question import Question

QUESTION_FORM = "question"  # its `callback_id`
WORDS = "words"  # the block of its text

_BOXES_IN_A_GROUP = 10
_LONGEST_INPUT = 3000
_LONGEST_REMINDER = 1400  # fits a section, whatever its characters


def question_form(question: Question, tapped: Key, metadata: str) -> Json:
    """The option whose button opened it is ticked."""
    text = readable(question.text)
    reminder = text if len(text) <= _LONGEST_REMINDER else f"{text[:_LONGEST_REMINDER]}… (the card has all of it)"
    blocks: list[Json] = [
        {"type": "context", "elements": [plain(OPENING)]},
        {"type": "section", "text": plain(reminder)},
    ]
    if question.multiple:
        boxes = [{"text": plain(label), "value": str(at)} for at, label in enumerate(option_labels(question.options))]
        ticked = boxes[tapped.option] if tapped.use is Use.PICK else None
        blocks += [_checkboxes(boxes, start, ticked) for start in range(0, len(boxes), _BOXES_IN_A_GROUP)]
    if question.free_text:
        words = text_input(WORDS, "Your answer", multiline=True, max_length=_LONGEST_INPUT)
        blocks.append(words | {"hint": plain(NO_SECRETS), "optional": question.multiple})
    return modal(QUESTION_FORM, "Answer a question", "Send", metadata, blocks)


def _checkboxes(boxes: list[Json], start: int, ticked: Json | None) -> Json:
    name, group = f"options_{start}", boxes[start : start + _BOXES_IN_A_GROUP]
    element = {"type": "checkboxes", "action_id": name, "options": group}
    return {
        "type": "input",
        "block_id": name,
        "label": plain("More options" if start else "Choose one or more"),
        "element": element | ({"initial_options": [ticked]} if ticked in group else {}),
        "optional": True,
    }
