"""Masks a large revision once, in a worker, and keeps the result. A small one keeps its own."""

import asyncio
from collections import OrderedDict
from functools import partial

import msgspec

from sayso_gate.engine.workers import SMALL_BYTES, offload, size_of
from sayso_gate.model.request import Contents
from sayso_gate.rules.masking.contents import Shown, mask_contents
from sayso_gate.rules.masking.masker import Masker
from sayso_storage.pacing import paced

KEPT_BYTES = 64 * 1024 * 1024

_decode = msgspec.msgpack.Decoder(Shown).decode


class MaskedContents:
    """Lives as long as its masker, so a reload that adds a secret leaves nothing that shows it."""

    def __init__(self, masker: Masker) -> None:
        self._masker = masker
        self._kept: OrderedDict[str, bytes] = OrderedDict()  # encoded: parsed values can take twenty times the room
        self._under_way: dict[str, asyncio.Task[bytes]] = {}

    async def of(self, digest: str, contents: Contents) -> Shown:
        """`digest` is the revision's."""
        if kept := self._kept.get(digest):
            self._kept.move_to_end(digest)
            return await paced(partial(_decode, kept))
        if digest not in self._under_way:
            if (size := size_of(contents)) <= SMALL_BYTES:
                return mask_contents(contents, self._masker)
            self._under_way[digest] = asyncio.create_task(self._mask(digest, contents, size))
        encoded = await asyncio.shield(self._under_way[digest])  # a caller that hangs up does not waste the work
        return await paced(partial(_decode, encoded))

    async def _mask(self, digest: str, contents: Contents, size: int) -> bytes:
        try:
            self._kept[digest] = encoded = await offload(size, _encoded, contents, self._masker)
        finally:
            del self._under_way[digest]
        while sum(map(len, self._kept.values())) > KEPT_BYTES:
            self._kept.popitem(last=False)
        return encoded


def _encoded(contents: Contents, masker: Masker) -> bytes:
    return msgspec.msgpack.encode(mask_contents(contents, masker))
