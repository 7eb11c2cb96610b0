"""The backup file: one line that names the format, then a gzip stream of frames, each with its length in front.

The first frame is the manifest. Each table follows as the frames of a binary COPY, closed by an empty frame.

The line is `sayso backup, format 1`, and a length is four bytes, big-endian. The file holds no key.
"""

import gzip
import struct
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

import msgspec

from sayso_storage.db.errors import StorageError
from sayso_storage.files import private_draft

_NAME = b"sayso backup, format "
_FIRST_LINE = _NAME + b"1\n"
_LENGTH = struct.Struct("!I")
_LARGEST_FRAME = 64 * 1024 * 1024


class Manifest(msgspec.Struct, frozen=True):
    taken_at: datetime
    migrations: list[str]  # their checksums
    sealed_lookup_key: bytes  # encrypted; opening it proves that the keys fit
    tables: dict[str, list[str]]  # with their columns, in the order of the file
    sequences: dict[str, int] = {}  # the last value of each that has been used; an identity follows its column


@contextmanager
def writing(path: Path) -> Iterator[Callable[[bytes], None]]:
    """Yields a function that writes a frame. The file appears whole, readable by its owner alone, or not at all."""
    with private_draft(path) as draft:
        _keep_other_files(path)
        draft.write(_FIRST_LINE)
        # Most of it is ciphertext, which does not compress. Gzip is here for its checksum.
        with gzip.GzipFile("", "wb", compresslevel=0, fileobj=draft) as stream:

            def write(frame: bytes) -> None:
                stream.write(_LENGTH.pack(len(frame)) + frame)

            yield write


def _keep_other_files(path: Path) -> None:
    if not path.exists():
        return
    if path.is_file():
        with path.open("rb") as file:
            if file.read(len(_NAME)) in (_NAME, b""):
                return
    raise StorageError(f"{path} exists and is not a backup. Choose another name.")


def read_frames(path: Path) -> Iterator[bytes]:
    """Damage may show only after the last frame, where gzip keeps its checksum."""
    try:
        with path.open("rb") as file:
            first_line = file.readline(len(_FIRST_LINE))
            if not first_line.startswith(_NAME):
                raise StorageError(f"{path} is not a Sayso backup.")
            if first_line != _FIRST_LINE:
                raise StorageError(f"{path} is in a format that this release does not know. Upgrade Sayso.")
            with gzip.GzipFile(fileobj=file) as stream:
                while head := stream.read(_LENGTH.size):
                    [length] = _LENGTH.unpack(head)
                    if length > _LARGEST_FRAME:
                        raise _damaged(path)
                    yield stream.read(length)
    except (gzip.BadGzipFile, zlib.error, EOFError, struct.error):
        raise _damaged(path) from None
    except OSError as error:
        raise StorageError(f"Cannot read {path}: {error.strerror}.") from None


def checked_manifest(path: Path) -> Manifest:
    """The manifest of a file that has been read to its end and found whole."""
    frames = read_frames(path)
    try:
        manifest = msgspec.json.decode(next(frames, b""), type=Manifest)
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise _damaged(path) from None
    if sum(not frame for frame in frames) != len(manifest.tables):
        raise _damaged(path)
    return manifest


def _damaged(path: Path) -> StorageError:
    return StorageError(f"{path} is damaged or cut short. Nothing was restored.")
