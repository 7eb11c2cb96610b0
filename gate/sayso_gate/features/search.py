"""Searches the requests that reached a reviewer's stage. It reads only what history keeps, so it finds no secret."""

import re
from collections.abc import Collection, Iterator
from enum import IntEnum
from typing import NamedTuple

from sayso_gate.engine.requests import Requests
from sayso_gate.engine.rights import Rights
from sayso_gate.features.ranking import SKIP, Place
from sayso_gate.model.errors import Invalid
from sayso_gate.model.request import REQUEST_ID, Request, Status
from sayso_storage.db.database import Database
from sayso_storage.requests import history as request_history
from sayso_storage.requests import search as request_search
from sayso_storage.requests.history import Course

LONGEST_TEXT = 200
STRETCH_ROWS = 500
STRETCHES = 40  # of one window; a search that has shown its matches there offers to go on

_CURSOR = re.compile(REQUEST_ID.pattern + SKIP)
_ALSO_MEANT = {
    Status.APPROVED: (Status.CLAIMED, Status.SUCCEEDED, Status.FAILED),
    Status.CLAIMED: (Status.SUCCEEDED, Status.FAILED),
}


class Match(IntEnum):
    """Best first."""

    VALUE = 0  # the text is all of one value
    WORDS = 1  # each word stands by itself somewhere
    PARTS = 2


class Found(NamedTuple):
    items: list[tuple[Request, Course]]
    next: str | None  # pass it as `after`; even an empty page of a search may have one


def meant_by(status: Status) -> tuple[Status, ...]:
    """To a person, a request that has run is still an approved one."""
    return (status, *_ALSO_MEANT.get(status, ()))


def words_of(text: str) -> list[str]:
    if len(text) > LONGEST_TEXT:
        raise Invalid("search_too_long", f"A search is at most {LONGEST_TEXT} characters.")
    return text.casefold().split()


class History:
    def __init__(self, database: Database, rights: Rights, requests: Requests) -> None:
        self._database = database
        self._rights = rights
        self._requests = requests

    async def search(
        self, reviewer: str, text: str, statuses: Collection[Status], *, limit: int = 25, after: str | None = None
    ) -> Found:
        """The requests that hold every word of `text`, in any letter case: the best matches first, then the newest."""
        words, visible, place = words_of(text), self._rights.config.first_stages(reviewer), Place.of(after)
        if after and not _CURSOR.fullmatch(after):
            raise Invalid("bad_after", "This is not a place in the history. Start the search again.")
        if words:
            requests, after = await self._best(words, statuses, visible, limit, place)
        else:
            ids, more = await request_search.newest(
                self._database, statuses=statuses, limit=limit, after=place.start, from_stage=visible
            )
            requests, after = await self._requests.outlines(ids), ids[-1] if more else None
        courses = await request_history.courses(self._database, [request.id for request in requests])
        return Found([(request, courses[request.id]) for request in requests], after)

    async def _best(
        self, words: list[str], statuses: Collection[Status], visible: dict[str, int], limit: int, place: Place
    ) -> tuple[list[Request], str | None]:
        start = place.start or await request_history.past_the_newest(self._database)  # so that new ones shift no page
        matches: dict[Match, list[Request]] = {match: [] for match in Match}
        needed, older = place.skip + limit + 1, start
        for _ in range(STRETCHES):
            found = await request_history.stretch(self._database, older, STRETCH_ROWS, statuses, visible, words)
            for request in found.requests:
                if (match := _match(request, words)) is not None and len(matches[match]) < needed:
                    matches[match].append(request)
            if found.next is None or len(matches[Match.VALUE]) == needed:
                break
            older = found.next
        ranked = [request for alike in matches.values() for request in alike]
        return Place(start, place.skip).page(ranked, limit, found.next)


def _match(request: Request, words: list[str]) -> Match | None:
    brief, texts = request.brief, request.brief.texts
    people = [request.requester, request.on_behalf_of, *request.decided_by]
    action = [brief.tool, brief.target, brief.args, request.workflow]
    prose = [texts.summary, texts.evidence, texts.impact, request.comment]
    values = [" ".join(value.casefold().split()) for value in _leaves([people, action, prose])]
    # An id counts only whole, or a search for a number would find most requests.
    kept, words = "\n".join(values), [word for word in words if word != request.id]
    if not all(word in kept for word in words):
        return None
    if not words or " ".join(words) in values:
        return Match.VALUE
    return Match.WORDS if all(re.search(rf"(?<!\w){re.escape(word)}(?!\w)", kept) for word in words) else Match.PARTS


def _leaves(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        yield from _leaves([*value, *value.values()])
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(item)
    elif value is not None:
        yield str(value)
