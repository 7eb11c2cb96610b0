"""The order of an installation, an upgrade and a removal.

A set-up is copied whole, and its original is deleted only after the record names the new holder. So whenever a run
ends, one complete set-up counts, and the next run knows which.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from sayso.home import REQUESTER_KEY_FILE, URL_FILE, home
from sayso_bot.channels.cards.text import visible
from sayso_bot.cli.init import console
from sayso_bot.cli.service import program, system
from sayso_bot.cli.service.accounts import Party
from sayso_bot.cli.service.layout import HANDOVER_FILE, Handover, Holder, Layout, Record
from sayso_bot.cli.terminal import Failure
from sayso_storage.embedded.lock import FileLock


def install(layout: Layout, account: str, user: str | None, folder: Path | None, config: Path | None) -> None:
    with _as_root(layout, "install"):
        layout.require_closed_folders()
        record = layout.read_record()
        if record and record.holder == "service":
            if user not in (None, record.user) or (folder and folder.absolute() != Path(record.home)):
                raise Failure(f"The service holds {record.user}'s set-up from {record.home}. Uninstall it first.")
            _upgrade(layout, record)
        else:
            if record:
                _remove(layout, record)
            record = _plan(layout, account, user or os.environ.get("SUDO_USER"), folder)
            _move_in(layout, record, config)
        system.enable()
        _hand_over(layout, record)


def uninstall(layout: Layout) -> None:
    with _as_root(layout, "uninstall"):
        record = layout.read_record()
        if record is None:
            raise Failure("`sayso service install` has installed no service here. Nothing was changed.")
        if record.holder == "service":
            _move_back(layout, record)
        _remove(layout, record)
    console.done(f"Removed the service. The set-up is in {record.home}, and `sayso serve` starts it.")
    console.tell(f"Whatever runs as {record.user} can read the gate's keys again.")


@contextmanager
def _as_root(layout: Layout, verb: str) -> Iterator[None]:
    system.require_root_and_systemd(verb)
    os.umask(0o022)
    with FileLock(layout.root / "run/sayso-service.lock") as lock:
        if not lock.try_acquire():
            raise Failure("Another `sayso service` command is at work. Wait for it to end.")
        yield


def _plan(layout: Layout, account: str, user: str | None, folder: Path | None) -> Record:
    person, existing = system.find_account(user or ""), system.find_account(account)
    if person is None or person.pw_uid == 0:
        raise Failure(
            "Run this through sudo from the account that your agents use, or name that account with --user. "
            "It cannot be root, from which nothing can be kept."
        )
    if existing and (system.can_log_in(existing) or existing.pw_uid in (0, person.pw_uid)):
        raise Failure(f"The gate needs the account {account} to itself, but somebody can log in to it.")
    for path in (layout.unit, layout.program, layout.new_program, layout.old_program, layout.state):
        if os.path.lexists(path):
            raise Failure(f"{path} exists, and this command did not make it. Nothing was changed.")
    usual = home(Path(person.pw_dir))
    return Record(person.pw_name, os.path.normpath((folder or usual).absolute()), account, account_is_ours=not existing)


def _move_in(layout: Layout, record: Record, config: Path | None) -> None:
    user, gate = _parties(layout, record)
    layout.write_record(record)
    try:
        console.tell(f"Copying the program to {layout.program}.")
        program.build(layout, record.account)
        layout.new_program.rename(layout.program)
        system.add_account(record.account, layout.state)
        layout.state.mkdir(mode=0o700, parents=True)
        shutil.chown(layout.state, record.account)
        user.send("gather", *([str(config.absolute())] if config else []), to=gate)
        gate.run("move-in", f"sudo {layout.launcher}")
        system.write_unit(layout, record.account)
        system.start(layout)
    except BaseException:
        _remove(layout, record)
        console.tell(f"Nothing was installed, and {record.home} is as it was.")
        raise
    _name_holder(layout, record, "service")


def _upgrade(layout: Layout, record: Record) -> None:
    _finish_swap(layout)
    program.build(layout, record.account)
    system.stop(layout)
    shutil.rmtree(layout.old_program, ignore_errors=True)
    layout.program.rename(layout.old_program)
    try:
        layout.new_program.rename(layout.program)
        system.write_unit(layout, record.account)
        system.start(layout)
    except BaseException:
        system.stop(layout)
        shutil.rmtree(layout.program, ignore_errors=True)
        _finish_swap(layout)
        console.tell("The upgrade failed, so the earlier program is back in place.")
        system.start(layout)
        raise
    shutil.rmtree(layout.old_program)
    console.done(f"Replaced the program in {layout.program}, and restarted the gate.")


def _finish_swap(layout: Layout) -> None:
    """An upgrade may have ended with no program in place."""
    if not layout.program.exists() and layout.old_program.exists():
        layout.old_program.rename(layout.program)


def _hand_over(layout: Layout, record: Record) -> None:
    note, key = layout.state / HANDOVER_FILE, layout.state / REQUESTER_KEY_FILE
    handover = msgspec.json.decode(note.read_bytes(), type=Handover) if note.exists() else Handover()
    url = (layout.state / URL_FILE).read_text().strip()
    user, _ = _parties(layout, record)
    user.run("leave-address", str(layout.launcher), url, *handover.moved, text=key.read_text() if key.exists() else "")
    for line in (*handover.done, f"The gate listens on {url}, under the account {record.account}."):
        console.done(visible(line))
    if handover.to_do:
        console.tell("\nLeft for you to do:")
        for line in dict.fromkeys(handover.to_do):
            console.tell(f"  - {visible(line)}")
    console.tell(f"\nRun the operator's commands through the service's own copy: sudo {layout.launcher} link")
    console.tell("An agent that can use sudo without a password, or Docker, can do the same.")
    note.unlink(missing_ok=True)


def _move_back(layout: Layout, record: Record) -> None:
    user, gate = _parties(layout, record)
    _finish_swap(layout)
    system.stop(layout)
    try:
        gate.send("pack", to=user)
        console.tell(visible(user.run("move-back")).strip())
    except BaseException:
        console.tell(f"The service keeps the set-up, but a copy of its keys may have reached {record.home}.")
        system.start(layout)
        raise
    _name_holder(layout, record, "user")


def _name_holder(layout: Layout, record: Record, holder: Holder) -> None:
    os.sync()  # The other copy is deleted next, so this one must outlast a power cut.
    record.holder = holder
    layout.write_record(record)


def _remove(layout: Layout, record: Record) -> None:
    """All that is the service's. The user must hold the set-up."""
    system.remove_unit(layout)
    if layout.state.exists():
        _parties(layout, record)[0].run("forget-service")
        shutil.rmtree(layout.state)
    for folder in (layout.program, layout.new_program, layout.old_program):
        if folder.exists():
            shutil.rmtree(folder)
    if record.account_is_ours:
        system.remove_account(record.account)
    layout.record.unlink()


def _parties(layout: Layout, record: Record) -> tuple[Party, Party]:
    """The user and the gate. `env:` secrets need the variables, which are the user's own only if they ran sudo."""
    variables = os.environ if os.environ.get("SUDO_USER") == record.user else {}
    python = layout.program / program.PYTHON
    return Party(record.user, Path(record.home), python, variables), Party(record.account, layout.state, python)
