"""Lets a reviewer look behind the masks that are guesses, and audits each look.

The gate's own secrets and the values of `secret_args` stay masked. No chat channel is given this part.
"""

from msgspec.structs import replace

from sayso_gate.engine.epochs import Epochs
from sayso_gate.engine.refusals import Refusals
from sayso_gate.engine.requests import Requests
from sayso_gate.engine.rights import Rights
from sayso_gate.engine.workers import offload, size_of
from sayso_gate.model.errors import Conflict, Forbidden, Refusal, no_such_request
from sayso_gate.model.request import Contents, Request
from sayso_gate.model.view import RequestView
from sayso_gate.rules.config import Caller, Config
from sayso_gate.rules.masking.contents import Shown, mask_contents
from sayso_gate.rules.masking.masker import Masker
from sayso_gate.rules.transitions.context import event
from sayso_gate.rules.views import reviewer_view
from sayso_storage.audit import events as audit
from sayso_storage.db.database import Database


class Reveals:
    def __init__(
        self, database: Database, rights: Rights, epochs: Epochs, requests: Requests, refusals: Refusals
    ) -> None:
        self._database = database
        self._rights = rights
        self._epochs = epochs
        self._requests = requests
        self._refusals = refusals

    async def reveal(self, reviewer: Caller, request_id: str, channel: str) -> tuple[Request, RequestView]:
        """The request, and its view without guessed masks. Returns only once the look is in the audit trail."""
        request = await self._requests.load(request_id)
        facts = {"reviewer": reviewer.name, "channel": channel}
        shown, masker = None, None
        while True:  # rights are checked again after a worker's wait, and a reload's new secrets are masked too
            await self._epochs.confirm()
            context = self._rights.context()
            try:
                contents = _contents_for(context.config, reviewer, request)
            except Refusal as refusal:
                await self._refusals.record(request.id, refusal, verb="reveal", **facts)
                raise
            if shown and masker is context.masker:
                break
            masker = context.masker
            shown = await offload(size_of(contents), _without_guesses, contents, masker)
            uses = await self._rights.limit_uses(request, shown)
        await audit.append(self._database, event(context, request, "revealed", **facts), context.now)
        return request, replace(reviewer_view(request, context.config, shown), limits=uses)


def _contents_for(config: Config, reviewer: Caller, request: Request) -> Contents:
    if reviewer.key_hash:
        config.require(reviewer)
    first_stage = config.route(request.route).first_stage_of(reviewer.name)
    if first_stage is None:
        raise no_such_request()
    if first_stage > request.stage:
        raise Forbidden("stage_not_open", "You can look behind this request's masks only once it has escalated to you.")
    if request.question:
        raise Conflict("is_question", "This is a question, and the masks of a question cannot be lifted.")
    if request.contents is None:
        raise Conflict("erased", "This request's action has been erased, so there is nothing behind its masks.")
    return request.contents


def _without_guesses(contents: Contents, masker: Masker) -> Shown:
    return mask_contents(contents, masker, reveal=True)
