"""Turns the state of a request into its card."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from sayso.checking import FOUND_ON_DISK
from sayso_bot.channels.cards.action import action_sections, named, other_files
from sayso_bot.channels.cards.calls import FINDINGS, destination_fields
from sayso_bot.channels.cards.changes import what_changed
from sayso_bot.channels.cards.limits import running_total
from sayso_bot.channels.cards.model import Button, Card, Field, Kind, Part, Section
from sayso_bot.channels.cards.question import question_card
from sayso_bot.channels.cards.text import readable, visible, visible_line
from sayso_bot.channels.cards.values import shown_name, shown_value
from sayso_bot.channels.cards.wording import (
    ALWAYS_COVERS,
    danger_line,
    grant_wording,
    headline,
    next_steps,
    who_may_answer,
)
from sayso_gate.features.cards.channel import CardState
from sayso_gate.model.gist import gist
from sayso_gate.model.json import Json
from sayso_gate.model.request import Automatic, Status, Verb, automatic
from sayso_gate.model.view import RequestView


def build_card(state: CardState) -> Card:
    view = state.request
    if view.question:
        return question_card(state, view.question)
    notice = (state.notice,) if state.notice else ()
    if state.replaced:
        return Card(
            request_id=view.id,
            headline="🔄 Replaced by a newer version",
            footer=(*notice, "This card decides nothing now."),
            small_print=(f"Request {view.id}",),
        )
    identity = f"Request {view.id}" + (f" · revision {view.revision}" if view.revision > 1 else "")
    grants = (grant_wording(view, verb).explanation for verb in Verb if verb.grants and verb in state.buttons)
    changes = replace(what_changed(view), part=Part.CHANGES)
    totals = Section(None, tuple(running_total(use, state.wall_clock) for use in view.limits), Part.CONTEXT)
    sections = (*_action(view), changes, totals, *_context(view), _details(view))
    kept = () if view.action else ("The action is shown as kept in history.",)
    return Card(
        request_id=view.id,
        preview=visible_line(gist(view)),
        danger=danger_line(view.dangers),
        sections=tuple(section for section in sections if section.fields),
        headline="" if view.status is Status.PENDING and view.quorum <= 1 else headline(view),
        footer=(*notice, *next_steps(view, state.wall_clock)),
        small_print=(*grants, *who_may_answer(view, state.wall_clock), *kept, identity),
        buttons=tuple(_button(view, verb, state.buttons[verb]) for verb in Verb if verb in state.buttons),
    )


def _file_text(text: str) -> str:
    """A file ends in a newline as a rule, so that is not marked even if it has only one line."""
    is_one_line = text.count("\n") == 1 and bool(text.strip())
    return readable(text.removesuffix("\n") if is_one_line else text) or "⟨empty⟩"


def _action(view: RequestView) -> tuple[Section, ...]:
    action: Json = view.action or {"tool": view.tool, "target": view.target, "args": view.args}
    preconditions = dict(action.get("preconditions") or {})
    found = preconditions.pop(FOUND_ON_DISK) if preconditions.get(FOUND_ON_DISK) else None
    dated = " (from before the edit)" if view.edited_by else ""  # a diff or a plan does not follow a reviewer's edit
    files = (
        Field(f"File {shown_name(name)}{dated}", _file_text(text), _kind_of_file(name))
        for name, text in other_files(action, view.attachments).items()
    )
    lead, others = action_sections(action, view.title, view.strict_args)
    return (
        lead,
        Section(None, destination_fields(view.call)),
        others,
        Section(None, _labelled([("Credentials to release", ", ".join(view.release))])),
        Section("Only if these still hold", named(preconditions)),
        Section("The requester found a problem on its disk", named({"problem": found} if found else {})),
        Section("Attached by the requester", tuple(files)),
    )


def _kind_of_file(name: str) -> Kind:
    return Kind.DIFF if name.endswith((".diff", ".patch")) else Kind.TEXT


def _context(view: RequestView) -> tuple[Section, ...]:
    why = "Why" if automatic(view.decided_by) is Automatic.POLICY else "Why it asks"
    allowed = view.always.commands if view.always and Verb.ALLOW_ALWAYS in view.offers else ()
    reasons = ". ".join(view.reasons)
    comment = None if view.comment == reasons else view.comment  # a denial's comment repeats its reasons
    context = [
        ("Agent", view.agent.label if view.agent else None),
        ("Requested by", None if _agent_says_enough(view) else view.requester),
        ("On behalf of", view.on_behalf_of),
        (why, reasons),
        (ALWAYS_COVERS, "; ".join(map(str, allowed))),
        ("Feedback" if view.status is Status.REPLAN else "Comment", comment),
        ("Failure", view.failure),
    ]
    words = [("Summary", view.summary), ("Evidence", view.evidence), ("Impact", view.impact)]
    return (
        Section(None, _labelled(context, readable), Part.CONTEXT),
        Section("In the requester's words (unchecked)", _labelled(words, readable), Part.WORDS),
    )


def _agent_says_enough(view: RequestView) -> bool:
    """An agent names itself, so it stands in for the requester only where there can be no other."""
    return view.agent is not None and view.sole_requester


def _details(view: RequestView) -> Section:
    details = [
        ("Learning", "; ".join(view.teaches)),
        ("Tool", view.tool if view.title else None),  # otherwise the lead says it
        ("Requested by", view.requester if _agent_says_enough(view) else None),
        ("Workflow", view.workflow),
    ]
    workspace, repository = ((view.action or {}).get(name) for name in ("workspace", "repository"))
    places = {"Workspace": workspace, "Repository": None if repository == workspace else repository}
    place = (Field(label, shown_value(path)) for label, path in places.items() if path is not None)
    return Section(None, (*_labelled(details), *place), Part.DETAILS)


def _labelled(texts: Iterable[tuple[str, str | None]], show: Callable[[str], str] = visible) -> tuple[Field, ...]:
    return tuple(Field(label, show(text)) for label, text in texts if text)


def _button(view: RequestView, verb: Verb, token: str) -> Button:
    label = grant_wording(view, verb).label if verb.grants else FINDINGS.get(verb, verb.capitalize())
    if verb is Verb.APPROVE:
        return Button(verb, label, token, "primary")
    return Button(verb, label, token, "danger" if verb in (Verb.REJECT, Verb.REVOKE) else "plain")
