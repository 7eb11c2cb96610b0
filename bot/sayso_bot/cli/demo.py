"""`sayso demo`: see Sayso work, with no account and no setup."""

import click

from sayso_bot.cli.failures import INTERRUPTED
from sayso_bot.cli.terminal import Failure, say


@click.command()
def demo() -> None:
    """Watch fourteen approvals play out, with no setup.

    Runs a real gate in a temporary folder, against stand-ins for Slack and Telegram. Exits 0 only if every check holds.

    The reviewers are scripted, and your own gate and SAYSO_* variables play no part. So a pass says nothing about the
    real services or your configuration.
    """
    # Imported here, so that `sayso --help` stays quick.
    import asyncio

    from sayso_bot.demo.drill.process import GateProcessError
    from sayso_bot.demo.run import run_demo
    from sayso_bot.demo.tour import Tour

    try:
        passed = asyncio.run(run_demo(Tour()))
    except asyncio.CancelledError:
        say("The demo was stopped.")
        raise SystemExit(INTERRUPTED) from None
    except GateProcessError as error:
        raise Failure(str(error)) from None
    raise SystemExit(0 if passed else 1)
