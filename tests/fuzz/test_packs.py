"""A changed pack never verifies. Its hashes shield the proof's reader, so that is also given changed lines directly."""

import io
import json
from base64 import b64decode, b64encode
from contextlib import suppress
from hashlib import sha256
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import msgspec
from hypothesis import strategies as st
from msgspec.structs import astuple
from nacl.signing import SigningKey

from sayso_gate.features.audit.chain import START, Signer
from sayso_gate.features.audit.pack import layout
from sayso_gate.features.audit.pack.layout import Batch, File, Link, Manifest, PackedEvent, PackError, Period, time_of
from sayso_gate.features.audit.pack.proof import check_proof
from sayso_gate.features.audit.pack.reader import archive_message, verify_pack
from sayso_gate.model.keys import Keys
from sayso_storage.audit.chain import ERASURE
from sayso_storage.audit.content import SALT_BYTES
from tests.support.fuzzing import fuzz

SIGNER = Signer(Keys([b"m" * 32], b"l" * 32))
KEY = SigningKey(b"k" * 32)
PUBLISHED = {"kid": bytes(KEY.verify_key)}
ERASED, ERASURE_ID = 2, 5
ODD_VALUES = [None, True, 0, 1, 2, 5, -1, 2**63, 2**64, 1.5, "", "AA==", ERASURE, "9999-12-31T23:59:59-23:59", [], {}]

encode = msgspec.json.encode


def trail():
    """Six events under three seals. The fifth records the erasure of the second."""
    links, events = [], []
    for n in range(1, 7):
        kind, content = (ERASURE, {"events": [ERASED]}) if n == ERASURE_ID else ("approved", {"amount": n})
        at, salt = (n * 10**6).to_bytes(8), bytes([n]) * SALT_BYTES
        links.append(Link(n, n, at, kind, "r", sha256(salt + encode(content)).digest()))
        held = {"erased_by": ERASURE_ID} if n == ERASED else {"content": msgspec.Raw(encode(content)), "salt": salt}
        events.append(PackedEvent(n, n, time_of(at), kind, "r", accounts_for=(ERASED,) * (kind == ERASURE), **held))
    seal, batches = START, []
    for pair in (links[:2], links[2:4], links[4:]):
        seal = SIGNER.seal(seal, list(map(astuple, pair)))
        batches.append(Batch(seal, pair))
    return {layout.CHAIN: list(map(encode, batches)), layout.EVENTS: list(map(encode, events))}


LINES = trail()
PROOF = {name: b"".join(line + b"\n" for line in lines) for name, lines in LINES.items()}
MANIFEST = Manifest(
    format=layout.FORMAT,
    kid="kid",
    made_at=time_of(b"\1" * 4),
    period=Period(),
    requests=1,
    events=6,
    erased=1,
    unsealed=0,
    gaps=0,
    trail_end=6,
    seal_before=None,
    seal_keys=SIGNER.public_keys,
    files={name: File(len(data), sha256(data).hexdigest()) for name, data in PROOF.items()},
)


def signature(message):
    return KEY.sign(message).signature.hex().encode()


def zipped(files, *, signed):
    out = io.BytesIO()
    with ZipFile(out, "w") as archive:
        for name, data in files.items():
            archive.writestr(ZipInfo(name), data, ZIP_DEFLATED)
        archive.comment = bytes(layout.SIGNATURE_BYTES * signed)
    if signed:
        out.write(signature(archive_message(out)))
    return out.getvalue()


FILES = PROOF | {
    layout.MANIFEST: encode(MANIFEST),
    layout.SIGNATURE: signature(layout.MANIFEST_DOMAIN + encode(MANIFEST)),
}
PACK, ZIPPED_ANEW = zipped(FILES, signed=True), zipped(FILES, signed=False)


@st.composite
def spliced(draw, data):
    """With some bytes overwritten, put in or taken out, often in a zip's headers."""
    headers = [at for at in range(len(data)) if data.startswith(b"PK", at)] or [0]
    near_header = st.builds(int.__add__, st.sampled_from(headers), st.integers(0, 46))
    at = draw(st.integers(0, len(data)) | near_header)
    new = draw(st.binary(max_size=4) | st.sampled_from([b"\xff" * 2, b"\xff" * 4, bytes(4)]))
    return data[:at] + new + data[at + draw(st.sampled_from([len(new), len(new), 0, 1, len(data)])) :]


@st.composite
def reworded(draw, value):
    """With one part of the JSON replaced or left out."""
    if not (value and isinstance(value, dict | list)):
        return draw(st.sampled_from(ODD_VALUES))
    changed = value.copy()
    key = draw(st.sampled_from([*value, "erased_by"] if isinstance(value, dict) else range(len(value))))
    if isinstance(value, dict) and key not in value:
        changed[key] = draw(st.sampled_from(ODD_VALUES))
    elif draw(st.integers(0, 5)):
        changed[key] = draw(reworded(value[key]))
    else:
        del changed[key]
    return changed


@st.composite
def changed_lines(draw):
    files = {name: list(lines) for name, lines in LINES.items()}
    for name in draw(st.sets(st.sampled_from(list(files)), min_size=1)):
        lines = files[name]
        at = draw(st.integers(0, len(lines) - 1))
        line = reworded(json.loads(lines[at])).map(encode) | spliced(lines[at]) | st.sampled_from(LINES[name])
        lines[at : at + 1] = draw(st.lists(line, max_size=2))
    return files


def verified(pack):
    with suppress(PackError):
        return verify_pack(io.BytesIO(pack), PUBLISHED)
    return None


def is_proven(chain, events):
    with suppress(PackError):
        check_proof(MANIFEST, chain, events)
        return True
    return False


def told_by(events):
    decoded = (msgspec.json.decode(line, type=PackedEvent) for line in events)
    return [(it.id, it.at, it.kind, it.request_id, bytes(it.content), it.erased_by) for it in decoded]


def test_the_unchanged_pack_verifies():
    assert verified(PACK) == (MANIFEST, False)
    assert verified(ZIPPED_ANEW) == (MANIFEST, True)


@fuzz(spliced(PACK), examples=100)
def test_a_pack_with_changed_bytes_never_verifies_as_the_gates_zip(pack):
    """Cutting the zip's signature off cleanly leaves the same files, zipped anew."""
    assert verified(pack) == {PACK: (MANIFEST, False), ZIPPED_ANEW: (MANIFEST, True)}.get(pack)


@fuzz(spliced(ZIPPED_ANEW), examples=100)
def test_a_zip_made_anew_verifies_only_with_the_same_files(pack):
    if verified(pack):
        with ZipFile(io.BytesIO(pack)) as archive:
            assert {name: archive.read(name) for name in archive.namelist()} == FILES


@fuzz(st.sampled_from(list(FILES)), st.data())
def test_a_changed_file_never_verifies(name, data):
    files = FILES | {name: data.draw(spliced(FILES[name]))}
    assert bool(verified(zipped(files, signed=False))) == (files == FILES)


@fuzz(changed_lines(), examples=100)
def test_a_proof_holds_only_for_the_events_that_were_sealed(files):
    if is_proven(files[layout.CHAIN], files[layout.EVENTS]):
        assert told_by(files[layout.EVENTS]) == told_by(LINES[layout.EVENTS])


def test_content_cannot_hide_in_the_salt():
    first, *others = LINES[layout.EVENTS]
    event = json.loads(first)
    event["salt"] = b64encode(b64decode(event["salt"]) + encode(event.pop("content"))).decode()
    assert not is_proven(LINES[layout.CHAIN], [encode(event), *others])
