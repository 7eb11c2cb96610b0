"""For each coding agent here: whether it runs the hook, when it last did, and what keeps it from the gate."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from time import monotonic

from sayso.address import locate
from sayso.blocking import BlockingTransport
from sayso.errors import NotApproved
from sayso.hook.install import checkup
from sayso.hook.install.entries import Entry
from sayso.hook.install.host import Host
from sayso.hook.install.hosts import HOST_TYPES
from sayso.link import Link
from sayso.records import Json
from sayso_bot.cli.doctor.findings import Finding, Subject
from sayso_bot.cli.doctor.gate_account import separation
from sayso_bot.cli.doctor.running import ANSWER_SECONDS
from sayso_gate.model.wall_clock import WallClock

_GATE = Subject("gate")


def check_as_requester() -> list[Finding]:
    """All that can be known of a gate from its address and a requester's key."""
    try:
        _runs()
    except NotApproved as error:
        return [_GATE.failed(str(error), "start the gate, or correct its address and the key")]
    return [
        _GATE.ok(f"is running at {locate(None, None).url}, and accepts this account's key"),
        Subject("configuration").unchecked("is not in this account's SAYSO_HOME", "run this as the gate's user too"),
    ]


def check_coding_agents(folder: Path) -> Iterator[Finding]:
    for host in (host_type(folder) for host_type in HOST_TYPES.values()):
        subject, installations = Subject(f"hook.{host.name}"), checkup.installations(host)
        for entries in installations.values():
            yield from _check_entries(host, entries, subject)
        yield from (subject.warning(*problem) for problem in checkup.doubled(host))
        if installations:
            yield _last_heard(host, subject)
            yield _boundary(host, list(installations)[-1], subject)
        elif host.user_folder.is_dir():
            yield subject.warning(
                f"is not installed, so {host.title} asks the gate nothing", f"run `sayso hook install {host.name}`"
            )


def _check_entries(host: Host, entries: list[Entry], subject: Subject) -> list[Finding]:
    # Distrust of a folder says nothing of the folders in which the agent works.
    report_distrust = subject.failed if host.trusts_by_entry else subject.warning
    findings = [
        *(subject.failed(*problem) for problem in checkup.faults(host, entries)),
        *(report_distrust(*problem) for problem in host.distrust(entries)),
    ]
    mode = checkup.describe(host, entries[0].options())
    return findings or [subject.ok(f"is installed in {entries[0].file} and switched on: {mode}")]


def _last_heard(host: Host, subject: Subject) -> Finding:
    try:
        runs = [run for run in _runs() if run["host"] == host.name]
    except NotApproved as error:
        return subject.unchecked(
            f"when it was last heard from is not known. {error}", "start the gate, and check the key"
        )
    if not runs:
        fix = f"restart {host.title}, let it run a command, and check again"
        return subject.warning("has not been heard from lately", fix)
    latest = max(datetime.fromisoformat(run["last_heard_at"]) for run in runs)
    return subject.ok(f"was last heard from on {WallClock().dated(latest)}")


def _boundary(host: Host, file: Path, subject: Subject) -> Finding:
    if not checkup.holds_the_gate() and (apart := separation()):
        return subject.ok(f"{apart} stands between the agent and the gate")
    if exposure := checkup.exposure(host, file):
        return subject.warning(*exposure)
    return subject.ok("a sandbox stands between the agent and the gate, and hides SAYSO_HOME")


def _runs() -> list[Json]:
    link, transport = Link(None, None, ANSWER_SECONDS), BlockingTransport()
    answer = transport.run(link.exchange("GET", "/v1/agents", deadline=monotonic() + ANSWER_SECONDS, retry_for=0))
    return list(answer["items"])
