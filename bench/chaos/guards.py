"""Takes each guard out of a copy of the source, and plays the stories that need it. Exits 0 only if every run fails."""

import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from bench.chaos.plan import Kind
from bench.chaos.promises import APPROVED, ENTITLED, EXACT, ONCE, TIGHTENING, TRAIL

ROOT = Path(__file__).parents[2]
_PACKAGES = ("bot/sayso_bot", "gate/sayso_gate", "storage/sayso_storage", "client/sayso")
_REQUESTS = 30


@dataclass(frozen=True)
class Cut:
    file: str  # from the root of the repository
    text: str
    without: str

    def made_in(self, source: str) -> str:
        if (found := source.count(self.text)) != 1:
            raise LookupError(f"{self.file} holds {self.text!r} {found} times, so this cut must be written anew.")
        return source.replace(self.text, self.without)


@dataclass(frozen=True)
class Guard:
    promise: str  # which the checker must find broken without it
    story: str
    cuts: tuple[Cut, ...]  # two where the engine and the commit each check it
    fault: Kind | None = None


_COMMIT = "storage/sayso_storage/migrations/0022_commit_changes.sql"
_GATE = "gate/sayso_gate"
_DECIDE = f"{_GATE}/rules/transitions/decide.py"
GUARDS = {
    "single use": Guard(
        ONCE,
        "rival claimers",
        (Cut(f"{_GATE}/model/lifecycle.py", "Status.CLAIMED: {\n", "Status.CLAIMED: {Move.CLAIM: Status.CLAIMED,\n"),),
    ),
    "digest": Guard(EXACT, "outdated approval", (Cut(_DECIDE, "if digest != request.digest:", "if False:"),)),
    "action digest": Guard(
        EXACT,
        "changed target",
        (Cut(f"{_GATE}/rules/transitions/claim.py", "attempt.action_digest != request.action_digest", "False"),),
    ),
    "identity": Guard(
        ENTITLED, "wrong reviewer", (Cut(_DECIDE, "first_stage = route.first_stage_of(reviewer)\n", "return\n"),)
    ),
    "quorum": Guard(
        APPROVED,
        "half a quorum",
        (Cut(f"{_GATE}/rules/policy/routing.py", "max(request.quorum, config.route(route_name).quorum)", "1"),),
    ),
    "deadline": Guard(
        APPROVED,
        "late approval",
        (
            Cut(f"{_GATE}/engine/requests.py", "request.due_at and request.due_at <= context.now", "False"),
            Cut(_COMMIT, "coalesce(r.due_at <= moment, false) <> w.on_timer", "false"),
        ),
    ),
    "limit": Guard(TIGHTENING, "limit", (Cut(_COMMIT, "c.amount > c.bound", "c.amount > c.bound AND false"),)),
    "halt": Guard(TIGHTENING, "halt", (Cut(_COMMIT, "halted && ARRAY[w.requester, '']", "false"),)),
    "epoch": Guard(
        TIGHTENING,
        "reload",
        (
            Cut(f"{_GATE}/engine/epochs.py", "self._set_outdated(self._own != latest)", "pass"),
            Cut(_COMMIT, "w.epoch IS DISTINCT FROM in_force", "false"),
        ),
        Kind.RELOADS,
    ),
    "at-most-once sending": Guard(
        ONCE,
        "call",
        (Cut(f"{_GATE}/features/calls/sending.py", "if request.attempt == attempt:", "if request.attempt:"),),
    ),
    "masking": Guard(
        TRAIL,
        "approve",
        (Cut(f"{_GATE}/engine/rights.py", "secret_values(), config.secret_args)", "secret_values())"),),
    ),
}


def copy_without(guards: Iterable[Guard], folder: Path) -> Path:
    """Fill a folder for `PYTHONPATH`."""
    for package in _PACKAGES:
        shutil.copytree(ROOT / package, folder / Path(package).name)
    for guard in guards:
        for cut in guard.cuts:
            file = folder / cut.file.partition("/")[2]
            file.write_text(cut.made_in(file.read_text()))
    return folder


def run_without(guards: Collection[Guard], folder: Path) -> subprocess.CompletedProcess[str]:
    source = copy_without(guards, folder / "source")
    faults = [f"--fault={guard.fault}" for guard in guards if guard.fault]
    stories = [f"--story={guard.story}" for guard in guards]
    return subprocess.run(
        (sys.executable, "-m", "bench.chaos", f"--requests={_REQUESTS}", f"--faults={len(faults)}", *faults, *stories),
        cwd=ROOT,
        env=os.environ | {"PYTHONPATH": str(source), "TMPDIR": str(folder)},
        capture_output=True,
        text=True,
    )


def first_violation(promise: str, report: str) -> str | None:
    found = re.search(rf"^ *[1-9]\d*  {re.escape(promise)}\n +(.*)", report, re.MULTILINE)
    return found[1] if found else None


@click.command(help=__doc__)
@click.argument("names", type=click.Choice(list(GUARDS)), nargs=-1)
def main(names: tuple[str, ...]) -> None:
    missed = []
    for name in names or GUARDS:
        guard, started = GUARDS[name], time.monotonic()
        with TemporaryDirectory(prefix="sayso-") as folder:
            run = run_without([guard], Path(folder))
        click.echo(f"Without the guard “{name}” ({time.monotonic() - started:.0f} s)")
        if violation := first_violation(guard.promise, run.stdout):
            click.echo(f"    {guard.promise}\n    {violation}")
        else:
            click.echo(f"{run.stderr}{run.stdout}")
            missed.append(name)
    if missed:
        raise click.ClickException(f"The checker did not notice the loss of: {', '.join(missed)}.")
    click.echo("The checker noticed each.")


if __name__ == "__main__":
    main()
