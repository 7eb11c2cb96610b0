"""Searches the requests that reached a reviewer's stage. It reads only what history keeps, so it finds no secret."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from sayso_gate.engine.rights import Rights
from sayso_gate.model.errors import Invalid
from sayso_gate.model.request import REQUEST_ID, Request, Status
from sayso_gate.model.view import RequestView
from sayso_storage.db.database import Database
from sayso_storage.requests import history as request_history

LONGEST_TEXT = 200
STRETCH_ROWS = 250
STRETCHES = 20  # of one page; a search that has not filled its page by then offers to go on


class Found(NamedTuple):
    items: list[RequestView]  # newest first
    next: str | None  # pass it as `after` to search older requests; even an empty page may have one


async def search(
    database: Database,
    rights: Rights,
    reviewer: str,
    text: str = "",
    statuses: Collection[Status] = tuple(Status),
    *,
    limit: int = 25,
    after: str | None = None,
) -> Found:
    """The requests that hold every word of `text`, in any letter case."""
    if len(text) > LONGEST_TEXT:
        raise Invalid("search_too_long", f"A search is at most {LONGEST_TEXT} characters.")
    if after and not REQUEST_ID.fullmatch(after):
        raise Invalid("bad_after", "This is not a place in the history. Start the search again.")
    words, visible = text.casefold().split(), rights.config.first_stages(reviewer)
    items: list[RequestView] = []
    for _ in range(STRETCHES):
        requests, after = await request_history.stretch(database, after, STRETCH_ROWS, statuses, visible)
        for request in requests:
            if _holds(request, words):
                if len(items) == limit:
                    return Found(items, items[-1].id)
                items.append(rights.short(request))
        if after is None:
            break
    return Found(items, after)


def _holds(request: Request, words: list[str]) -> bool:
    brief, texts = request.brief, request.brief.texts
    people = [request.requester, request.on_behalf_of, *request.decided_by]
    action = [brief.tool, brief.target, brief.args, request.workflow]
    prose = [texts.summary, texts.evidence, texts.impact, request.comment]
    kept = "\n".join(_leaves([people, action, prose])).casefold()
    # An id counts only whole, or a search for a number would find most requests.
    return all(word in kept or word == request.id for word in words)


def _leaves(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        yield from _leaves([*value, *value.values()])
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(item)
    elif value is not None:
        yield str(value)
