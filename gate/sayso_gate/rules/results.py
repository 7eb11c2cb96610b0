"""Turns the bytes of an upstream's answer into a result: text of a bounded size, without the credential."""

import codecs
import zlib
from contextlib import suppress
from dataclasses import dataclass, field, replace

from sayso_gate.model.call import CallResult
from sayso_gate.rules.scrubbing import SCRUBBED, scrub

LARGEST_RESULT_BYTES = 256 * 1024

_UTF_8 = "utf-8-sig"
GZIP_MAGIC = b"\x1f\x8b"
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS
_MOST_WRAPPINGS = 3
_NO_CHARSETS = ("idna", "punycode", "undefined", "unicode-escape", "raw-unicode-escape")  # though Python has them


@dataclass(frozen=True, slots=True)
class Answer:
    status: int
    body: bytes = field(repr=False)
    cut: bool = False
    charset: str | None = None
    content_encoding: str = ""


def decompressed(answer: Answer) -> Answer:
    """What cannot be unpacked cannot be scrubbed either, so it is left out."""
    body, cut = answer.body, answer.cut
    is_packed = answer.content_encoding.strip().lower() not in ("", "identity")
    for _ in range(_MOST_WRAPPINGS):
        if not body or not (is_packed or body.startswith(GZIP_MAGIC)):
            return replace(answer, body=body, cut=cut, content_encoding="")
        unpacker, is_packed = zlib.decompressobj(_GZIP_OR_ZLIB), False
        try:
            body = unpacker.decompress(body, LARGEST_RESULT_BYTES + 1)
        except zlib.error:
            break
        cut = cut or not unpacker.eof or bool(unpacker.unused_data)
    return Answer(answer.status, b"", cut=True)


def result_of(answer: Answer, secret: str | None) -> CallResult:
    """Of an answer that is not compressed."""
    body, cut = answer.body[:LARGEST_RESULT_BYTES], answer.cut or len(answer.body) > LARGEST_RESULT_BYTES
    charset = _charset(answer)
    if secret and charset != _UTF_8:
        # Read by the wrong charset, the secret would become other characters, which anyone could turn back.
        as_told, as_usual = (scrub(body.decode(each, "replace"), secret) for each in (charset, _UTF_8))
        if as_usual.count(SCRUBBED) > as_told.count(SCRUBBED):
            charset = _UTF_8
    return text_result(answer.status, body.decode(charset, "replace"), secret, cut=cut)


def text_result(status: int, text: str, secret: str | None, *, cut: bool = False) -> CallResult:
    text, cut = _bounded(text, cut)
    if secret:
        text, cut = _bounded(scrub(text, secret, cut=cut), cut)  # the mark may be longer than what it replaces
    return CallResult(status, text, cut)


def _bounded(text: str, cut: bool) -> tuple[str, bool]:
    """Also without NULs and lone surrogates, which not every reader of JSON takes."""
    data = text.replace("\0", "").encode(errors="replace")
    return data[:LARGEST_RESULT_BYTES].decode(errors="ignore"), cut or len(data) > LARGEST_RESULT_BYTES


def _charset(answer: Answer) -> str:
    if answer.body.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if answer.body.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    with suppress(LookupError, ValueError):
        name = codecs.lookup(answer.charset or "utf-8").name
        if name not in ("utf-8", *_NO_CHARSETS):
            b" ".decode(name, "replace")  # raises for a codec that makes no text
            return name
    return _UTF_8
