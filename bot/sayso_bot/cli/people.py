"""`sayso reviewer`, `requester`, `auditor` and `key`. One that makes a key prints nothing else on stdout."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from sayso.home import REQUESTER_KEY_FILE, home
from sayso_bot.cli.init.command import WithPlatformOptions, editing, route_option, timeout_option
from sayso_bot.cli.operator import config_file, config_option
from sayso_bot.cli.service.offer import own_launcher
from sayso_bot.cli.terminal import Failure

if TYPE_CHECKING:
    from sayso_bot.cli.init.config_file import ConfigFile
    from sayso_bot.cli.init.removal import Removal


@click.group()
def reviewer() -> None:
    """Add or remove a person who may decide."""


@click.group()
def requester() -> None:
    """Add or remove a program that may ask."""


@click.group()
def auditor() -> None:
    """Add or remove a reader of the audit trail."""


@click.group()
def key() -> None:
    """Make a new key for a reviewer, a requester or an auditor."""


@contextmanager
def _changing(path: Path | None) -> Iterator["ConfigFile"]:
    from sayso_bot.cli.init import console, running

    with editing(config_file(path)) as file:
        yield file
    if running.gate_is_running():
        console.tell(running.RELOAD)


def _account_options() -> Iterator[click.Option]:
    from sayso_bot.cli.init.platform import platforms

    for name, platform in platforms().items():
        about = f"Their account: {platform.who_help}."
        yield click.Option([f"--{name}"], is_flag=False, flag_value="", metavar="WHO", help=about)


@reviewer.command("add", cls=WithPlatformOptions, platform_options=_account_options)
@click.argument("name")
@click.option(
    "--key", "with_key", is_flag=True, help="Also make a key. A new reviewer with no account always gets one."
)
@click.option("--email", "emails", multiple=True, metavar="ADDRESS", help="An address of theirs. It may be repeated.")
@route_option
@timeout_option
@config_option
def add_reviewer(
    name: str,
    with_key: bool,
    emails: tuple[str, ...],
    route: str | None,
    seconds: int,
    config_path: Path | None,
    **accounts: str | None,
) -> None:
    """Add a reviewer, or give one an account, an address or a route.

    A route that is written out gains a reviewer only through --route. An --email tells the gate which requests are made
    on their behalf. A running gate needs `sayso reload`.
    """
    from sayso_bot.cli.init import console, people, running
    from sayso_bot.cli.init.connecting import call
    from sayso_bot.cli.init.platform import platforms

    wanted = {chat: who.strip() for chat, who in accounts.items() if who is not None}
    with _changing(config_path) as file:
        known = file.config.reviewers.get(name)
        if known and ((with_key and known.key) or not (wanted or route or with_key or emails)):
            raise Failure(f"There is a reviewer {name} already. For a new key, run `sayso key rotate {name}`.")
        people.check_route(file, route)
        addresses = people.read_addresses(emails)
        found = []
        for chat, who in wanted.items():
            if chat not in file.config.channels:
                raise Failure(f"{chat.title()} is not set up. Run `sayso init {chat}` first.")
            platform = platforms()[chat](file.config.channels[chat])
            account = call(platform.find(who, seconds=seconds, gate_listens=running.gate_is_running()))
            people.link_account(file, name, chat, account)
            found.append(f"On {chat.title()}, {name} is {account}.")
        new_key = people.new_key(file, "reviewer", name) if with_key or not (known or wanted) else None
        if addresses:
            people.set_addresses(file, name, (*(known.email if known else ()), *addresses))
        people.join_route(file, name, route)
        file.save()
        for line in (*found, f"Saved the reviewer {name} in {file.path}."):
            console.done(line)
        console.tell(people.word_on_routes(file.config, name))
        if new_key:
            console.show_key(name, new_key)


@requester.command("add")
@click.argument("name")
@click.option("--route", metavar="NAME", help="The route that its requests take.")
@config_option
def add_requester(name: str, route: str | None, config_path: Path | None) -> None:
    """Add a requester, and print the key that it uses as SAYSO_KEY."""
    from sayso_bot.cli.init import console, people

    with _changing(config_path) as file:
        people.check_route(file, route)
        new_key = people.add_requester(file, name, route)
        file.save()
        console.done(f"Saved the requester {name} in {file.path}.")
        console.show_key(name, new_key)


@auditor.command("add")
@click.argument("name")
@config_option
def add_auditor(name: str, config_path: Path | None) -> None:
    """Add an auditor, and print the key that reads /v1/events."""
    from sayso_bot.cli.init import console, people

    with _changing(config_path) as file:
        if name in file.config.auditors:
            raise Failure(f"There is an auditor {name} already. For a new key, run `sayso key rotate {name}`.")
        new_key = people.new_key(file, "auditor", name)
        file.save()
        console.done(f"Saved the auditor {name} in {file.path}.")
        console.show_key(name, new_key)


@reviewer.command("remove")
@click.argument("name")
@config_option
def remove_reviewer(name: str, config_path: Path | None) -> None:
    """Remove a reviewer everywhere, and reload the gate.

    The name is taken out of every group and stage, and their own user id out of `notify`. Rules, shared chats and Slack
    D... ids stay. A stage that is left with nobody stays and is waited out, so that no later reviewer becomes a first
    one. Nothing changes if a quorum could no longer be reached, or no reviewer would be left.

    If the reload fails, the exit status is 1 and the file stays saved: fix the cause, and run `sayso reload`. A
    replica's file that was not in force is not reloaded, since it could give other rights back.
    """
    from sayso_bot.cli.init import removal

    _remove(removal.remove_reviewer, name, config_path)


@requester.command("remove")
@click.argument("name")
@config_option
def remove_requester(name: str, config_path: Path | None) -> None:
    """Remove a requester everywhere, and reload the gate.

    Rules that mention the name stay, and are pointed out. If it was the only requester, `local` takes its place, with a
    new key in requester.key. If the reload fails, the exit status is 1 and the file stays saved: fix the cause, and run
    `sayso reload`.
    """
    from sayso_bot.cli.init import removal

    _remove(removal.remove_requester, name, config_path)


@auditor.command("remove")
@click.argument("name")
@config_option
def remove_auditor(name: str, config_path: Path | None) -> None:
    """Remove an auditor, and reload the gate."""
    from sayso_bot.cli.init import removal

    _remove(removal.remove_auditor, name, config_path)


def _remove(edit: Callable[["ConfigFile", str], "Removal"], name: str, config_path: Path | None) -> None:
    from sayso_bot.cli.init import console
    from sayso_bot.cli.reload import put_in_force

    with editing(config_file(config_path), mending=True) as file:
        removal = edit(file, name)
        file.save()
    for change in removal.changes:
        console.done(change)
    for note in removal.notes:
        console.tell(note)
    try:
        is_running = put_in_force(config_path, after_edit=True)
    except Failure as failure:
        raise Failure(
            f"The file is saved, but the gate may still accept {name}. Fix this, then run `sayso reload`:\n"
            f"{failure.message}"
        ) from None
    if not is_running:
        console.tell("No gate is running. The change takes effect at its next start.")


@key.command()
@click.argument("name")
@click.option("--role", type=click.Choice(["reviewer", "requester", "auditor"]), help="For a name that has several.")
@config_option
def rotate(name: str, role: str | None, config_path: Path | None) -> None:
    """Replace NAME's key, or give a reviewer their first.

    The new key is printed once, and the file gets its hash. The local requester's key is replaced in requester.key
    instead. In a running gate, the old key works until `sayso reload`.
    """
    from sayso_bot.cli.init import console, people
    from sayso_gate.model.keys import new_bearer_key

    with _changing(config_path) as file:
        role = people.role_of(file.config, name, role)
        if role == "requester" and people.uses_local_key(file, name):
            file.keep_secret(REQUESTER_KEY_FILE, new_bearer_key())
            file.save()
            if launcher := own_launcher():
                console.done(f"Saved the new key. `sudo {launcher} service install` hands it to your account.")
            else:
                console.done(f"The new key is in {home() / REQUESTER_KEY_FILE}, where clients on this machine find it.")
        else:
            new_key = people.new_key(file, role, name)
            file.save()
            console.done(f"Saved the new key's hash in {file.path}.")
            console.show_key(name, new_key)
        console.tell("A running gate accepts the old key, if there was one, until it has the new one.")
