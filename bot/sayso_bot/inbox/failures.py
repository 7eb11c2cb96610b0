"""Turns every failure into a page, which keeps what was typed and remembers the request that was wanted."""

import logging
import re
import traceback
from http import HTTPStatus

from aiohttp import web
from aiohttp.typedefs import Handler

from sayso_bot.inbox.addresses import SERVICES, remember, root_of
from sayso_bot.inbox.drafts import Draft
from sayso_bot.inbox.page import FORM
from sayso_bot.inbox.rendering import render
from sayso_gate.model.errors import Refusal
from sayso_storage.db.errors import CannotWrite, DatabaseUnavailable

log = logging.getLogger(__name__)

_REQUEST = re.compile(r"/(?:requests|batches)/\w+")


@web.middleware
async def as_pages(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except Refusal as refusal:
        return _error_page(request, refusal.status, str(refusal))
    except CannotWrite as cause:
        return _error_page(request, 503, f"Sayso can store nothing, because {cause}. An answer may not have counted.")
    except DatabaseUnavailable:
        return _error_page(
            request, 503, "Sayso cannot reach its database, so an answer may not have counted. Try again soon."
        )
    except web.HTTPError as error:
        return _error_page(request, error.status, f"{HTTPStatus(error.status).description}.")
    except web.HTTPException:  # a redirect
        raise
    except Exception as error:
        # Only its type and place are logged: its text could quote an argument.
        log.error("a page failed with %s\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
        return _error_page(request, 500, "The gate failed. Its log says where.")


def _error_page(http: web.Request, status: int, detail: str) -> web.Response:
    is_signed_out, form = status == HTTPStatus.UNAUTHORIZED, http.get(FORM, {})
    wanted = _REQUEST.match(http.path.removeprefix(root_of(http)))
    response = render(
        "signed_out.html" if is_signed_out else "error.html",
        status=status,
        title=HTTPStatus(status).phrase.capitalize(),
        detail=detail,
        config=http.app[SERVICES].rights.config,
        draft=Draft.of(form),
        # The form is still good after a failure of the gate's own, so it can lead back to the request.
        way_back=wanted[0] if wanted and form and status >= HTTPStatus.INTERNAL_SERVER_ERROR else None,
        csrf=form.get("csrf", ""),
    )
    if is_signed_out and wanted and not http.path.endswith("/live"):
        remember(http, response, wanted[0])
    return response
