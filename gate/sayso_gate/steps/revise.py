"""A requester's new version of its own request."""

from dataclasses import dataclass, field

from msgspec.structs import asdict, replace

from sayso_gate.errors import Conflict, Invalid
from sayso_gate.lifecycle import Move, readable_contents, require
from sayso_gate.steps.context import Context, record
from sayso_gate.steps.revision import next_revision
from sayso_storage.records import Change, Json, Request, Texts


@dataclass(frozen=True, kw_only=True)
class Revision:
    """Texts and attachments that are not given stay as they were."""

    replaces: int
    action: Json
    texts: Texts = field(default_factory=Texts)
    attachments: dict[str, str] | None = None


def revised(context: Context, request: Request, revision: Revision) -> Change:
    action, texts, attachments = revision.action, revision.texts, revision.attachments
    require(request, Move.REVISE)
    if revision.replaces != request.revision:
        raise Conflict("wrong_revision", f"The request is at revision {request.revision}.")
    before = readable_contents(request)
    if action["tool"] != before.action["tool"]:
        raise Invalid("tool_changed", "A revision cannot change the tool. Withdraw this request and send a new one.")
    contents = replace(
        before,
        action=action,
        previous_action=before.action,
        previous_attachments=before.attachments,
        texts=replace(before.texts, **{name: text for name, text in asdict(texts).items() if text is not None}),
        attachments=before.attachments if attachments is None else attachments,
        unedited={
            name: value
            for name, value in before.unedited.items()
            if action["args"].get(name) == before.action["args"].get(name)
        },
    )
    after = next_revision(context, request, Move.REVISE, contents, edited_by=None, comment=None)
    return record(context, request, after, Move.REVISE, route=after.route, brief=after.brief)
