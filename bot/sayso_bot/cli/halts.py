"""`sayso halt` and `sayso resume`: a reviewer's through the API, or the operator's on the database."""

import json
import os
from collections.abc import Awaitable, Callable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import click
import msgspec

from sayso.blocking import BlockingTransport
from sayso.errors import Refused
from sayso.home import home
from sayso.link import SHORT_PATIENCE, Link
from sayso_bot.channels.cards.halts import HALT_EFFECT, RESUME_EFFECT, resumed
from sayso_bot.channels.cards.text import visible_line
from sayso_bot.cli.failures import NO_REVIEWER_KEY, explained
from sayso_bot.cli.operator import config_option, with_services
from sayso_bot.cli.review import typed_key
from sayso_bot.cli.terminal import Failure, json_option
from sayso_gate.model.errors import Refusal
from sayso_gate.model.halt import Standing

if TYPE_CHECKING:
    from sayso_gate.services import Services

_OR_AS_OPERATOR = "The operator can use --operator instead."

_requester = click.argument("requester", required=False)
_operator = click.option(
    "--operator", is_flag=True, help="As the operator, even if SAYSO_KEY is set. So does --config."
)


@click.command()
@_requester
@click.option("--reason", "-m", help="Why, for other reviewers and the audit trail. The requester is not told.")
@_operator
@config_option
@json_option
def halt(requester: str | None, reason: str | None, operator: bool, config_path: Path | None, as_json: bool) -> None:
    """Stop a requester at once, or all of them.

    You act as the reviewer whose key is in SAYSO_KEY. With no key, and the gate's configuration in SAYSO_HOME, you act
    as the operator, who needs no running gate.
    """
    if operator or _is_operator(config_path):
        standing = _on_database(
            config_path, lambda services: services.halts.halt(requester, reason, reviewer=None, channel="cli")
        )
    else:
        standing = _through_api("/v1/halt", requester=requester, reason=reason)
    _show(standing, HALT_EFFECT, as_json)


@click.command()
@_requester
@_operator
@config_option
@json_option
def resume(requester: str | None, operator: bool, config_path: Path | None, as_json: bool) -> None:
    """Lift the halt on a requester, or every halt that you may.

    A reviewer may lift their own halts, and the operator any. What a halt has ended must be asked again.
    """
    if operator or _is_operator(config_path):
        standing = _on_database(
            config_path, lambda services: services.halts.resume(requester, reviewer=None, channel="cli")
        )
    else:
        standing = _through_api("/v1/resume", requester=requester)
    _show(standing, f"{resumed(standing.lifted)}. {RESUME_EFFECT if standing.lifted else ''}".rstrip(), as_json)


def _is_operator(config_path: Path | None) -> bool:
    """Without a key, someone at the gate's own files is its operator."""
    from sayso_bot.server.state import CONFIG_FILE  # loads the server, which `sayso --help` must not

    return bool(config_path) or (not os.environ.get("SAYSO_KEY") and (home() / CONFIG_FILE).exists())


def _on_database(config_path: Path | None, work: Callable[["Services"], Awaitable[Standing]]) -> Standing:
    try:
        return with_services(config_path, work)
    except Refusal as refusal:
        raise Failure(str(refusal)) from None


def _through_api(path: str, **fields: str | None) -> Standing:
    if not (key := typed_key("Reviewer key")):
        raise Failure(f"{NO_REVIEWER_KEY} {_OR_AS_OPERATOR}")
    try:
        with closing(BlockingTransport()) as transport:
            answer = transport.run(Link(None, key, SHORT_PATIENCE).exchange("POST", path, json.dumps(fields).encode()))
    except Refused as refusal:
        if refusal.reason == "wrong_role":
            raise Failure(f"{explained(refusal)} {_OR_AS_OPERATOR}") from None
        raise
    return msgspec.convert(answer, Standing)


def _show(standing: Standing, effect: str, as_json: bool) -> None:
    lines = [*(visible_line(f"Halted: {halt}") for halt in standing.halts), effect]
    click.echo(json.dumps(msgspec.to_builtins(standing), indent=2) if as_json else "\n".join(lines))
