"""Whether a host will run the hook, and what its sandbox keeps from the gate, for the installer and the doctor."""

from collections.abc import Sequence
from pathlib import Path

from sayso.home import home
from sayso.hook.install.entries import Entry
from sayso.hook.install.host import Host, Problem, Sandbox
from sayso.hook.install.receipt import chosen_files
from sayso.hook.options import Options

_OWN_ACCOUNT = "give the gate an account of its own with `sayso service install`"


def installations(host: Host) -> dict[Path, list[Entry]]:
    """The settings files that have the hook, of those that count in the host's folder."""
    files = {file.resolve(): file for file in [*chosen_files(host.name), *host.files()]}
    return {file: entries for file in files.values() if (entries := host.entries(file))}


def describe(host: Host, options: Options) -> str:
    mode = "every call goes to the gate" if options.every_call else f"what {host.title} would ask you goes to the gate"
    return mode if options.wait is None else f"{mode}, and waits up to {options.wait:g} seconds"


def faults(host: Host, entries: Sequence[Entry]) -> list[Problem]:
    """What keeps the hook from doing its work, apart from trust."""
    reinstall = f"run `sayso hook install {host.name}`"
    gone = dict.fromkeys(filter(None, (entry.command.missing_program() for entry in entries)))
    problems = [Problem(f"cannot start, because its program {program} is gone", reinstall) for program in gone]
    first, events = entries[0], {entry.event for entry in entries}
    needed = set(host.deciding_events)
    if (missing := needed - events) and (first.command.options_file or missing == needed):
        problems.append(Problem(f"has no entry for {' or '.join(sorted(missing))}", reinstall))
    return [*problems, *host.switches(entries)]


def doubled(host: Host) -> list[Problem]:
    files = [str(file) for file in installations(host)]
    fix = f"take all but one out with `sayso hook uninstall {host.name} --settings FILE`"
    return [Problem(f"is in {' and '.join(files)}, and each may ask", fix)] if files[1:] else []


def holds_the_gate() -> bool:
    """Whether SAYSO_HOME has the gate's own files, and not just its address and a requester's key."""
    return (home() / "sayso.toml").exists()


def exposure(host: Host, file: Path) -> Problem | None:
    """How the host's commands can get at a gate that runs under their account. None if its sandbox hides the gate."""
    install, open_to_all = f"`sayso hook install {host.name}", "so a program that it runs can approve its own requests"
    hide = f"run {install} --hide-gate` ({host.cost_of_hiding})" if host.cost_of_hiding else f"run {install}`"
    return {
        Sandbox.NONE: Problem(f"no sandbox stands between the agent and the gate, {open_to_all}", _OWN_ACCOUNT),
        Sandbox.OFF: Problem(
            f"the agent's sandbox is off, {open_to_all}", f"run {install} --sandbox`, or {_OWN_ACCOUNT}"
        ),
        Sandbox.UNAVAILABLE: Problem(
            f"the agent's sandbox cannot start, {open_to_all}", "install bubblewrap and socat"
        ),
        Sandbox.OPEN: Problem(
            "a sandbox stands between the agent and the gate, but commands in it can read the gate's keys",
            f"{_OWN_ACCOUNT}, or {hide}",
        ),
    }.get(host.sandbox(file))
