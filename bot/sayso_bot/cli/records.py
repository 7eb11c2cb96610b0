"""Whose records a command is about: the reviewer's own through the API, or the operator's choice on the database."""

import json
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

import click
import msgspec

from sayso.blocking import BlockingTransport
from sayso.link import Link
from sayso_bot.cli.failures import NO_REVIEWER_KEY
from sayso_bot.cli.operator import config_option, with_services
from sayso_bot.cli.progress import progress_shown
from sayso_bot.cli.review import typed_key
from sayso_bot.cli.terminal import Failure, json_option
from sayso_gate.model.errors import Refusal
from sayso_gate.model.json import Json
from sayso_gate.model.learning import EVERYONE

if TYPE_CHECKING:
    from sayso_gate.services import Services

_RECONNECT_SECONDS = 60


@dataclass
class Records:
    reviewer: str | None  # none for the key's owner
    config_path: Path | None
    as_json: bool

    def call(self, operation: str, **fields: object) -> Json:
        [answer] = self.pages(operation, None, **fields)
        return answer

    def pages(self, operation: str, most: int | None = None, **fields: object) -> list[Json]:
        """Every answer to an operation of /v1/learning, following `next` until there are `most` items."""
        reviewer, paging = self.reviewer, _Paging(fields, most)
        if reviewer is None:
            link = self._link  # It may prompt for a key, which a line of progress would overwrite.
            with progress_shown():
                return self._through_api(link, operation, paging)
        with progress_shown():
            return with_services(self.config_path, lambda services: _on_database(services, reviewer, operation, paging))

    def show(self, answer: object, text: str) -> None:
        click.echo(json.dumps(answer, indent=2) if self.as_json else text)

    def _through_api(self, link: Link, operation: str, paging: "_Paging") -> list[Json]:
        path = f"/v1/learning/{operation}"
        with closing(BlockingTransport()) as transport:
            for fields in paging:
                if operation in ("decisions", "patterns", "unasked"):
                    exchange = link.exchange("GET", f"{path}?{urlencode(fields)}")
                else:
                    exchange = link.exchange("POST", path, json.dumps(fields).encode())
                paging.answers.append(transport.run(exchange))
        return paging.answers

    @cached_property
    def _link(self) -> Link:
        if key := typed_key("Reviewer key"):
            return Link(None, key, _RECONNECT_SECONDS)
        raise Failure(f"{NO_REVIEWER_KEY} The operator can use --everyone or --reviewer instead.")


class _Paging:
    """Yields the fields of each call, going by the answers so far."""

    def __init__(self, fields: Json, most: int | None) -> None:
        self.answers: list[Json] = []
        self._fields = fields
        self._most = most

    def __iter__(self) -> Iterator[Json]:
        yield self._fields
        items = 0
        while after := self.answers[-1].get("next"):
            items += len(self.answers[-1].get("items", ()))
            if self._most is not None and items >= self._most:
                return
            yield self._fields | {"after": after}


async def _on_database(services: "Services", reviewer: str, name: str, paging: _Paging) -> list[Json]:
    from sayso_gate.api.body import as_model
    from sayso_gate.api.learning import OPERATIONS, Owner
    from sayso_storage import learning

    # Someone who has left the configuration may still have a history, or the rest of one that is half erased.
    known = reviewer in (EVERYONE, *services.rights.config.reviewers)
    known = known or await learning.has_records(services.database, reviewer)
    if not (known or (name == "erase" and await services.eraser.finds_trace_of(reviewer))):
        raise Failure(f"No reviewer is called {reviewer}, in the configuration or on record.")
    operation, owner = OPERATIONS[name], Owner(reviewer, by_operator=True)
    try:
        for fields in paging:
            answer = await operation.run(services, owner, as_model(fields, operation.takes))
            paging.answers.append(msgspec.to_builtins(answer))
    except Refusal as refusal:
        raise Failure(str(refusal)) from None
    return paging.answers


def records_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options that choose its `Records`, which it gets as its first argument."""

    @click.option("--everyone", is_flag=True, help="As the operator, for all reviewers.")
    @click.option("--reviewer", metavar="NAME", help="As the operator, for this reviewer.")
    @config_option
    @json_option
    @wraps(command)
    def chosen(everyone: bool, reviewer: str | None, config_path: Path | None, as_json: bool, **rest: Any) -> None:
        if reviewer is not None:
            reviewer = reviewer.strip()
            if everyone or reviewer in ("", EVERYONE) or not reviewer.isprintable():
                raise click.UsageError("Give either --everyone, or --reviewer with one reviewer's name.")
        elif config_path and not everyone:
            raise click.UsageError("--config goes with --everyone or --reviewer.")
        command(Records(EVERYONE if everyone else reviewer, config_path, as_json), **rest)

    return chosen
