"""`sayso init`: connect a chat, find its reviewers, save, and try a card."""

import asyncio
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sayso.home import home
from sayso_bot.cli.init import console, people, running
from sayso_bot.cli.init.config_file import ConfigFile
from sayso_bot.cli.init.connecting import AnyPlatform, call, connect
from sayso_bot.cli.init.platform import Account, SetupError, platforms
from sayso_bot.cli.init.trial import send_test_card
from sayso_bot.cli.service.offer import offer
from sayso_bot.server.state import CONFIG_FILE

_TRY_IT = "`sayso run -- echo hello`"


@dataclass(frozen=True, kw_only=True)
class Options:
    """What the flags said."""

    platform: str | None
    table: Mapping[str, str]  # keys of the channel's table
    reviewers: Sequence[str]
    name: str | None
    route: str | None
    seconds: float
    test: bool


def run(file: ConfigFile, options: Options) -> None:
    people.check_route(file, options.route)
    kind = platforms()[options.platform or _choose_platform(file)]
    before, gate_runs = file.config, running.gate_is_running()
    gate_listens = gate_runs and kind.name in before.channels

    platform = connect(file, kind, options.table)
    accounts = [
        call(platform.find(who, seconds=options.seconds, gate_listens=gate_listens))
        for who in options.reviewers or _ask_whom(file, platform, options)
    ]
    names = {
        _enrol(file, platform, account, options, is_first=account == accounts[0]): account
        for account in dict.fromkeys(accounts)
    }
    file.save()
    for name, account in names.items():
        console.done(f"The reviewer {name} is {account}.")
    console.done(f"Saved {file.path}.")
    for name in names if file.config.routes else ():
        console.tell(people.word_on_routes(file.config, name))

    # Two listeners would take each other's taps.
    if options.test and not gate_listens and not platform.needs_public_url:
        ids = {name: account.id for name, account in names.items()} or _ids_in(file, platform)
        _test(platform, ids, options.seconds)
    elif options.test:
        console.tell(f"No test card was sent, since taps in {kind.name.title()} go to your own gate.")

    console.tell()
    if service := offer(file.path):
        console.tell(service)
    if not gate_runs:
        console.tell(f"Next, start the gate with `{_serve_command(file)}`, and ask it something with {_TRY_IT}.")
        return
    if file.config.channels != before.channels:
        console.tell(running.RESTART)
    elif names:
        console.tell(running.RELOAD)
    console.tell(f"To get a card from it, run {_TRY_IT}.")


def _choose_platform(file: ConfigFile) -> str:
    names = list(platforms())
    if console.is_interactive():
        return console.choose("Where should approval requests reach you?", names)
    configured = [name for name in names if name in file.config.channels]
    if len(configured) != 1:
        raise SetupError(f"Name the chat: {' or '.join(f'`sayso init {name}`' for name in names)}.")
    return configured[0]


def _ids_in(file: ConfigFile, platform: AnyPlatform) -> dict[str, str]:
    reviewers = file.config.reviewers.items()
    return {name: person.chat_ids[platform.name] for name, person in reviewers if platform.name in person.chat_ids}


def _ask_whom(file: ConfigFile, platform: AnyPlatform, options: Options) -> list[str]:
    """Nobody, when the command is only repeated or brings a new token."""
    if _ids_in(file, platform) and not options.name:
        return []
    if platform.who_prompt is None:
        return [""]
    if not console.is_interactive():
        raise SetupError(f"There is no terminal to ask on. Give --reviewer with {platform.who_help}.")
    return console.ask(platform.who_prompt).replace(",", " ").split() or _ask_whom(file, platform, options)


def _enrol(file: ConfigFile, platform: AnyPlatform, account: Account, options: Options, *, is_first: bool) -> str:
    """The first account is taken to be that of whoever runs the command."""
    name = (
        (is_first and options.name)
        or file.config.reviewer_in_chat(platform.name, account.id)
        or (is_first and people.unclaimed_owner(file.config))
        or _new_name(file, platform, account)
    )
    people.link_account(file, name, platform.name, account)
    people.join_route(file, name, options.route)
    return name


def _new_name(file: ConfigFile, platform: AnyPlatform, account: Account) -> str:
    """One person under two names would count twice towards a quorum."""
    name = people.unused_name(file, account)
    elsewhere = file.config.reviewers.keys() - _ids_in(file, platform).keys()
    if not elsewhere or people.unclaimed_owner(file.config):
        return name
    others = " or ".join(sorted(elsewhere))
    if not console.is_interactive():
        console.tell(f"If {name} is the same person as {others}, merge their tables, or they will have two votes.")
        return name
    console.tell(f"Found {account}. If that is {others}, give that name, so that they keep one vote.")
    return console.ask("Reviewer's name", default=name)


def _test(platform: AnyPlatform, ids: Mapping[str, str], seconds: float) -> None:
    request = asyncio.run(send_test_card(platform.name, platform.settings, ids, seconds))
    if request.decided_by:
        answer = "Approved" if request.status == "claimed" else "Answered"
        console.done(f"{answer} by {', '.join(request.decided_by)}. Cards reach you, and your taps reach Sayso.")
        return
    cause = "could not be delivered" if request.reason == "undelivered" else f"got no answer in {seconds:g} s"
    raise SetupError(
        f"The test card {cause}. The configuration is saved: "
        f"`sayso doctor` looks for the cause, and `sayso init {platform.name}` sends another card."
    )


def _serve_command(file: ConfigFile) -> str:
    return (
        "sayso serve"
        if file.path == home() / CONFIG_FILE
        else shlex.join(["sayso", "serve", "--config", str(file.path)])
    )
