"""`sayso link`: a one-time sign-in link to the web inbox."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from sayso_bot.cli.operator import config_option, with_services
from sayso_bot.cli.terminal import Failure
from sayso_gate.model.errors import Forbidden

if TYPE_CHECKING:
    from sayso_gate.services import Services


@click.command()
@click.argument("reviewer", required=False)
@config_option
def link(reviewer: str | None, config_path: Path | None) -> None:
    """Print a one-time link that signs a reviewer in to the inbox.

    With only one reviewer, REVIEWER can be left out.
    """

    async def make(services: "Services") -> str:
        if not (config := services.rights.config).allows_links:
            raise Failure(f"Links are switched off, since [sign_on] is required. Sign in at {config.public_url}/inbox")
        names = list(config.reviewers)
        name = names[0] if reviewer is None and len(names) == 1 else reviewer
        if name is None or name not in names:
            cause = "" if name is None else f"There is no reviewer {name!r}. "
            raise Failure(f"{cause}Name one of the reviewers: {', '.join(names) or 'there are none yet'}.")
        try:
            return await services.sign_ins.new_link(name)
        except Forbidden as refusal:
            raise Failure(str(refusal)) from None

    click.echo(with_services(config_path, make))
