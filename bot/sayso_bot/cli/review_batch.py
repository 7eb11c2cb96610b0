"""What `sayso show`, `approve` and `reject` do with the id of a batch."""

import sys
from collections.abc import Sequence
from http import HTTPStatus

import click

from sayso import Gate
from sayso.errors import Refused
from sayso_bot.channels.cards.batch_wording import joint_headline
from sayso_bot.channels.cards.standing_out import counted
from sayso_bot.cli.display import batch_in_full, batch_of
from sayso_bot.cli.terminal import Failure
from sayso_gate.model.batch import BatchView, batch_id
from sayso_gate.model.json import Json
from sayso_gate.model.request import Status, Verb


def find_batch(gate: Gate, typed_id: str) -> Json | None:
    """None if the id is no batch's. It may then be a request's."""
    if (wanted := typed_id.strip()) != batch_id(wanted):
        return None
    try:
        return gate.get_batch(wanted)
    except Refused as refusal:
        if refusal.http_status != HTTPStatus.NOT_FOUND:
            raise
        return None


def decide_batch(
    gate: Gate,
    found: Json,
    verb: Verb,
    left_out: Sequence[str],
    comment: str | None,
    *,
    digest: str | None = None,
    yes: bool = True,
) -> None:
    batch = batch_of(found)
    leave = _left(batch, left_out)
    if not (chosen := [item for item in batch.items if item.id not in leave]):
        raise Failure(f"No item is left to answer. {joint_headline(batch.items)}")
    if verb.approves:
        click.echo(batch_in_full(batch) + "\n")
    if digest is not None and digest.strip() != batch.digest:
        raise Failure("The batch does not have that digest, so it is not what you reviewed. Nothing was decided.")
    if not yes and sys.stdin.isatty():
        click.confirm(f"Approve {counted(chosen)}?", abort=True, err=True)
    after = batch_of(gate.decide_batch(batch.id, verb, digest=batch.digest, leave=sorted(leave), comment=comment))
    click.echo(joint_headline(after.items))


def _left(batch: BatchView, typed: Sequence[str]) -> set[str]:
    """A mistyped id is refused, or the item that it was meant to spare would be decided."""
    ids = {each.strip().lower(): each.strip() for text in typed for each in text.split(",")}
    if unknown := ids.keys() - {item.id for item in batch.items}:
        raise Failure(
            f"Nothing was decided: this batch has no item with the id {ids[min(unknown)]!r}. "
            f"`sayso show {batch.id}` gives each id beside the item's number."
        )
    return ids.keys() | {item.id for item in batch.items if item.status is not Status.PENDING}
