"""However an upstream echoes the credential, the result does not hold it."""

import gzip
import html
import json
import zlib
from base64 import b64encode, encodebytes, urlsafe_b64encode
from urllib.parse import quote, quote_plus

import pytest

from sayso_gate.model.call import CallResult
from sayso_gate.rules.results import LARGEST_RESULT_BYTES, Answer, decompressed, result_of
from sayso_gate.rules.scrubbing import SCRUBBED, scrub

KEY = 'sk_live/4eC39+Hq&Ly"jW>>>Dar%41jt T1zdp7dc???Z'
ECHOES = {
    "plain": KEY,
    "percent": quote(KEY),
    "form": quote_plus(KEY),
    "percent twice": quote(quote(KEY, safe="")),
    "all percent": "".join(f"%{ord(each):02x}" for each in KEY),
    "json": json.dumps(KEY)[1:-1].replace("/", "\\/").replace("&", "\\u0026"),
    "json twice": json.dumps(json.dumps(KEY)[1:-1])[1:-1],
    "all json": "".join(f"\\u{ord(each):04X}" for each in KEY),
    "html": html.escape(KEY),
    "html in json": html.escape(KEY).replace("&", "\\u0026"),
    "html numbers": "".join(f"&#{ord(each)};" for each in KEY),
    "html hex": "".join(f"&#x{ord(each):X};" for each in KEY),
    "hex": KEY.encode().hex(),
    "hex pairs": KEY.encode().hex(":").upper(),
    "base64": b64encode(KEY.encode()).decode(),
    "base64 in a URL": quote(b64encode(KEY.encode()), safe=""),
}


def result(body, **fields):
    return result_of(decompressed(Answer(200, body, **fields)), KEY)


@pytest.mark.parametrize("echo", ECHOES.values(), ids=ECHOES)
def test_an_echo_goes_and_its_surroundings_stay(echo):
    assert scrub(f"50%25 <{echo}> &amp; <{echo}>", KEY) == f"50%25 <{SCRUBBED}> &amp; <{SCRUBBED}>"


@pytest.mark.parametrize("echo", ECHOES.values(), ids=ECHOES)
def test_a_cut_inside_an_echo_leaves_none_of_it(echo):
    for length in range(1, len(echo)):
        assert scrub(f"<<{echo[:length]}", KEY, cut=True) in ("<<", f"<<{SCRUBBED}"), length


@pytest.mark.parametrize("encode", [b64encode, urlsafe_b64encode, encodebytes])
@pytest.mark.parametrize("before", range(3))
def test_base64_is_found_wherever_the_credential_starts(encode, before):
    echo = encode(b"x" * (30 + before) + KEY.encode() + b"end").decode()
    start, end = scrub(echo, KEY).split(SCRUBBED)
    assert len(start) <= 43
    assert len(end) <= 9


def test_the_parts_of_a_basic_credential_go_too():
    assert scrub("bad key sk_test_123456", b64encode(b"sk_test_123456:").decode()) == f"bad key {SCRUBBED}"


# With no time in it, as it is part of a test's id, on which parallel workers must agree.
GZIPPED = gzip.compress(KEY.encode(), mtime=0)


@pytest.mark.parametrize(
    ("body", "fields"),
    [
        (GZIPPED, {"content_encoding": "GZIP"}),
        (GZIPPED, {}),
        (gzip.compress(GZIPPED, mtime=0), {"content_encoding": "gzip, gzip"}),
        (zlib.compress(KEY.encode()), {"content_encoding": "deflate"}),
        (KEY.encode("utf-16"), {}),
        (KEY.encode("utf-32"), {}),
        (KEY.encode("utf-16-be"), {}),
        (KEY.encode("utf-16-le"), {"charset": "UTF-16LE"}),
        (KEY.encode("cp037"), {"charset": "cp037"}),
        *((KEY.encode(), {"charset": wrong}) for wrong in ("utf-16", "cp037", "zlib", "idna", "no such thing")),
    ],
)
def test_compression_and_charsets_hide_nothing(body, fields):
    assert result(body, **fields) == CallResult(200, SCRUBBED)


def test_other_text_comes_through_unchanged():
    text = '{"note": "café 100%25 \\u00e9 &amp; sk_live"}'
    assert result(text.encode()) == result(text.encode("latin-1"), charset="iso-8859-1") == CallResult(200, text)


def test_what_cannot_be_unpacked_is_left_out():
    assert result(b"\x0b\x02\x80" + KEY.encode(), content_encoding="br") == CallResult(200, "", cut=True)


def test_a_result_is_cut_only_past_its_size():
    full = b"." * LARGEST_RESULT_BYTES
    assert result(full) == CallResult(200, full.decode())
    assert result(full + b".") == result(gzip.compress(full * 20)) == CallResult(200, full.decode(), cut=True)
    assert result(full[20:] + KEY.encode()) == CallResult(200, full[20:].decode(), cut=True)
