"""A set-up on its way between two accounts: one packs it into a stream, and the other unpacks that.

It is copied, never renamed: whoever had a file open, or linked, would keep their hold on it.
"""

import asyncio
import io
import os
import shutil
import tarfile
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from sayso.home import REQUESTER_KEY_FILE, URL_FILE
from sayso_bot.cli.terminal import Failure
from sayso_storage.backup.witness import Witness
from sayso_storage.embedded.lock import FileLock

DATABASE = "postgres"

_WITNESS = f"{DATABASE}/witness"
_DRAFT = "arriving"
_LOCK_SECONDS = 3  # Postgres outlives its gate for a moment


def pack(home: Path, names: Iterable[str], texts: Mapping[str, str], stream: BinaryIO) -> None:
    """`names` are in `home`, and `texts` become further files."""
    with _database_at_rest(home), tarfile.open(fileobj=stream, mode="w|", dereference=True) as archive:
        # With no witness, the copy counts as the original, and its open requests live on.
        left_out = None if Witness(home / _WITNESS).is_copy() else _WITNESS
        for name in names:
            archive.add(home / name, name, filter=lambda entry: None if entry.name == left_out else entry)
        for name, text in texts.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text.encode())
            archive.addfile(entry, io.BytesIO(text.encode()))


def unpack(home: Path, stream: BinaryIO) -> None:
    """Into a draft, since only the packer knows whether the stream is whole."""
    draft = home / _DRAFT
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(parents=True)
    with tarfile.open(fileobj=stream, mode="r|") as archive:
        for entry in archive:
            target = (draft / entry.name).resolve()
            if not target.is_relative_to(draft.resolve()):
                raise Failure(f"{entry.name} lies outside the set-up.")
            if entry.isdir():
                target.mkdir()
            elif entry.isfile() and (content := archive.extractfile(entry)):
                with target.open("wb") as file:
                    shutil.copyfileobj(content, file)
                    file.flush()
                    os.fsync(file.fileno())
    stream.read()  # the padding, which the packer is still writing


def settle(home: Path) -> list[str]:
    """Put what was unpacked in its place. Returns the new names of whatever was in the way."""
    set_aside = []
    for arrived in list((home / _DRAFT).iterdir()):
        place = home / arrived.name
        if os.path.lexists(place) and place.name not in (URL_FILE, REQUESTER_KEY_FILE):
            set_aside.append(str(place.rename(f"{place}.before-{time.time_ns()}")))
        arrived.replace(place)
    (home / _DRAFT).rmdir()
    return set_aside


@contextmanager
def _database_at_rest(home: Path) -> Iterator[None]:
    with ExitStack() as locks:
        for name in ("gate.lock", "server.lock") if (home / DATABASE).exists() else ():
            lock = locks.enter_context(FileLock(home / DATABASE / name))
            if not asyncio.run(lock.acquire_within(_LOCK_SECONDS)):
                raise Failure(f"A gate or a command is using {home}. Stop `sayso serve`, and try again.")
        yield
