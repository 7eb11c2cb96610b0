"""Where a compiled file looks for the code that it loads. A copy would still look beside its original."""

import struct
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

_MAGIC = b"\x7fELF\x02\x01"  # 64 bits and little-endian, as on every machine that the embedded Postgres is built for
_HEADER = struct.Struct("<32xQ14xHH")  # where the segments are listed, the size of an entry, and their number
_SEGMENT = struct.Struct("<I4xQQ8xQ")
_DYNAMIC_ENTRY = struct.Struct("<qQ")
_PT_LOAD, _PT_DYNAMIC, _PT_INTERP = 1, 2, 3
_DT_STRTAB, _DT_RPATH, _DT_RUNPATH = 5, 15, 29


class _Segment(NamedTuple):
    kind: int
    offset: int
    address: int
    size: int


def is_elf(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_MAGIC)) == _MAGIC


def loader(path: Path) -> Path | None:
    image = path.read_bytes()
    return next((Path(_text(image, one.offset)) for one in _segments(image) if one.kind == _PT_INTERP), None)


def rewrite_search_path(path: Path, replace: Callable[[str], str | None]) -> None:
    """Replace or drop each folder of the file's RPATH and RUNPATH. What would not fit in their place is dropped."""
    image = path.read_bytes()
    for offset in _search_paths(image):
        old = _text(image, offset)
        folders = [new for folder in old.split(":") if folder and (new := replace(folder))]
        while len(":".join(folders)) > len(old):
            folders.pop()
        if (text := ":".join(folders)) != old:
            with path.open("r+b") as file:
                file.seek(offset)
                file.write(text.encode() + b"\0")


def _search_paths(image: bytes) -> Iterator[int]:
    segments = _segments(image)
    for dynamic in (one for one in segments if one.kind == _PT_DYNAMIC):
        entries = dict(_DYNAMIC_ENTRY.iter_unpack(image[dynamic.offset : dynamic.offset + dynamic.size]))
        for address in (entries[_DT_STRTAB] + entries[tag] for tag in (_DT_RPATH, _DT_RUNPATH) if tag in entries):
            for one in segments:
                if one.kind == _PT_LOAD and one.address <= address < one.address + one.size:
                    yield address - one.address + one.offset


def _segments(image: bytes) -> list[_Segment]:
    start, size, count = _HEADER.unpack_from(image)
    return [_Segment(*_SEGMENT.unpack_from(image, start + size * number)) for number in range(count)]


def _text(image: bytes, offset: int) -> str:
    return image[offset : image.index(b"\0", offset)].decode(errors="replace")
