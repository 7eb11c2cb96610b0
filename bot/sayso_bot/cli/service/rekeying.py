"""Replaces the keys of a set-up that has just arrived. It runs under the gate's account, on an idle copy."""

import secrets
from pathlib import Path

import msgspec
import uvloop
from pydantic import SecretStr

from sayso.home import REQUESTER_KEY_FILE
from sayso_bot.cli.init.config_file import ConfigFile
from sayso_bot.cli.service.archive import DATABASE
from sayso_bot.cli.service.gathering import RETIRED_KEYS, is_hash, secret_file
from sayso_bot.cli.service.layout import HANDOVER_FILE, Handover
from sayso_bot.server import first_run
from sayso_bot.server.process import database_url, head_file, recovery_of, services_on
from sayso_bot.server.state import (
    CONFIG_FILE,
    SECRET_KEY_FILE,
    local_requester_key,
    master_keys,
    with_local_requester,
    write_private,
)
from sayso_gate.engine.clock import Clock
from sayso_gate.features.audit.sealer import Sealer
from sayso_gate.model.keys import Keys, new_bearer_key
from sayso_gate.rules.config import Config
from sayso_gate.rules.config.callers import stored_hash
from sayso_gate.rules.config.values import hash_key, secrets_in
from sayso_gate.rules.receipts import key_set
from sayso_storage.people import sign_ins


def rekey(home: Path, sayso: str) -> None:
    """`sayso` is how the operator runs a command from now on."""
    if not (home / CONFIG_FILE).exists():
        first_run.create_owner(home / CONFIG_FILE)
        return
    handover = msgspec.json.decode((home / HANDOVER_FILE).read_bytes(), type=Handover)
    file = ConfigFile(home / CONFIG_FILE)
    _replace_secret_keys(file, home, handover)
    _replace_requester_keys(file, home, handover, sayso)
    for name, reviewer in file.config.reviewers.items():
        if reviewer.key:  # even a hashed one was once shown to the user
            del file.tables["reviewers"][name]["key"]
            (home / secret_file(("reviewers", name, "key"))).unlink(missing_ok=True)
            handover.to_do.append(f"The reviewer {name}'s key has ended. For a new one: {sayso} key rotate {name}")
    for name in file.config.auditors:  # likewise; the table needs a key, so it gets one that nobody holds
        file.tables["auditors"][name]["key"] = hash_key(new_bearer_key())
        (home / secret_file(("auditors", name, "key"))).unlink(missing_ok=True)
        handover.to_do.append(f"The auditor {name}'s key has ended. For a new one: {sayso} key rotate {name}")
    file.save()
    for place, _ in secrets_in(file.config):
        if place[-1] != "key":
            issuer = str(place[0]).title() if place[0] in file.config.channels else "the other side"
            handover.to_do.append(
                f"Your account could read {'.'.join(map(str, place))}, which only {issuer} can replace. "
                f"Put the new one in {home / secret_file(place)}, and restart the service."
            )
    write_private(home / HANDOVER_FILE, msgspec.json.encode(handover).decode())


def _replace_secret_keys(file: ConfigFile, home: Path, handover: Handover) -> None:
    new = secrets.token_hex(32)
    if (home / DATABASE).exists():
        uvloop.run(_hand_database_to(new, with_local_requester(file.config, home), home))
        handover.done.append("Replaced the keys that sign buttons, receipts and the audit trail, and ended sign-ins.")
    write_private(home / SECRET_KEY_FILE, new + "\n")
    file.tables.pop("secret_keys", None)
    for number in range(len(file.config.secret_keys)):
        (home / secret_file(("secret_keys", number))).unlink()


async def _hand_database_to(new: str, config: Config, home: Path) -> None:
    """A rotation's middle step, after which the old keys can be dropped."""
    old = master_keys(config, home)
    config = config.model_copy(update={"secret_keys": tuple(map(SecretStr, [new, *map(bytes.hex, old)]))})
    async with database_url(config, home) as url, services_on(url, config, home, Clock(), upgrade=True) as services:
        await recovery_of(services, home).check()
        sealer = Sealer(services.database, services.clock, services.keys, head_file(services, home))
        await sealer.hand_over()
        await sealer.catch_up()
        await sign_ins.drop_of(services.database, None)
        retired = msgspec.json.encode(key_set(Keys(old, lookup_key=b""))).decode()
        write_private(home / RETIRED_KEYS / f"{services.clock.now():%Y%m%dT%H%M%S}.json", retired + "\n")


def _replace_requester_keys(file: ConfigFile, home: Path, handover: Handover, sayso: str) -> None:
    """The user goes on as the requester whose key they held. Other keys that are kept as hashes stay."""
    requesters, held = file.config.requesters, hash_key(local_requester_key(home))
    readable = [name for name, requester in requesters.items() if not is_hash(requester.key.get_secret_value())]
    own = [name for name, requester in requesters.items() if stored_hash(requester.key) == held]
    own = own or (readable if len(requesters) == 1 else [])
    (home / REQUESTER_KEY_FILE).unlink()
    if own or not requesters:
        local_requester_key(home)
        handover.done.append("Replaced your requester's key. Clients and hooks find it, if SAYSO_KEY is not set.")
    else:
        handover.to_do.append(f"Your account has no requester's key. For one: {sayso} requester add NAME")
    for name in dict.fromkeys([*own, *readable]):
        kept = home / secret_file(("requesters", name, "key"))
        if name in own:
            kept.unlink(missing_ok=True)
            file.tables["requesters"][name]["key"] = file.reference(REQUESTER_KEY_FILE)
        else:
            write_private(kept, new_bearer_key() + "\n")
            handover.to_do.append(f"Give the requester {name} its new key, which is in {kept}.")
