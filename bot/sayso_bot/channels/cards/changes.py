"""What differs from the revision before, or from the plan that was sent back, and who changed it."""

from collections.abc import Container, Iterator

from msgspec.structs import asdict

from sayso.hook.line_diff import changed_runs
from sayso_bot.channels.cards.model import Field, Kind, Section
from sayso_bot.channels.cards.text import readable, visible_line
from sayso_bot.channels.cards.values import marks_for, shown_argument, shown_name, shown_value
from sayso_bot.channels.cards.wording import why_void
from sayso_gate.model.json import Json
from sayso_gate.model.mask import MASK
from sayso_gate.model.request import SentBack, Texts
from sayso_gate.model.view import RequestView, named_parts

_LABELS = {"args": "{}", "preconditions": "Precondition {}", "attachments": "File {}"}
_LONGEST_PAIR = 200
_ARROW = "→"
# In the brackets of an escape, which request text cannot imitate.
_ABSENT = "⟨not there⟩"
_HIDDEN = "⟨changed inside a mask⟩"
_PERHAPS_HIDDEN = "⟨may have changed too⟩"


def what_changed(view: RequestView) -> Section:
    if view.action is not None and view.sent_back:
        return _since_replan(view, view.sent_back)
    if view.action is None or view.previous_action is None:
        return Section(None, ())
    before = named_parts(view.previous_action, view.previous_attachments)
    after = named_parts(view.action, view.attachments)
    fields = [*_differences(before, after, view)] or [Field("Action", "the same as before")]
    if view.previous_texts:
        fields += _reworded(view.previous_texts, view)
    if cause := why_void(view):
        fields.append(Field("The earlier approval is void", cause))
    author = f"edited by {visible_line(view.edited_by)}" if view.edited_by else "revised by the requester"
    return Section(f"⚠ What changed ({author})", tuple(fields))


def _since_replan(view: RequestView, sent_back: SentBack) -> Section:
    """The earlier request is over, so both are compared as history keeps them."""
    earlier = sent_back.brief
    fields = [Field("Feedback", readable(sent_back.feedback))] if sent_back.feedback else []
    if earlier.tool != view.tool:
        fields.append(Field("The earlier tool was", shown_value(earlier.tool)))
    else:
        before = named_parts({"target": earlier.target, "args": earlier.args}, {})
        after = named_parts({"target": view.target, "args": view.args}, {})
        fields += [*_differences(before, after, view)] or [Field("Action", "no change found")]
        if earlier.texts != Texts():  # none are kept of a highly sensitive tool
            fields += _reworded(earlier.texts, view)
        if view.attachments or (view.action or {}).get("args") != view.args:
            fields.append(Field("Not compared", "files and long values, which history does not keep"))
    return Section(f"🔄 A new plan, after {visible_line(', '.join(sent_back.by))} sent one back", tuple(fields))


def _differences(before: dict[str, Json], after: dict[str, Json], view: RequestView) -> Iterator[Field]:
    hidden = set(view.hidden_changes)
    for part in after:
        for name in before[part] | after[part]:
            label = _LABELS[part].format(shown_name(name)) if part in _LABELS else name.capitalize()
            if (part, name) in hidden:
                yield Field(label, _HIDDEN)
            else:
                yield from _difference(
                    label, name, before[part], after[part], view.strict_args, is_file=part == "attachments"
                )


def _reworded(earlier: Texts, view: RequestView) -> Iterator[Field]:
    before = {name: text for name, text in asdict(earlier).items() if text}
    after = {name: text for name in asdict(earlier) if (text := getattr(view, name))}
    for name in before | after:
        yield from _difference(f"{name.capitalize()} (unchecked)", name, before, after, (), is_file=False)


def _difference(
    label: str, name: str, before: Json, after: Json, strict: Container[str], *, is_file: bool
) -> Iterator[Field]:
    if name in before and name in after and shown_value(before[name]) == shown_value(after[name]):
        return
    old, new = (shown_argument(name, side[name], strict) if name in side else _ABSENT for side in (before, after))
    are_texts = isinstance(before.get(name), str) and isinstance(after.get(name), str)
    if are_texts and (is_file or "\n" in before[name] + after[name]):
        show = readable if is_file else marks_for(name, strict)
        yield Field(label, show("\n".join(changed_lines(before[name], after[name], one_of=len(after)))), Kind.DIFF)
    elif is_file:
        yield Field(label, "⟨added⟩" if name in after else "⟨removed⟩")
    elif len(old + new) <= _LONGEST_PAIR and _ARROW not in old + new:
        yield Field(label, f"{old} {_ARROW} {new}")
    else:
        yield Field(f"{label} was", old)
        yield Field(f"{label} is now", new)
    if MASK in old and MASK in new:
        yield Field(f"{label}, masked part", _PERHAPS_HIDDEN)


def changed_lines(old_text: str, new_text: str, one_of: int = 1) -> Iterator[str]:
    """Each run of changes: `@ line N` of the new text, then its `-removed` and `+added` lines."""
    old, new = old_text.split("\n"), new_text.split("\n")
    for run in changed_runs(old, new, one_of=one_of):
        yield f"@ line {run.new_start + 1}"
        yield from (f"-{line}" for line in old[run.old_start : run.old_end])
        yield from (f"+{line}" for line in new[run.new_start : run.new_end])
