"""`sayso audit pack`, and `sayso audit verify --pack`, which needs nothing of the server."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from sayso.home import home
from sayso.receipts import public_keys
from sayso_bot.cli.operator import with_services
from sayso_bot.cli.progress import progress_shown
from sayso_bot.cli.receipt import json_object
from sayso_bot.cli.terminal import Failure
from sayso_gate.features.audit.pack.layout import Manifest, PackError, Period
from sayso_gate.features.audit.pack.reader import verify_pack
from sayso_gate.model.plural import plural

if TYPE_CHECKING:
    from sayso_gate.services import Services


def write(config_path: Path | None, out: Path, since: datetime | None, until: datetime | None) -> None:
    from sayso_bot.server.state import write_private
    from sayso_gate.features.audit.head import HEAD_FILE, HeadError, HeadFile
    from sayso_gate.features.audit.pack.packing import make_pack

    head_path, replaces = home() / HEAD_FILE, out.exists()

    async def make(services: "Services") -> Manifest:
        parts = services.database, services.keys, services.rights.config
        head = HeadFile(head_path, services.keys, write_private)
        with progress_shown() as progress:
            return await make_pack(
                *parts, head, services.clock, period=Period(since, until), path=out, progress=progress
            )

    try:
        manifest = with_services(config_path, make)
    except (PackError, HeadError) as error:
        raise Failure(str(error)) from None
    if not head_path.exists():
        click.echo(f"There is no signed head at {head_path}, so events cut from the trail's end would not be noticed.")
    _tell(f"{'Replaced' if replaces else 'Wrote'} {out}", manifest)


def check(pack: Path, jwks: Path) -> None:
    keys = public_keys(json_object(jwks.read_bytes(), str(jwks)))
    try:
        with pack.open("rb") as file, progress_shown() as progress:
            manifest, zipped_anew = verify_pack(file, keys, progress)
    except PackError as error:
        raise Failure(f"{pack} does not verify. {error}") from None
    if zipped_anew:
        click.echo("Another program has zipped the files anew. They are unchanged.")
    _tell("The pack is intact", manifest)


def _tell(result: str, pack: Manifest) -> None:
    click.echo(f"{result}: {plural(pack.requests, 'request')} and {plural(pack.events, 'event')}, {pack.span}.")
    if pack.erased:
        click.echo(f"Events erased wholly or in part, such as by one name: {pack.erased}. See the report.")
    if pack.unsealed:
        click.echo(f"It lacks {pack.unsealed} events of the period, which were not sealed yet.")
    if pack.gaps:
        click.echo("The gate has lost history since the period began, or may have. See the report.")
