"""Turns the state of a request into its card."""

from collections.abc import Iterable

from sayso.checking import FOUND_ON_DISK
from sayso_bot.channels.cards.changes import what_changed
from sayso_bot.channels.cards.model import TOOL, Button, Card, Field, Section
from sayso_bot.channels.cards.text import visible
from sayso_bot.channels.cards.values import shown_name, shown_value
from sayso_bot.channels.cards.wording import ALWAYS_COVERS, grant_wording, headline, next_steps
from sayso_gate.features.cards.channel import CardState
from sayso_gate.model.json import Json
from sayso_gate.model.request import Automatic, Status, Verb, automatic
from sayso_gate.model.view import RequestView


def build_card(state: CardState) -> Card:
    view = state.request
    notice = (state.notice,) if state.notice else ()
    if state.replaced:
        footer = (*notice, "This card decides nothing now.", f"Request {view.id}")
        return Card(view.id, "🔄 Replaced by a newer version", (), footer, ())
    identity = f"Request {view.id}" + (f" · revision {view.revision}" if view.revision > 1 else "")
    grants = (grant_wording(view, verb).explanation for verb in Verb if verb.grants and verb in state.buttons)
    sections = (what_changed(view), *_action(view), *_context(view))
    return Card(
        request_id=view.id,
        headline=headline(view),
        sections=tuple(section for section in sections if section.fields),
        footer=(*notice, *grants, *next_steps(view), identity),
        buttons=tuple(_button(view, verb, state.buttons[verb]) for verb in Verb if verb in state.buttons),
    )


def _action(view: RequestView) -> tuple[Section, ...]:
    erased = view.action is None
    action: Json = {"tool": view.tool, "target": view.target, "args": view.args} if view.action is None else view.action
    what = [(TOOL, action["tool"]), ("Target", action.get("target")), ("Workspace", action.get("workspace"))]
    preconditions = dict(action.get("preconditions") or {})
    found = preconditions.pop(FOUND_ON_DISK) if preconditions.get(FOUND_ON_DISK) else None
    dated = " (from before the edit)" if view.edited_by else ""  # a diff or a plan does not follow a reviewer's edit
    files = (
        Field(f"File {shown_name(name)}{dated}", visible(text) or "⟨empty⟩") for name, text in view.attachments.items()
    )
    return (
        Section(None, tuple(Field(label, shown_value(value)) for label, value in what if value is not None)),
        Section("Arguments, as kept in history" if erased else "Arguments", _named(action.get("args") or {})),
        Section("Only if these still hold", _named(preconditions)),
        Section("The requester found a problem on its disk", _named({"problem": found} if found else {})),
        Section(None, _labelled([("Credentials to release", ", ".join(view.release))])),
        Section("Attached by the requester", tuple(files)),
    )


def _context(view: RequestView) -> tuple[Section, ...]:
    who = [("Requested by", view.requester), ("On behalf of", view.on_behalf_of), ("Workflow", view.workflow)]
    words = [("Summary", view.summary), ("Evidence", view.evidence), ("Impact", view.impact)]
    allowed = view.always.commands if view.always and Verb.ALLOW_ALWAYS in view.offers else ()
    why = "Why" if automatic(view.decided_by) is Automatic.POLICY else "Why it asks"
    return (
        Section(None, _labelled([(why, ". ".join(view.reasons)), *who, ("Learning", "; ".join(view.teaches))])),
        Section(None, _labelled([(ALWAYS_COVERS, "; ".join(map(str, allowed)))])),
        Section("In the requester's words (not checked)", _labelled(words)),
        Section(None, _labelled([("Feedback" if view.status is Status.REPLAN else "Comment", view.comment)])),
    )


def _labelled(texts: Iterable[tuple[str, str | None]]) -> tuple[Field, ...]:
    return tuple(Field(label, visible(text)) for label, text in texts if text)


def _named(values: Json) -> tuple[Field, ...]:
    return tuple(Field(shown_name(name), shown_value(value)) for name, value in values.items())


def _button(view: RequestView, verb: Verb, token: str) -> Button:
    label = grant_wording(view, verb).label if verb.grants else verb.capitalize()
    if verb is Verb.APPROVE:
        return Button(verb, label, token, "primary")
    return Button(verb, label, token, "danger" if verb is Verb.REJECT else "plain")
