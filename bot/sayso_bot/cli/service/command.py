"""`sayso service install` and `uninstall`. The work is imported inside them, to keep `sayso --help` quick."""

from pathlib import Path

import click

from sayso_bot.cli.operator import config_option

_path = click.Path(file_okay=False, path_type=Path)
# For tests: a folder that stands in for `/`, and a throwaway account.
_root_option = click.option("--root", type=_path, default="/", hidden=True, help="In place of /, for tests.")
_account_option = click.option("--account", default="sayso", hidden=True, help="The gate's account, for tests.")


@click.group()
def service() -> None:
    """Run the gate under an account of its own."""


@service.command()
@click.option("--user", metavar="NAME", help="Whose set-up moves. The default is whoever ran sudo.")
@click.option(
    "--home",
    metavar="FOLDER",
    type=_path,
    help="Their SAYSO_HOME, if it is not the usual one. sudo drops the variable.",
)
@config_option
@_root_option
@_account_option
def install(user: str | None, home: Path | None, config_path: Path | None, root: Path, account: str) -> None:
    """Move your gate into a systemd service, or upgrade that. Needs sudo.

    You keep only the gate's address and a requester's key. The keys that you could read are replaced. Answer cards
    from before the move in the inbox. The public keys for older receipts stay in a folder in /var/lib/sayso.

    If the configuration has env: secrets, put --preserve-env=NAME,... straight after sudo.

    An upgrade changes no key. If the new release does not start, the earlier one is put back.
    """
    from sayso_bot.cli.service import installing
    from sayso_bot.cli.service.layout import Layout

    installing.install(Layout(root.absolute()), account, user, home, config_path)


@service.command()
@_root_option
def uninstall(root: Path) -> None:
    """Remove the service, and give the set-up back. Needs sudo."""
    from sayso_bot.cli.service import installing
    from sayso_bot.cli.service.layout import Layout

    installing.uninstall(Layout(root.absolute()))
