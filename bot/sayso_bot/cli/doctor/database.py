"""Checks the database, the keys that open it, and the work that waits in it."""

from collections.abc import Iterator
from datetime import timedelta
from functools import partial
from pathlib import Path

from sayso_bot.cli.doctor.findings import Finding, Subject
from sayso_bot.server.state import SECRET_KEY_FILE, master_keys, with_local_requester
from sayso_gate.engine.keyring import open_lookup_key
from sayso_gate.features.audit.chain import Signer
from sayso_gate.features.learning.hold import HELD_BECAUSE
from sayso_gate.model.keys import DataKey, Keys
from sayso_gate.model.plural import plural
from sayso_gate.rules.config import Config, ConfigError
from sayso_gate.rules.config.rights import fingerprint_of, settings_of
from sayso_gate.rules.transitions.callbacks import CALLBACK_JOB
from sayso_storage.checkup import Backlog, Vitals, read_vitals
from sayso_storage.db.errors import StorageError
from sayso_storage.db.writability import LOG_SEGMENT, is_full
from sayso_storage.embedded import embedded_postgres
from sayso_storage.embedded.programs import DATA

OVERDUE = timedelta(minutes=2)

_DATABASE, _KEYS, _DELIVERIES, _AUDIT = map(Subject, ("database", "keys", "deliveries", "audit"))
_START = "start the gate with `sayso serve`"
_RESTORE = f"add the key that it was last used with to secret_keys, or restore {SECRET_KEY_FILE} from a backup"


async def check_database(config: Config, home: Path, gate_running: bool) -> tuple[list[Finding], Vitals | None]:
    folder, unwrap = home / "postgres", partial(_data_key, config, home)
    try:
        if config.database:
            vitals = await read_vitals(config.database.get_secret_value(), unwrap)
        elif is_full(folder, LOG_SEGMENT):  # its server may be unable to start, so it is not waited for
            message = f"the disk that holds {folder} is full, or has less than {LOG_SEGMENT >> 20} MiB free"
            return [
                _DATABASE.failed(message, "free some space; keys, deliveries and audit are unchecked until then")
            ], None
        elif (folder / DATA).exists():
            async with embedded_postgres(folder, share=True) as url:
                vitals = await read_vitals(url, unwrap)
        else:
            return [_DATABASE.unchecked(f"there is none in {home} yet", f"{_START}, which creates it")], None
    except StorageError as error:
        fix = "check `database`, and that Postgres is up" if config.database else f"read {folder / 'postgres.log'}"
        cause = str(error).removeprefix(f"{_DATABASE.name}: ")
        return [_DATABASE.failed(cause, f"{fix}; keys, deliveries and audit are unchecked until then")], None
    if vitals.missing_migrations:
        message = f"lacks {plural(vitals.missing_migrations, 'migration')}, so keys, deliveries and audit are unchecked"
        return [_DATABASE.warning(message, "start or restart the gate, which applies them")], None
    findings = [
        _DATABASE.ok("answers, and its schema is up to date"),
        keys := _keys(config, home, vitals),
        *_deliveries(vitals.backlogs, gate_running),
        _sealer(vitals.unsealed_for, gate_running),
    ]
    if vitals.learning_held:
        fix = "review `sayso learned list --everyone`, then run `sayso learned confirm`"
        findings.append(Subject("learning").warning(HELD_BECAUSE, fix))
    if keys.level == "ok" and gate_running and vitals.epoch and not _is_in_force(config, home, vitals):
        message = "its rights are not those in force"
        findings.append(
            Subject("configuration").warning(message, "if this is the file that you mean, run `sayso reload`")
        )
    return findings, vitals


def _data_key(config: Config, home: Path, sealed_lookup_key: bytes) -> DataKey | None:
    """None if no key fits, which `_keys` explains."""
    if not config.secret_keys and not (home / SECRET_KEY_FILE).exists():
        return None
    try:
        lookup_key = open_lookup_key(sealed_lookup_key, master_keys(config, home))
    except ConfigError:
        return None
    return DataKey(lookup_key) if lookup_key else None


def _is_in_force(config: Config, home: Path, vitals: Vitals) -> bool:
    masters = master_keys(config, home)
    keys = Keys(masters, open_lookup_key(vitals.sealed_lookup_key or b"", masters) or b"")
    return vitals.epoch == fingerprint_of(settings_of(with_local_requester(config, home), keys), keys)


def _keys(config: Config, home: Path, vitals: Vitals) -> Finding:
    if vitals.sealed_lookup_key is None:
        return _KEYS.ok("the database is not tied to any key yet")
    if not config.secret_keys and not (home / SECRET_KEY_FILE).exists():  # `master_keys` would make a new one
        return _KEYS.failed(f"{home / SECRET_KEY_FILE} is missing, so the database cannot be opened", _RESTORE)
    try:
        masters = master_keys(config, home)
    except ConfigError as error:
        return _KEYS.failed(str(error), _RESTORE)
    lookup_key = open_lookup_key(vitals.sealed_lookup_key, masters)
    if lookup_key is None:
        return _KEYS.failed("none of the secret keys fits this database", _RESTORE)
    if vitals.last_seal and not Signer(Keys(masters, lookup_key)).trusts(vitals.last_seal):
        return _KEYS.failed(
            "none of the secret keys signed the audit trail's last seal, so new events stay unsealed",
            "put a key that was dropped back in secret_keys; if none was, run `sayso audit verify`",
        )
    return _KEYS.ok("the secret keys fit the database")


def _deliveries(backlogs: list[Backlog], gate_running: bool) -> Iterator[Finding]:
    troubled = [backlog for backlog in backlogs if backlog.failure or backlog.age > OVERDUE]
    if not troubled:
        yield _DELIVERIES.ok("no card, notice or callback is stuck")
    for backlog in troubled:
        message = f"{plural(backlog.jobs, backlog.kind)} for {backlog.lane}, waiting for up to {_spoken(backlog.age)}"
        cause = f": {backlog.failure}" if backlog.failure else ""
        if not gate_running:
            fix = _START
        elif not backlog.failure:
            fix = "they come faster than they can be sent; if the number does not fall, read the gate's log"
        elif backlog.kind == CALLBACK_JOB:
            fix = "make the receiver answer 2xx; the gate tries again for a day"
        else:
            fix = "check the platform's status and the gate's network; the gate tries again for a day"
        report = _DELIVERIES.failed if backlog.age > OVERDUE else _DELIVERIES.warning
        yield report(message + cause, fix)


def _sealer(unsealed_for: timedelta | None, gate_running: bool) -> Finding:
    if unsealed_for is None or unsealed_for <= OVERDUE:
        return _AUDIT.ok("sealing is up to date")
    message = f"events have waited {_spoken(unsealed_for)} to be sealed, and until then can be changed unnoticed"
    if gate_running:
        return _AUDIT.failed(message, "read the gate's log, and run `sayso audit verify`")
    return _AUDIT.warning(message, _START)


def _spoken(age: timedelta) -> str:
    seconds = int(age.total_seconds())
    return f"{seconds} s" if seconds < 120 else f"{seconds // 60} min"
