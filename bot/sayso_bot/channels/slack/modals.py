"""The forms behind Edit, Replan, a finding and a reason. Each input's block is named after what it holds."""

import re
from typing import Any

from sayso_bot.channels.cards.calls import FINDINGS
from sayso_bot.channels.cards.text import utf16_length, visible_line
from sayso_bot.channels.slack.render import Json, plain
from sayso_gate.model.request import Verb
from sayso_gate.model.view import RequestView
from sayso_gate.rules.edits import as_typed

COMMENT = "comment"

_LONGEST_COMMENT = 2000
_LONGEST_INPUT = 3000
_LONGEST_BOUND = 900
_LONGEST_LINE = 80


def modal_for(verb: Verb, request: RequestView, metadata: str, draft: dict[str, str]) -> Json:
    if verb is Verb.EDIT:
        args = request.action["args"] if request.action else {}
        title, blocks = "Edit", [_argument(name, args[name], bound) for name, bound in request.bounds.items()]
    elif verb is Verb.REPLAN:
        title, blocks = "Ask for a new plan", [_comment("What should the requester do differently?")]
    elif verb.resolves:
        title, blocks = FINDINGS[verb], [_comment("How do you know? This is recorded once, and cannot be changed.")]
    elif verb is Verb.APPROVE:
        title, blocks = "Approve with a reason", [_comment("Why do you approve it?")]
    else:
        title, blocks = "Add a reason", [_comment("Why did you reject it?")]
    for block in blocks:
        if text := draft.get(block["block_id"]):
            block["element"]["initial_value"] = text
    return modal(verb.value, title, "Approve" if verb is Verb.APPROVE else "Send", metadata, blocks)


def modal(callback_id: str, title: str, submit: str, metadata: str, blocks: list[Json]) -> Json:
    return {
        "type": "modal",
        "callback_id": callback_id,
        "private_metadata": metadata,
        "title": plain(title),
        "submit": plain(submit),
        "close": plain("Cancel"),
        "blocks": blocks,
    }


def _comment(label: str) -> Json:
    return text_input(COMMENT, label, multiline=True, max_length=_LONGEST_COMMENT)


def _argument(name: str, value: Any, bound: str) -> Json:
    text = as_typed(value)
    allowed = visible_line(bound)[:_LONGEST_BOUND] or "Any value."
    if _survives_a_form(text):
        multiline = "\n" in text or len(text) > _LONGEST_LINE
        return text_input(name, name, initial_value=text, multiline=multiline) | {"hint": plain(allowed)}
    hint = plain(f"Leave this empty to keep the value, or type the whole new one. {allowed}")
    return text_input(name, name, multiline=True) | {"hint": hint, "optional": True}


def _survives_a_form(text: str) -> bool:
    """Only a value with no mask, and nothing unseen but its spacing, may be filled in and so come back."""
    return (
        0 < utf16_length(text) <= _LONGEST_INPUT
        and "⟦" not in text
        and all(visible_line(word) == word for word in re.split(r"[ \t\n]|\r\n", text))
    )


def text_input(name: str, label: str, **options: object) -> Json:
    element = {"type": "plain_text_input", "action_id": name, **options}
    return {"type": "input", "block_id": name, "label": plain(label), "element": element}
