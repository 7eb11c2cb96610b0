"""`sayso receipt verify`."""

import csv
import json
import sys
from collections.abc import Iterator
from http.client import HTTPException
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO
from urllib.request import ProxyHandler, build_opener
from zipfile import is_zipfile

import click
import msgspec

from sayso.address import locate
from sayso.receipts import verify_receipt
from sayso_bot.cli.terminal import Failure
from sayso_gate.model.errors import Malformed
from sayso_gate.model.json import parse_json

FETCH_SECONDS = 10


@click.group()
def receipt() -> None:
    """Check the signed proof that an action was approved."""


@receipt.command()
@click.argument("token", metavar="[RECEIPT]", default="-")
@click.option("--jwks", type=click.File("rb"), help="The gate's public keys. Without it, they are fetched from it.")
@click.option("--action", type=click.File("rb"), help="The action, as JSON, that the receipt must be for.")
@click.option(
    "--trail",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="An audit export, or a pack's events.jsonl or requests.csv, that must record the action as approved.",
)
@click.option("--allow-expired", is_flag=True, help="Accept a receipt that is past its time, as an auditor would.")
def verify(token: str, jwks: BinaryIO | None, action: BinaryIO | None, trail: Path | None, allow_expired: bool) -> None:
    """Check a receipt, and print its claims as JSON.

    Without RECEIPT, it is read from stdin. Exits 0 only if it is genuine.
    """
    if token == "-":
        token = sys.stdin.buffer.read().decode("utf-8-sig", "replace")
    keys = json_object(jwks.read(), jwks.name) if jwks else _fetch_keys()
    expected = json_object(action.read(), action.name) if action else None
    rows = _exported_rows(trail) if trail else None
    claims = verify_receipt(token, keys, action=expected, trail=rows, allow_expired=allow_expired)
    click.echo(json.dumps(claims, indent=2))


def _exported_rows(path: Path) -> Iterator[dict[str, Any]]:
    if is_zipfile(path):
        raise Failure(f"{path} is a zip. If it is an audit pack, unzip it and give its requests.csv as the --trail.")
    csv.field_size_limit(sys.maxsize)  # an action that is kept in full is one cell
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            first = next((line for line in file if line.strip()), "")
            lines = chain([first], file)
            if first.lstrip().startswith("{"):
                yield from (msgspec.json.decode(line, type=dict[str, Any]) for line in lines if line.strip())
            elif "request_id" in first:
                yield from csv.DictReader(lines)
            elif first:
                raise Failure(f"{path} is not what `sayso audit export` writes: it has no column request_id.")
    except (OSError, UnicodeError, csv.Error, msgspec.DecodeError) as error:
        raise Failure(f"{path} cannot be read as what `sayso audit export` writes: {error}") from None


def _fetch_keys() -> dict[str, Any]:
    url = f"{locate(None, key='none is sent').url}/.well-known/jwks.json"
    try:
        with build_opener(ProxyHandler({})).open(url, timeout=FETCH_SECONDS) as response:
            return json_object(response.read(), url)
    except (OSError, HTTPException) as error:
        raise Failure(f"Cannot fetch {url}: {error}. Start the gate, or check offline with --jwks FILE.") from None


def json_object(data: bytes, source: str) -> dict[str, Any]:
    try:
        value = parse_json(data)
    except Malformed as error:
        raise Failure(str(error).replace("The body", source)) from None
    if not isinstance(value, dict):
        raise Failure(f"{source} must hold a JSON object.")
    return value
