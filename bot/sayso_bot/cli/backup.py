"""`sayso backup`, `sayso restore` and `sayso audit acknowledge`.

The server is imported inside the commands, so that `sayso --help` does not load it.
"""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from sayso.home import home
from sayso_bot.cli.operator import clean_failures, config_option, load_operator_config, with_services
from sayso_bot.cli.progress import progress_shown
from sayso_bot.cli.terminal import Failure
from sayso_gate.model.wall_clock import WallClock

if TYPE_CHECKING:
    from sayso_gate.rules.config import Config
    from sayso_storage.backup.carry_over import Lineage
    from sayso_storage.backup.file import Manifest


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@config_option
def backup(file: Path, config_path: Path | None) -> None:
    """Copy the database to a file. The gate may be running."""
    import uvloop

    from sayso_bot.server.process import database_url
    from sayso_bot.server.state import SECRET_KEY_FILE
    from sayso_storage.backup.copy import dump

    config = load_operator_config(config_path)

    async def run() -> "Manifest":
        async with database_url(config, home(), beside_gate=True) as url:
            return await dump(url, file)

    wrote = "Replaced" if file.is_file() else "Wrote"
    with clean_failures(), progress_shown("Copying the database"):
        manifest = uvloop.run(run())
    keys = "secret_keys" if config.secret_keys else home() / SECRET_KEY_FILE
    click.echo(f"{wrote} {file}: the database as of {WallClock(names_zone=True).dated(manifest.taken_at)}.")
    click.echo(f"It holds no keys, and cannot be restored without {keys}. Keep a copy of that in another place.")
    click.echo(f"Also keep the configuration, the secrets that it names, and the other files directly in {home()}.")


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@config_option
@click.option("--replace", is_flag=True, help="Overwrite a database that already holds requests or audit events.")
@click.option("--latest", is_flag=True, help="Confirm that nothing was refused or switched off since this backup.")
def restore(file: Path, config_path: Path | None, replace: bool, latest: bool) -> None:
    """Load a backup, with every gate stopped. Open requests, sign-ins and grants end.

    On your own Postgres, any other connection of the same role counts as a gate, so connect directly and stop
    PgBouncer too. With --replace, later erasures are repeated. To undo an erasure, restore into an empty database.
    """
    import uvloop

    from sayso_bot.server.process import database_url, recovery_of, services_on
    from sayso_gate.engine.clock import Clock
    from sayso_gate.features.audit.head import HeadError
    from sayso_gate.features.learning.hold import HELD_BECAUSE
    from sayso_storage.backup.copy import load
    from sayso_storage.backup.file import checked_manifest

    config = load_operator_config(config_path)

    async def run(manifest: "Manifest", lineage: "Lineage") -> tuple[int, bool, bool, bool]:
        async with database_url(config, home()) as url:
            carried = await load(url, file, manifest, replace=replace, lineage=lineage, latest=latest)
            async with services_on(url, config, home(), Clock()) as services:
                recovery = recovery_of(services, home())
                ended = await recovery.check()
                await recovery.accept_loss()
                return ended, carried, await services.hold.in_force(), await services.limits.is_held()

    with clean_failures(), progress_shown("Checking the backup") as progress:
        manifest = checked_manifest(file)
        lineage = _lineage(config, manifest)
        progress("Loading the backup")
        try:
            ended, carried, held, limits_held = uvloop.run(run(manifest, lineage))
        except HeadError as error:
            raise Failure(f"The backup is restored, but the audit trail cannot be checked. {error}") from None
    click.echo(f"Restored the database as of {WallClock(names_zone=True).dated(manifest.taken_at)}.")
    click.echo(f"Open requests ended: {ended}. Sign-ins and grants have ended too.")
    if carried:
        click.echo("The later erasures, refusals and choices of the replaced database still hold.")
    elif not latest:
        click.echo("No later state of this database was here. If anything was erased after that time, erase it again.")
    if held:
        click.echo(HELD_BECAUSE)
        click.echo("If this backup is the latest, or once you have made those again, run `sayso learned confirm`.")
    if limits_held:
        click.echo(
            "Later charges and calls may be missing. Until `sayso limits --acknowledge`, "
            "limits count as reached and the gate makes no call unasked."
        )


def _lineage(config: "Config", manifest: "Manifest") -> "Lineage":
    """Fails unless a key fits the backup."""
    from sayso_bot.server.state import SECRET_KEY_FILE, master_keys
    from sayso_gate.engine.keyring import open_lookup_key
    from sayso_gate.features.audit.head import HEAD_FILE, HeadError, read_head
    from sayso_storage.backup.carry_over import Lineage

    has_keys = config.secret_keys or (home() / SECRET_KEY_FILE).exists()  # `master_keys` would make a new one
    unwrap = partial(open_lookup_key, masters=master_keys(config, home()) if has_keys else [])
    lookup_key = unwrap(manifest.sealed_lookup_key)
    if lookup_key is None:
        raise Failure(
            "No key fits this backup, so nothing was restored. Add the key that the gate had then to secret_keys, "
            f"or put its {SECRET_KEY_FILE} back in {home()}."
        )
    try:
        head = read_head(home() / HEAD_FILE)
    except HeadError:  # reported once the backup is in place
        head = None
    return Lineage(lookup_key, unwrap, head)


@click.command()
@config_option
@click.option("--note", required=True, help="Why history was lost. It is kept in the audit trail.")
def acknowledge(config_path: Path | None, note: str) -> None:
    """Accept that the database was rewound. Then `verify` can pass again.

    The totals of limits count as they stand again. Replicas with separate folders each notice a rewind, and each ends
    what is open at that moment. So start them together, and run this in each folder.
    """
    from sayso_bot.server.process import recovery_of
    from sayso_gate.features.audit.head import HeadError

    try:
        found = with_services(config_path, lambda services: recovery_of(services, home()).acknowledge(note))
    except HeadError as error:
        raise Failure(str(error)) from None
    click.echo("The gap is acknowledged, and stays on record." if found else "There is no gap to acknowledge.")
