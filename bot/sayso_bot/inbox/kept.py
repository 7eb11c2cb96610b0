"""Shows the revisions that the trail keeps in full."""

import msgspec
from msgspec.structs import asdict, replace

from sayso_gate.engine.workers import offload, size_of
from sayso_gate.model.action import Action
from sayso_gate.model.errors import NotFound
from sayso_gate.model.request import Contents, Full, Request
from sayso_gate.model.view import RequestView
from sayso_gate.rules.masking.contents import mask_contents
from sayso_gate.rules.masking.history import full_of
from sayso_gate.rules.masking.masker import Masker
from sayso_gate.services import Services
from sayso_storage.audit.kept import kept_revision


async def with_kept_action(services: Services, request: Request, view: RequestView) -> RequestView:
    """A finished request's view, with its whole action if that was kept."""
    full = None if request.contents or request.is_erased else await _read(services, request, request.revision)
    return replace(view, action=full.action, attachments=full.attachments, **asdict(full.texts)) if full else view


async def kept_as_text(services: Services, request: Request, revision: int) -> bytes:
    if (full := await _read(services, request, revision)) is None:
        raise NotFound("not_found", "This revision was not kept in full, or has been erased.")
    return msgspec.json.format(msgspec.json.encode(full))


async def _read(services: Services, request: Request, revision: int) -> Full | None:
    full = await kept_revision(services.database, request.id, revision)
    return full and await offload(size_of(full), _masked_anew, full, services.rights.masker)


def _masked_anew(full: Full, masker: Masker) -> Full:
    """Without the secrets that the configuration has gained since."""
    contents = Contents(action=msgspec.convert(full.action, Action), texts=full.texts, attachments=full.attachments)
    return replace(full_of(mask_contents(contents, masker, reveal=True)), masks_action=full.masks_action)
