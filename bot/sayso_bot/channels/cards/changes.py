"""The section that opens a later revision's card: what differs from the revision before, and who changed it."""

from collections.abc import Iterator

from sayso_bot.channels.cards.diff import changed_lines
from sayso_bot.channels.cards.model import Field, Section
from sayso_bot.channels.cards.text import visible, visible_line
from sayso_bot.channels.cards.values import shown_name, shown_value
from sayso_bot.channels.cards.wording import why_void
from sayso_gate.model.json import Json
from sayso_gate.model.view import RequestView, named_parts
from sayso_gate.rules.masking.masker import MASK

_LABELS = {"args": "{}", "preconditions": "Precondition {}", "attachments": "File {}"}
_LONGEST_PAIR = 200
_ARROW = "→"
# In the brackets of an escape, which request text cannot imitate.
_ABSENT = "⟨not there⟩"
_HIDDEN = "⟨changed inside a mask⟩"
_PERHAPS_HIDDEN = "⟨may have changed too⟩"


def what_changed(view: RequestView) -> Section:
    if view.action is None or view.previous_action is None:
        return Section(None, ())
    before = named_parts(view.previous_action, view.previous_attachments)
    after = named_parts(view.action, view.attachments)
    hidden = set(view.hidden_changes)
    fields = []
    for part in after:
        for name in before[part] | after[part]:
            label = _LABELS[part].format(shown_name(name)) if part in _LABELS else name.capitalize()
            if (part, name) in hidden:
                fields.append(Field(label, _HIDDEN))
            else:
                fields += _difference(label, name, before[part], after[part], is_file=part == "attachments")
    fields = fields or [Field("Action", "the same as before")]
    if cause := why_void(view):
        fields.append(Field("The earlier approval is void", cause))
    author = f"edited by {visible_line(view.edited_by)}" if view.edited_by else "revised by the requester"
    return Section(f"⚠ What changed ({author})", tuple(fields))


def _difference(label: str, name: str, before: Json, after: Json, *, is_file: bool) -> Iterator[Field]:
    old, new = (shown_value(side[name]) if name in side else _ABSENT for side in (before, after))
    if old == new:
        return
    are_texts = isinstance(before.get(name), str) and isinstance(after.get(name), str)
    if are_texts and (is_file or "\n" in before[name] + after[name]):
        yield Field(label, visible("\n".join(changed_lines(before[name], after[name]))))
    elif is_file:
        yield Field(label, "⟨added⟩" if name in after else "⟨removed⟩")
    elif len(old + new) <= _LONGEST_PAIR and _ARROW not in old + new:
        yield Field(label, f"{old} {_ARROW} {new}")
    else:
        yield Field(f"{label} was", old)
        yield Field(f"{label} is now", new)
    if MASK in old and MASK in new:
        yield Field(f"{label}, masked part", _PERHAPS_HIDDEN)
