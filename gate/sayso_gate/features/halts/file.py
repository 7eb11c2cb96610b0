"""A copy of the halts in a file. Only something outside the database can keep a halt through its rewind."""

import fcntl
from collections.abc import Callable, Iterable
from pathlib import Path

import msgspec

from sayso_gate.model.keys import DataKey
from sayso_storage.embedded.lock import FileLock
from sayso_storage.halts import HaltRow

HALTS_FILE = "halts"


class HaltFile:
    """The copy in one folder, which replicas may share."""

    def __init__(self, path: Path, key: DataKey, write: Callable[[Path, str], None]) -> None:
        self.path = path
        self._key = key
        self._write = write

    def read(self) -> list[HaltRow]:
        """Nothing if the file is missing, damaged or another database's."""
        try:
            plain = self._key.decrypt(bytes.fromhex(self.path.read_text()), HALTS_FILE)
        except (OSError, ValueError):
            return []
        return msgspec.msgpack.decode(plain, type=list[HaltRow]) if plain else []

    def add(self, rows: Iterable[HaltRow]) -> None:
        """The later word on each requester stays, whoever writes last."""
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(self.path.with_suffix(".lock")) as lock:
            fcntl.flock(lock.descriptor, fcntl.LOCK_EX)
            latest = {row.requester: row for row in sorted([*self.read(), *rows], key=lambda row: row.number)}
            self._write(self.path, self._key.encrypt(msgspec.msgpack.encode([*latest.values()]), HALTS_FILE).hex())


def later_than(rows: Iterable[HaltRow], others: Iterable[HaltRow]) -> list[HaltRow]:
    numbers = {other.requester: other.number for other in others}
    return [row for row in rows if row.number > numbers.get(row.requester, 0)]
