"""Verifies a pack with only the gate's public keys. Whatever the bytes, it gives the manifest or raises `PackError`.

Nothing but the manifest is parsed before its hash has been checked, and nothing is unpacked past its signed size.
"""

import io
import struct
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from hashlib import sha256
from typing import Any, BinaryIO, NamedTuple, cast
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from nacl.exceptions import CryptoError
from nacl.signing import VerifyKey

from sayso_gate.features.audit.pack import layout
from sayso_gate.features.audit.pack.layout import MANIFEST, SIGNATURE, SIGNATURE_BYTES, Manifest, PackError, Progress
from sayso_gate.features.audit.pack.proof import check_proof, parse

CHUNK_BYTES = 1 << 18
MOST_MANIFEST_BYTES = 1 << 16
MOST_LINE_BYTES = 1 << 25

_ZIP_ERRORS = BadZipFile, zlib.error, struct.error, EOFError, OSError, ValueError, OverflowError, RuntimeError
_LOCAL_HEADER = struct.Struct("<6xHH16xHH")  # flags, method, and the lengths of the name and the extra field
_HAS_DESCRIPTOR = 0x08
_END_MARK, _END_BYTES = b"PK\5\6", 22
_OUTSIDE = "The zip was changed outside its files: in a header, or before, between or after them."


class Verified(NamedTuple):
    manifest: Manifest
    zipped_anew: bool  # its files are the gate's, but the zip around them is not


def verify_pack(file: BinaryIO, keys: Mapping[str, bytes], progress: Progress = lambda _: None) -> Verified:
    """`keys` are the public ones, by their `kid`."""
    with _blaming("The zip's list of files"):
        archive = ZipFile(cast("BinaryIO", _ShortReads(file)))
    manifest, key = _signed_manifest(archive, keys)
    expected = {*manifest.files, MANIFEST, SIGNATURE}
    for name, count in Counter(entry.orig_filename for entry in archive.infolist()).items():
        if count > 1 or name not in expected:
            raise PackError(f"{name[:200]} is in the pack twice." if count > 1 else f"{name[:200]} was added.")
    for name, signed in manifest.files.items():
        progress(f"Checking {name}")
        found = sha256()
        for chunk in _read(archive, name, signed.size):
            found.update(chunk)
        if found.hexdigest() != signed.sha256:
            raise PackError(f"{name} was changed.")
    with _blaming("The zip"):
        intact = _is_signed_whole(file, key) if archive.comment else _holds_only_files(file, archive)
    if not intact:
        raise PackError(_OUTSIDE)
    progress("Checking each event against the chain")
    check_proof(manifest, _lines(archive, layout.CHAIN), _lines(archive, layout.EVENTS))
    return Verified(manifest, zipped_anew=not archive.comment)


def archive_message(file: BinaryIO) -> bytes:
    """What the zip's comment signs: every byte before it. Leaves the file at the comment."""
    left, found = file.seek(-SIGNATURE_BYTES, io.SEEK_END), sha256()
    file.seek(0)
    while chunk := file.read(min(left, CHUNK_BYTES)):
        found.update(chunk)
        left -= len(chunk)
    return layout.ARCHIVE_DOMAIN + found.digest()


def _signed_manifest(archive: ZipFile, keys: Mapping[str, bytes]) -> tuple[Manifest, bytes]:
    text = b"".join(_read(archive, MANIFEST, MOST_MANIFEST_BYTES))
    signature = b"".join(_read(archive, SIGNATURE, SIGNATURE_BYTES))
    manifest = parse(MANIFEST, text, Manifest)
    if manifest.kid not in keys:
        raise PackError(f"None of these keys signed {MANIFEST}. They may be another gate's, or from another time.")
    if not _signs(keys[manifest.kid], layout.MANIFEST_DOMAIN + text, signature):
        raise PackError(f"{MANIFEST} or {SIGNATURE} was changed.")
    if manifest.format != layout.FORMAT:
        raise PackError(f"{MANIFEST} was written by a newer release. Upgrade Sayso to verify it.")
    return manifest, keys[manifest.kid]


def _signs(key: bytes, message: bytes, hexadecimal: bytes) -> bool:
    try:
        signature = bytes.fromhex(hexadecimal.decode())
        VerifyKey(key).verify(message, signature)
    except (CryptoError, ValueError):
        return False
    return signature.hex().encode() == hexadecimal  # or a letter's case could change unnoticed


def _is_signed_whole(file: BinaryIO, key: bytes) -> bool:
    message = archive_message(file)
    return _signs(key, message, file.read(SIGNATURE_BYTES))


def _holds_only_files(file: BinaryIO, archive: ZipFile) -> bool:
    """For a zip that another program made of the same files: they must lie end to end, with nothing around them."""
    starts = {0}
    for entry in sorted(archive.infolist(), key=lambda entry: entry.header_offset):
        file.seek(entry.header_offset)
        flags, method, name, extra = _LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))
        if entry.header_offset not in starts or method != entry.compress_type or entry.comment:
            return False
        end = file.tell() + name + extra + entry.compress_size
        starts = {end + 16, end + 24} if flags & _HAS_DESCRIPTOR else {end}
    file.seek(-_END_BYTES, io.SEEK_END)
    last = file.read(_END_BYTES)
    return archive.start_dir in starts and last.startswith(_END_MARK) and last.endswith(b"\0\0")


def _read(archive: ZipFile, name: str, most: int) -> Iterator[bytes]:
    with _opened(archive, name) as member:
        if archive.getinfo(name).file_size > most:  # zipfile unpacks no more than this
            raise PackError(f"{name} was changed: it is larger than the gate made it.")
        while chunk := member.read(CHUNK_BYTES):
            yield chunk


def _lines(archive: ZipFile, name: str) -> Iterator[bytes]:
    with _opened(archive, name) as member:
        while line := member.readline(MOST_LINE_BYTES):
            if not line.endswith(b"\n"):
                raise PackError(f"{name} has a line that does not end.")
            yield line


@contextmanager
def _opened(archive: ZipFile, name: str) -> Iterator[BinaryIO]:
    if name not in archive.namelist():
        raise PackError(f"{name} is missing.")
    if archive.getinfo(name).compress_type not in (ZIP_STORED, ZIP_DEFLATED):  # others unpack without a bound
        raise PackError(f"{name} is compressed in a way that no pack is.")
    with _blaming(name), archive.open(name) as member:
        yield io.BufferedReader(cast("io.RawIOBase", member), CHUNK_BYTES)


@contextmanager
def _blaming(part: str) -> Iterator[None]:
    try:
        yield
    except _ZIP_ERRORS as error:
        raise PackError(f"{part} is damaged or cut short ({str(error)[:200] or 'it ends early'}).") from None


class _ShortReads:
    """zipfile reads the list of files at once, however long the zip says that it is."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, name)

    def read(self, size: int = -1) -> bytes:
        if size > 2 * CHUNK_BYTES:
            raise BadZipFile("it is far longer than a pack's")
        return self._file.read(size)
