"""Installs the hook in one settings file, or takes it out, and tells the user what came of it."""

import os
import sys
from collections.abc import Iterable, Sequence
from math import inf
from pathlib import Path
from typing import NamedTuple

from sayso.errors import SaysoError
from sayso.home import home
from sayso.hook.install import checkup
from sayso.hook.install.command_line import CommandLine, hook_command, new_command_line
from sayso.hook.install.entries import Entry
from sayso.hook.install.host import Host, Problem, Sandbox
from sayso.hook.install.receipt import Receipt
from sayso.hook.install.self_test import self_test
from sayso.hook.options import Options, write_options

_WAIT_NOBODY_CHOSE = "540"  # what stands on a command line that was installed without --wait


class Choices(NamedTuple):
    """None leaves a thing as it was."""

    every_call: bool | None
    wait: float | None
    sandbox: bool | None
    hide_gate: bool
    config: Path | None


class Installer:
    def __init__(self, host: Host, file: Path) -> None:
        self.host, self.file = host, file
        self._receipt = Receipt(host.name, file)

    def install(self, choices: Choices) -> None:
        host, earlier = self.host, self.host.entries(self.file)
        options = self._options(choices, earlier)
        command = new_command_line(host.name, self._receipt.options_file)
        was_trusted = host.trusts_by_entry and bool(earlier) and not host.distrust(earlier)
        is_kept = was_trusted and _can_stay(host, earlier, command, choices)
        is_updated = bool(earlier) and options != earlier[0].options()
        write_options(self._receipt.options_file, options)
        is_changed = not is_kept and host.add(self.file, command)
        print(f"{'Installed' if is_changed else 'Updated' if is_updated else 'Already installed'} in {self.file}")
        entries = host.entries(self.file)
        print(f"With it, {checkup.describe(host, entries[0].options())}.")
        if host.forwards_prompts and options.every_call and choices.every_call is None:
            print("That is the mode it had. With --no-every-call, only the agent's own prompts go to the gate.")
        if is_kept:
            print(f"The entry stays, since {host.title} trusts it. For a faster one, uninstall and install again.")
            if host.forwards_prompts and options.every_call:
                print("Uninstalling forgets the mode, so install with --every-call to keep it.")
        self._confine(choices)

        faults, distrust = checkup.faults(host, entries), host.distrust(entries)
        if was_trusted and distrust:
            print(
                f"The entry had to change, so {host.title} no longer trusts it. Changes of options will keep the trust."
            )
        _warn(Problem(f"the hook {message}", fix) for message, fix in [*faults, *distrust, *checkup.doubled(host)])
        if checkup.holds_the_gate() and (exposure := checkup.exposure(host, self.file)):
            _warn([exposure])
        self_test(host.name, host.deciding_events[0], command.text(or_deny=True))
        if os.environ.get("SAYSO_URL") or os.environ.get("SAYSO_KEY"):
            print("SAYSO_URL and SAYSO_KEY are not saved. Start the agent with the same ones set.")
        if faults:
            raise SaysoError(f"The hook is installed, but it {faults[0].message}.")
        if is_changed:
            print(f"Restart {host.title} to load it.")

    def uninstall(self) -> None:
        is_installed = bool(self.host.entries(self.file))
        try:
            self.host.release(self.file, self._receipt.added)
            if is_installed:
                self.host.remove(self.file)
                self._receipt.tidy_settings()
        except (ValueError, RecursionError) as error:
            raise SaysoError(f"The settings in {self.file.parent} cannot be changed: {error}.") from None
        self._receipt.discard()
        print(
            f"Removed from {self.file}. Restart {self.host.title}." if is_installed else f"Not installed in {self.file}"
        )
        for file in checkup.installations(self.host):
            print(f"The hook is still in {file}. To take it out there, name that file with --settings.")

    def _options(self, choices: Choices, earlier: Sequence[Entry]) -> Options:
        before = earlier[0].options() if earlier else Options()
        every_call = before.every_call if choices.every_call is None else choices.every_call
        if earlier and earlier[0].command.wait == _WAIT_NOBODY_CHOSE:
            before = before._replace(wait=None)
        wait = before.wait if choices.wait is None else choices.wait
        return Options(every_call or not self.host.forwards_prompts, None if wait == inf else wait)

    def _confine(self, choices: Choices) -> None:
        host = self.host
        is_off = host.sandbox(self.file) is Sandbox.OFF
        switch_on = is_off and (_offer_sandbox(host) if choices.sandbox is None else choices.sandbox)
        paths = [home(), *filter(None, [choices.config])] if choices.hide_gate or not host.cost_of_hiding else []
        hidden = dict.fromkeys(str(form) for path in paths for form in (path.absolute(), path.resolve()))
        try:
            host.confine(self.file, self._receipt.added, switch_on=switch_on, hidden=list(hidden))
        except (OSError, ValueError) as error:
            raise SaysoError(
                f"The hook is installed, but the sandbox of {host.title} was not set up: {error}."
            ) from None
        finally:
            self._receipt.save(None if self.file in host.files() else self.file)
        sandbox = host.sandbox(self.file)
        if switch_on and sandbox is Sandbox.OFF:
            _warn([Problem("another settings file keeps the sandbox off", "switch it on in the project's settings")])
        elif switch_on:
            print(f"The sandbox of {host.title} is switched on.")
        elif sandbox is Sandbox.OFF:
            print(
                f"The sandbox of {host.title} is off. Switch it on with --sandbox, to keep its commands from the gate."
            )
        if sandbox is Sandbox.HIDING:
            print(f"The sandbox hides {home()}." + (f" {host.cost_of_hiding}." if host.cost_of_hiding else ""))


def _can_stay(host: Host, entries: Sequence[Entry], command: CommandLine, choices: Choices) -> bool:
    """Whether entries that run the `sayso-hook` command already do what is asked."""
    old, options = entries[0].command, entries[0].options()
    if (old.program, old.sayso_home) != (hook_command(), command.sayso_home):
        return False
    if old.options_file:
        return old.options_file == command.options_file and {entry.event for entry in entries} == set(host.events)
    return choices.every_call in (None, options.every_call) and choices.wait in (None, options.wait)


def _offer_sandbox(host: Host) -> bool:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        return False
    try:
        answer = input(f"The sandbox of {host.title} is off. Switch it on, to keep its commands from the gate? [Y/n] ")
    except EOFError:
        return False
    return answer.strip().lower() in ("", "y", "yes")


def _warn(problems: Iterable[Problem]) -> None:
    for message, fix in problems:
        print(f"Warning: {message}.\n  To fix: {fix}.", flush=True)
