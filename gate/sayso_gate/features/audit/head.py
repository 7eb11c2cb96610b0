"""The latest seal, kept in a file. Only something outside the database can reveal that the trail's end was cut.

The head only moves forward along the chain, so it may trail the database but never leads it. If the trail lacks it,
history was lost or changed. The head is then kept as evidence, and `features.recovery` ends all open requests.
"""

import asyncio
import fcntl
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from sayso_gate.features.audit.chain import START, Signer, follows
from sayso_gate.model.keys import Keys
from sayso_storage.audit import chain as audit_chain
from sayso_storage.audit.chain import Seal
from sayso_storage.db.database import Database
from sayso_storage.embedded.lock import FileLock

HEAD_FILE = "audit-head.json"
LOST_HEADS = "audit-lost-heads"  # a folder beside it
SEALS_AT_ONCE = 1000

log = logging.getLogger(__name__)


class HeadError(Exception):
    """The head file cannot be read, or does not fit the trail."""


def read_head(path: Path) -> Seal | None:
    try:
        return msgspec.json.decode(path.read_text("utf-8-sig"), type=Seal)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise HeadError(f"Cannot read {path}: {error.strerror}.") from None
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise HeadError(f"{path} does not hold a signed head.") from None


def lost_heads(folder: Path) -> dict[Path, Seal]:
    """The heads that were set aside after a rewind, and whose loss nobody has accepted yet."""
    return {path: head for path in sorted((folder / LOST_HEADS).glob("*.json")) if (head := read_head(path))}


class _Head(Seal, frozen=True):
    database: str = ""


class HeadFile:
    """The head in one folder, which replicas may share."""

    def __init__(self, path: Path, keys: Keys, write: Callable[[Path, str], None]) -> None:
        self.path = path
        self._database = keys.lookup_hash("database").hex()
        self._write = write

    def read(self) -> Seal | None:
        return read_head(self.path)

    def read_own(self) -> Seal | None:
        """None also for a damaged head or another database's, which say nothing about a rewind of this one."""
        try:
            head = msgspec.json.decode(self.path.read_text("utf-8-sig"), type=_Head)
        except (OSError, msgspec.DecodeError, UnicodeDecodeError):
            return None
        seal = Seal(head.position, head.events_hash, head.chain_hash, head.signature)
        return seal if head.database == self._database else None

    def swap(self, old: Seal | None, new: Seal) -> bool:
        """False if a replica moved the head first."""
        with self._locked():
            if self.read() != old:
                return False
            head = msgspec.structs.asdict(new) | {"database": self._database}
            self._write(self.path, msgspec.json.encode(head).decode() + "\n")
            return True

    def set_aside(self, head: Seal) -> None:
        """Keep a head that the trail lacks as evidence, and make room for one that follows the trail as it is now."""
        with self._locked():
            if self.read() == head:
                folder = self.path.with_name(LOST_HEADS)
                folder.mkdir(mode=0o700, exist_ok=True)
                self.path.replace(folder / f"{head.position}-{head.chain_hash.hex()[:16]}.json")

    def accept_lost(self) -> list[int]:
        with self._locked():
            lost = lost_heads(self.path.parent)
            for path in lost:
                path.replace(path.with_suffix(".acknowledged"))
        return [head.position for head in lost.values()]

    @contextmanager
    def _locked(self) -> Iterator[None]:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(self.path.with_suffix(".lock")) as lock:
            fcntl.flock(lock.descriptor, fcntl.LOCK_EX)
            yield


class HeadKeeper:
    """Moves the head forward, and only ever to a seal that descends from it. Any other head is kept as evidence."""

    def __init__(self, database: Database, signer: Signer, file: HeadFile) -> None:
        self._database = database
        self._signer = signer
        self._file = file
        self._seen = -1
        self._complaint: str | None = None

    async def catch_up(self, position: int) -> None:
        """`position` is where the database says that the chain ends."""
        if position == self._seen:
            return
        try:
            while True:
                head = self._file.read()
                latest = await self._descendant(head, position)
                if latest in (head, START) or await asyncio.to_thread(self._file.swap, head, latest):
                    break
            self._complaint = None
        except HeadError as error:
            if self._complaint != str(error):
                log.error("%s Run `sayso audit verify`.", error)
            self._complaint = str(error)
        self._seen = position

    async def _descendant(self, head: Seal | None, position: int) -> Seal:
        latest = head or await audit_chain.last_seal(self._database) or START
        while seals := await audit_chain.seals_after(self._database, latest.position, SEALS_AT_ONCE):
            for seal in seals:
                if not follows(seal, latest):
                    raise HeadError(f"The audit trail does not continue the head in {self._file.path}.")
                latest = seal
            if latest.position >= position:
                break
        if latest is head:
            if (await audit_chain.last_seal(self._database) or START).position < head.position:
                raise HeadError(f"The audit trail does not continue the head in {self._file.path}.")
        elif not self._signer.trusts(latest):
            raise HeadError("The audit trail's last seal is signed by none of secret_keys.")
        return latest
