"""`sayso init`, and what the commands that edit the configuration share.

Set-up is imported inside the functions, so that `sayso --help` does not load the chat libraries.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sayso_bot.cli.operator import clean_failures, config_option
from sayso_bot.cli.service.offer import refuse_if_moved
from sayso_bot.cli.terminal import Failure

if TYPE_CHECKING:
    from sayso_bot.cli.init.config_file import ConfigFile

route_option = click.option("--route", metavar="NAME", help="Also add the reviewer to this route's first stage.")
timeout_option = click.option(
    "--timeout",
    "seconds",
    type=click.IntRange(1, 86400),
    default=600,
    metavar="SECONDS",
    help="How long to wait for a person. The default is 600.",
)


class WithPlatformOptions(click.Command):
    """A command whose first options come from the chat platforms, and are made only when they are needed."""

    def __init__(self, *args: Any, platform_options: Callable[[], Iterator[click.Option]], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._make_options = platform_options

    @cached_property
    def _options(self) -> list[click.Option]:
        return list(self._make_options())

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        return [*self._options, *super().get_params(ctx)]


@contextmanager
def editing(path: Path | None, *, mending: bool = False) -> Iterator["ConfigFile"]:
    from sayso_bot.cli.init.config_file import ConfigFile
    from sayso_bot.cli.init.platform import SetupError

    refuse_if_moved()
    with clean_failures():
        try:
            yield ConfigFile(path, mending=mending)
        except SetupError as error:
            raise Failure(str(error)) from None


def _token_options() -> Iterator[click.Option]:
    from sayso_bot.cli.init.connecting import token_flag
    from sayso_bot.cli.init.platform import platforms

    for name, platform in platforms().items():
        for key in platform.tokens:
            yield click.Option([token_flag(name, key)], metavar="SECRET", help="env:NAME, file:PATH, or the token.")


@click.command(cls=WithPlatformOptions, platform_options=_token_options)
@click.argument("chat", required=False)
@click.option("--reviewer", "reviewers", multiple=True, metavar="WHO", help="An e-mail address or id; yours first.")
@click.option("--name", help="The first reviewer's name in Sayso, new or existing.")
@route_option
@click.option("--api-url", metavar="URL", help="Another server for the chat's API.")
@timeout_option
@click.option("--no-test", is_flag=True, help="Send no test card.")
@config_option
def init(
    chat: str | None,
    reviewers: tuple[str, ...],
    name: str | None,
    route: str | None,
    api_url: str | None,
    seconds: int,
    no_test: bool,
    config_path: Path | None,
    **tokens: str | None,
) -> None:
    """Connect a chat, and approve a test card there.

    CHAT is the platform's name. On a terminal, whatever the flags leave out is asked for.

    Prefer env:NAME or file:PATH to a token itself, which other users can see in the process list. Run it again for
    another test card, or with a token's flag to replace that token. If the only reviewer is `owner`, your account is
    added to them.

    The test card comes from a temporary gate, so your rules play no part. It is left out if your running gate already
    has that chat, or if taps arrive at a public URL; try `sayso run -- echo hello` then. If it goes unanswered, the
    exit status is 1 and the configuration stays saved. An earlier failure changes no file.

    A Telegram bot has one listener, so stop a gate that uses the bot before pairing. Or have the person send /start to
    the bot, and pass the id that it answers with. Pairing and the test card use up any replies and commands that were
    sent while the gate was stopped.

    An existing configuration keeps its comments and order, and is replaced only by one that is valid.
    """
    from sayso_bot.cli.init.init import Options, run
    from sayso_bot.cli.init.platform import platforms

    given = {flag: token for flag, token in tokens.items() if token is not None}
    chats = {flag.partition("_")[0] for flag in given} | ({chat.lower()} if chat else set())
    if len(chats) > 1 or not chats <= platforms().keys():
        raise click.UsageError(f"Set up one chat at a time: {' or '.join(platforms())}.")
    table = {flag.partition("_")[2]: token for flag, token in given.items()}
    options = Options(
        platform=next(iter(chats), None),
        table=table | ({"api_url": api_url} if api_url else {}),
        reviewers=[who.strip() for who in reviewers],
        name=name,
        route=route,
        seconds=seconds,
        test=not no_test,
    )
    with editing(config_path) as file:
        run(file, options)
