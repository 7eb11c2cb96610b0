"""What the operator's commands share. They use the gate's database directly, beside a running gate or with none.

The server is imported inside the functions, so that `sayso --help` does not load it.
"""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import click

from sayso.home import home
from sayso_bot.channels.cards.text import visible_line
from sayso_bot.cli.service.offer import refuse_if_moved
from sayso_bot.cli.terminal import Failure

if TYPE_CHECKING:
    from sayso_gate.rules.config import Config
    from sayso_gate.services import Services

_Result = TypeVar("_Result")

config_option = click.option(
    "--config",
    "config_path",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The gate's TOML configuration. The default is sayso.toml in SAYSO_HOME.",
)


@contextmanager
def clean_failures() -> Iterator[None]:
    """End the command with a plain message when the configuration or the database cannot be used."""
    from sayso_gate.rules.config import ConfigError
    from sayso_storage.db.errors import StorageError

    try:
        yield
    except (ConfigError, StorageError) as error:
        raise Failure(str(error)) from None


def config_file(named: Path | None) -> Path:
    """The file that `sayso serve` reads, given the same `--config`."""
    from sayso_bot.server.state import CONFIG_FILE

    refuse_if_moved()
    path = named or home() / CONFIG_FILE
    if not path.exists():
        fix = "Check --config." if named else "`sayso serve` makes it. For another, use --config or set SAYSO_HOME."
        raise Failure(f"There is no {path}. {fix}")
    return path


def load_operator_config(path: Path | None) -> "Config":
    from sayso_bot.server.settings import read_config
    from sayso_bot.server.state import with_local_requester

    with clean_failures():
        return with_local_requester(read_config(config_file(path)), home())


def load_policy(path: Path) -> "Config":
    """A configuration to try out. It needs none of its secrets, and says which it did without."""
    from sayso_bot.server.settings import read_config

    unread: list[str] = []
    with clean_failures():
        config = read_config(path, unread)
    if unread:
        names = ", ".join(dict.fromkeys(unread))
        click.echo(visible_line(f"These secrets of {path} were not read, and so not checked: {names}"), err=True)
    return config


def with_services(config_path: Path | None, work: Callable[["Services"], Awaitable[_Result]]) -> _Result:
    """Run `work` on the gate's rules and database."""
    import uvloop

    from sayso_bot.server.process import open_services
    from sayso_gate.engine.clock import Clock

    config = load_operator_config(config_path)

    async def run() -> _Result:
        async with open_services(config, home(), Clock()) as services:
            return await work(services)

    with clean_failures():
        return uvloop.run(run())
