"""The gate's own files in SAYSO_HOME."""

import os
import re
import secrets
import tempfile
from collections.abc import Callable
from pathlib import Path

from sayso.home import REQUESTER_KEY_FILE
from sayso_gate.model.keys import new_bearer_key
from sayso_gate.rules.config import Config, ConfigError
from sayso_gate.rules.config.values import MASTER_KEY_PATTERN

CONFIG_FILE = "sayso.toml"
SECRET_KEY_FILE = "secret.key"


def write_private(path: Path, text: str, *, advice: str = "Set SAYSO_HOME to a folder of your own.") -> None:
    """Replace a file whole, readable by its owner alone. `advice` ends the message if that fails."""
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=path.parent, delete=False) as draft:
            draft.write(text)
            draft.flush()
            os.fsync(draft.fileno())
        Path(draft.name).replace(path)
    except OSError as error:
        raise ConfigError(f"Cannot write {path}: {error.strerror}. {advice}") from None


def master_keys(config: Config, home: Path) -> list[bytes]:
    keys = [key.get_secret_value() for key in config.secret_keys]
    keys = keys or [_kept(home / SECRET_KEY_FILE, MASTER_KEY_PATTERN, lambda: secrets.token_hex(32))]
    return [bytes.fromhex(key) for key in keys]


def local_requester_key(home: Path) -> str:
    return _kept(home / REQUESTER_KEY_FILE, "[!-~]+", new_bearer_key)


def with_local_requester(config: Config, home: Path) -> Config:
    """A configuration that names no requester gets the one that clients on this machine use by default."""
    return config if config.requesters else config.with_implied_requester(key=local_requester_key(home))


def _kept(path: Path, pattern: str, make: Callable[[], str]) -> str:
    """The key in a file, which is made on first use. A damaged file must never pass for an empty key."""
    if not path.exists():
        write_private(path, make() + "\n")
    try:
        key = path.read_text("utf-8-sig", errors="replace").strip()
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.") from None
    if not re.fullmatch(pattern, key):
        raise ConfigError(f"{path} does not hold a key. Restore it from a backup.")
    return key
