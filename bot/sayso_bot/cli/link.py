"""`sayso link`: a one-time sign-in link to the web inbox."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from sayso_bot.cli.operator import config_option, with_core
from sayso_bot.cli.terminal import Failure

if TYPE_CHECKING:
    from sayso_gate.core import Core


@click.command()
@click.argument("reviewer", required=False)
@config_option
def link(reviewer: str | None, config_path: Path | None) -> None:
    """Print a one-time link that signs a reviewer in to the inbox.

    With only one reviewer, REVIEWER can be left out.
    """
    from sayso_gate.people.sign_in import new_link

    async def make(core: "Core") -> str:
        names = list(core.config.reviewers)
        name = names[0] if reviewer is None and len(names) == 1 else reviewer
        if name is None or name not in names:
            raise Failure(f"Name one of the reviewers: {', '.join(names) or 'there are none yet'}.")
        return await new_link(core, name)

    click.echo(with_core(config_path, make))
