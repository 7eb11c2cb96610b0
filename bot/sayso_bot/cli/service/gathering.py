"""Gathers a user's set-up into files that need nothing outside their folder. It runs under the user's account."""

import os
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import quote

import msgspec
import tomlkit

from sayso.home import REQUESTER_KEY_FILE
from sayso_bot.cli.service import archive
from sayso_bot.cli.service.layout import HANDOVER_FILE, Handover
from sayso_bot.cli.terminal import Failure
from sayso_bot.server.settings import read_config
from sayso_bot.server.state import CONFIG_FILE, SECRET_KEY_FILE
from sayso_gate.features.halts.file import HALTS_FILE
from sayso_gate.rules.config import Config, ConfigError
from sayso_gate.rules.config.values import Place, secrets_in

RETIRED_KEYS = "retired-receipt-keys"  # a folder
_STATE = (archive.DATABASE, SECRET_KEY_FILE, REQUESTER_KEY_FILE, RETIRED_KEYS, HALTS_FILE, "audit-*")
_FIRST_OPEN_PORT = 1024


def gather(home: Path, named: Path | None, stream: BinaryIO) -> None:
    path = named or home / CONFIG_FILE
    names = [found.name for pattern in _STATE for found in home.glob(pattern)]
    handover, texts = Handover(moved=list(names)), dict[str, str]()
    if path.exists():
        texts = _configuration(path, home, handover)
        handover.done.append(f"Moved the set-up from {home}.")
    elif named or names:
        raise Failure(f"There is no {path}. Name the gate's configuration with --config.")
    else:
        handover.done.append(f"Made a new set-up, since {home} holds none.")
    archive.pack(home, names, texts | {HANDOVER_FILE: msgspec.json.encode(handover).decode()}, stream)


def secret_file(place: Place) -> str:
    return ".".join(quote(str(step), safe="") for step in place) + ".secret"


def is_hash(key: str) -> bool:
    return key.lower().startswith("sha256:")


def _configuration(path: Path, home: Path, handover: Handover) -> dict[str, str]:
    """The file as it was written, but with each secret in a file beside it."""
    config, texts, sources = _movable(path), {}, [path]
    tables: Any = tomlkit.parse(path.read_text("utf-8-sig"))
    for place, secret in secrets_in(config):
        table = reduce(getitem, place[:-1], tables)
        kind, _, name = (part.strip() for part in table[place[-1]].partition(":"))
        if kind.lower() == "file":
            sources.append(path.parent / Path(name).expanduser())
        elif kind.lower() == "env":
            handover.to_do.append(f"Remove {name} from your environment. The service has its own copy.")
        if is_hash(secret):
            table[place[-1]] = secret
        else:
            texts[secret_file(place)] = secret + "\n"
            table[place[-1]] = f"file:{secret_file(place)}"
    for source in dict.fromkeys(Path(os.path.normpath(source)) for source in sources):
        if source.is_relative_to(home):
            handover.moved.append(str(source.relative_to(home)))
        if not source.is_relative_to(home) or source.is_symlink():
            handover.to_do.append(f"Delete {source.resolve()}, unless something else uses it. The service has a copy.")
    return texts | {CONFIG_FILE: tomlkit.dumps(tables)}


def _movable(path: Path) -> Config:
    try:
        config = read_config(path)
    except ConfigError as error:
        if "the environment variable" not in str(error):
            raise
        raise Failure(
            f"{error}\nPass your variables on, from your own account, with `sudo --preserve-env=NAME,…`."
        ) from None
    if config.database:
        raise Failure(
            f"{path} names a `database` of your own. Whoever can reach that can sign in as a reviewer, and this "
            "command cannot close it to you. Set the service up by hand, as the manual's page Operations describes."
        )
    if config.bind[1] < _FIRST_OPEN_PORT:
        raise Failure(f"The service needs a fixed port of {_FIRST_OPEN_PORT} or above. Change `listen` in {path}.")
    return config
