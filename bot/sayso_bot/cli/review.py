"""`sayso pending`, `show`, `approve`, `reject`, `revoke`, `edit`, `replan` and `resolve`: reviewing from a shell."""

import json
import os
import sys
from collections.abc import Iterator
from http import HTTPStatus
from itertools import compress

import click

from sayso import Gate, Request
from sayso.errors import Refused
from sayso_bot.channels.cards.action import named
from sayso_bot.channels.cards.wording import acknowledgement, grant_wording, headline
from sayso_bot.cli.display import batch_in_full, batch_of, in_full, listing, view_of
from sayso_bot.cli.failures import NO_REVIEWER_KEY
from sayso_bot.cli.review_batch import decide_batch, find_batch
from sayso_bot.cli.table import table
from sayso_bot.cli.terminal import Failure, json_option
from sayso_gate.model.errors import Refusal
from sayso_gate.model.gist import gist
from sayso_gate.model.json import Json
from sayso_gate.model.request import Status, Verb
from sayso_gate.model.view import RequestView
from sayso_gate.rules.edits import read_typed

_GRANT_OPTIONS = {Verb.ALLOW_RUN: "--for-run", Verb.ALLOW_ALWAYS: "--always", Verb.TRUST_PROJECT: "--trust-project"}
_UNKNOWN_OUTCOMES = "Outcome unknown. Check with the service, then record what happened with `sayso resolve`:"

_request_id = click.argument("request_id", metavar="ID")
_comment = click.option("--comment", "-m", help="A word for the requester and the audit trail.")
_except = click.option(
    "--except", "left_out", metavar="ID...", multiple=True, help="Leave these items of a batch waiting."
)
_further_ids = click.argument("further_ids", metavar="", nargs=-1)  # an option cannot take several values itself


@click.command()
@json_option
def pending(as_json: bool) -> None:
    """List the requests that wait for an answer, and the calls of unknown outcome.

    Without SAYSO_KEY it uses the local requester's key, and so lists only the requests made with that.
    """
    gate = _gate_to_read()
    requests, calls = list(_listed(gate, "pending")), list(_listed(gate, "claimed", outcome="unknown"))
    if as_json:
        click.echo(json.dumps([request.data for request in requests + calls], indent=2))
        return
    parts = [listing([view_of(request) for request in requests])] if requests else []
    if calls:
        rows = ((view.id, view.requester, gist(view)) for view in map(view_of, calls))
        parts.append(f"{_UNKNOWN_OUTCOMES}\n{table(('ID', 'REQUESTER', 'ACTION'), rows)}")
    click.echo("\n\n".join(parts) or "Nothing is pending.")


@click.command()
@_request_id
@click.option(
    "--reveal", is_flag=True, help="Show what only looks like a secret. It needs a reviewer's key, and is audited."
)
@json_option
def show(request_id: str, reveal: bool, as_json: bool) -> None:
    """Show a request, a batch or a question in full."""
    gate = gate_to_decide() if reveal else _gate_to_read()
    if batch := find_batch(gate, request_id):
        if reveal:
            raise click.UsageError("--reveal takes the id of one item, and not that of a batch.")
        click.echo(json.dumps(batch, indent=2) if as_json else batch_in_full(batch_of(batch)))
        return
    request = fetch(gate, request_id, reveal=reveal)
    click.echo(json.dumps(request.data, indent=2) if as_json else _with_offers(view_of(request)))


@click.command()
@_request_id
@_further_ids
@_except
@click.option("--digest", help="Approve only if the request still has this digest, as `sayso show` printed it.")
@_comment
@click.option("--for-run", is_flag=True, help="Also let actions of this kind pass in this workflow, for an hour.")
@click.option(
    "--always", is_flag=True, help="Also let this command, tool or exact action pass from now on, as offered."
)
@click.option(
    "--trust-project", is_flag=True, help="Also let everyday reads and edits pass in this project, if offered."
)
@click.option("--yes", "-y", is_flag=True, help="Do not ask to confirm.")
def approve(
    request_id: str,
    further_ids: tuple[str, ...],
    left_out: tuple[str, ...],
    digest: str | None,
    comment: str | None,
    for_run: bool,
    always: bool,
    trust_project: bool,
    yes: bool,
) -> None:
    """Show a request or a batch, and approve exactly what was shown.

    It takes a reviewer's key from SAYSO_KEY, or else asks for it on a terminal. If the request does not offer the grant
    that --for-run, --always or --trust-project names, nothing is decided.
    """
    grants = list(compress(_GRANT_OPTIONS, (for_run, always, trust_project)))
    if len(grants) > 1:
        raise click.UsageError("Choose one of --for-run, --always and --trust-project.")
    verb = grants[0] if grants else Verb.APPROVE
    gate = gate_to_decide()
    if batch := _batch_meant(gate, request_id, left_out, further_ids):
        if grants:
            raise click.UsageError(f"{_GRANT_OPTIONS[verb]} takes the id of one item, and not that of a batch.")
        decide_batch(gate, batch, verb, left_out + further_ids, comment, digest=digest, yes=yes)
        return
    view = _fetch_pending(gate, request_id)
    click.echo(_with_offers(view) + "\n")
    if digest is not None and digest.strip() != view.digest:
        raise Failure("The request does not have that digest, so it is not what you reviewed. Nothing was decided.")
    if not yes and sys.stdin.isatty():
        click.confirm(f"{grant_wording(view, verb).label}?" if verb.grants else "Approve?", abort=True, err=True)
    _vote(gate, view, verb, comment)


@click.command()
@_request_id
@_further_ids
@_except
@_comment
def reject(request_id: str, further_ids: tuple[str, ...], left_out: tuple[str, ...], comment: str | None) -> None:
    """Reject a request or a batch."""
    gate = gate_to_decide()
    if batch := _batch_meant(gate, request_id, left_out, further_ids):
        decide_batch(gate, batch, Verb.REJECT, left_out + further_ids, comment)
    else:
        _vote(gate, view_of(fetch(gate, request_id)), Verb.REJECT, comment)


@click.command()
@_request_id
@_comment
def revoke(request_id: str, comment: str | None) -> None:
    """Take back an approval that has not been claimed."""
    gate = gate_to_decide()
    _vote(gate, view_of(fetch(gate, request_id)), Verb.REVOKE, comment)


@click.command()
@_request_id
@click.argument("changes", metavar="NAME=VALUE...", nargs=-1, required=True)
@_comment
@click.option("--yes", "-y", is_flag=True, expose_value=False, help="Accepted as for `approve`; an edit never asks.")
def edit(request_id: str, changes: tuple[str, ...], comment: str | None) -> None:
    """Change a request's arguments, within policy. The changed request still needs approval.

    Each VALUE is read in the type of the argument that it replaces, as in: sayso edit ID amount=25 'note=Half only'
    """
    typed = dict(map(_split_change, changes))
    if len(typed) < len(changes):
        raise click.UsageError("An argument is named twice.")
    gate = gate_to_decide()
    view = _fetch_pending(gate, request_id)
    try:
        args = read_typed(typed, view.action["args"] if view.action else {}, trimmed=True)
    except Refusal as refusal:
        raise Failure(str(refusal)) from None
    edited = view_of(gate.decide(view.id, Verb.EDIT, digest=view.digest, comment=comment, args=args))
    shown = edited.action["args"] if edited.action else edited.args  # as the gate has it, masks and all
    for field in named({name: shown[name] for name in args if name in shown}, edited.strict_args):
        click.echo(f"{field.label}: {field.value}")
    click.echo(acknowledgement(edited, Verb.EDIT))


@click.command()
@_request_id
@click.argument("feedback", nargs=-1, required=True)
def replan(request_id: str, feedback: tuple[str, ...]) -> None:
    """Send a request back, with feedback for the requester."""
    gate = gate_to_decide()
    _vote(gate, _fetch_pending(gate, request_id), Verb.REPLAN, " ".join(feedback))


@click.command()
@_request_id
@click.option("--took-effect", is_flag=True, help="The service did what was asked.")
@click.option("--no-effect", is_flag=True, help="It did not.")
@click.option("--comment", "-m", required=True, help="How you know, for the audit trail.")
def resolve(request_id: str, took_effect: bool, no_effect: bool, comment: str) -> None:
    """Record what came of a call whose outcome is unknown."""
    if took_effect == no_effect:
        raise click.UsageError("Choose one of --took-effect and --no-effect.")
    gate = gate_to_decide()
    _vote(gate, view_of(fetch(gate, request_id)), Verb.TOOK_EFFECT if took_effect else Verb.NO_EFFECT, comment)


def _batch_meant(gate: Gate, typed_id: str, left_out: tuple[str, ...], further_ids: tuple[str, ...]) -> Json | None:
    if further_ids and not left_out:
        raise click.UsageError("Give one ID. Only --except takes several.")
    batch = find_batch(gate, typed_id)
    if left_out and not batch:
        raise click.UsageError("--except needs the id of a batch. `sayso pending` lists the ids.")
    return batch


def _with_offers(view: RequestView) -> str:
    offers = (
        f"{grant_wording(view, verb).explanation} To do so, approve with {_GRANT_OPTIONS[verb]}."
        for verb in view.offers
    )
    reveal = [f"Some masks are guesses. To look behind them: sayso show {view.id} --reveal"] if view.revealable else []
    return "\n".join([in_full(view), *reveal, *offers])


def _split_change(change: str) -> tuple[str, str]:
    name, equals, value = change.partition("=")
    if not equals or not name.strip():
        raise click.UsageError("Write each change as NAME=VALUE, in quotes if it holds spaces.")
    return name.strip(), value


def _vote(gate: Gate, view: RequestView, verb: Verb, comment: str | None) -> None:
    decided = gate.decide(view.id, verb, digest=view.digest, comment=comment)
    click.echo(acknowledgement(view_of(decided), verb))


def _gate_to_read() -> Gate:
    """Without a reviewer's key, the local requester's key still reads the requests made with it."""
    return Gate(key=typed_key("Reviewer key (or Enter, for this account's own requests)"))


def gate_to_decide() -> Gate:
    if key := typed_key("Reviewer key"):
        return Gate(key=key)
    raise Failure(NO_REVIEWER_KEY)


def typed_key(prompt: str) -> str:
    """SAYSO_KEY, or else what is typed on a terminal."""
    key = os.environ.get("SAYSO_KEY", "").strip()
    if not key and sys.stdin.isatty():
        key = click.prompt(prompt, default="", show_default=False, hide_input=True, err=True).strip()
    return key


def fetch(gate: Gate, request_id: str, *, reveal: bool = False) -> Request:
    if not request_id.strip():
        raise click.UsageError("The request's id is empty. `sayso pending` lists the ids.")
    try:
        return (gate.reveal if reveal else gate.get)(request_id.strip())
    except Refused as refusal:
        if refusal.http_status != HTTPStatus.NOT_FOUND:
            raise
        raise Failure(f"{refusal} `sayso pending` lists the ids that this key can see.") from None


def _fetch_pending(gate: Gate, request_id: str) -> RequestView:
    view = view_of(fetch(gate, request_id))
    if view.question:
        raise Failure(f"This is a question, which approves nothing. Use `sayso answer {view.id}`.")
    if view.status is not Status.PENDING:
        raise Failure(f"The request takes no more answers. {headline(view)}")
    return view


def _listed(gate: Gate, status: str, outcome: str | None = None) -> Iterator[Request]:
    page = gate.list(status, outcome=outcome)
    yield from page.items
    while page.next:
        page = gate.list(status, outcome=outcome, after=page.next)
        yield from page.items
