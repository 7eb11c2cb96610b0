"""Input on either side of each limit."""

import gzip
import io

import pytest
import pytest_asyncio

from tests.support.harness import running_gate

pytestmark = pytest.mark.asyncio(loop_scope="module")

LIMIT = 4 * 1024 * 1024


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def gate(new_database, tmp_path_factory):
    async with running_gate(new_database(), tmp_path_factory.mktemp("limits")) as gate:
        yield gate


def body_with(value):
    return b'{"action": {"tool": "t", "args": {"value": %b}}}' % value


def nested(depth):
    lists = depth - 3  # the body, the action and its arguments are the first three levels
    return b"[" * lists + b"]" * lists


def send(gate, data, **headers):
    return gate.call("agent", "POST", "/v1/requests", data=data, headers=headers)


async def chunks_of(body):
    for start in range(0, len(body), 65536):
        yield body[start : start + 65536]


@pytest.mark.parametrize("wrap", [io.BytesIO, chunks_of])
@pytest.mark.parametrize(("size", "status"), [(LIMIT, 201), (LIMIT + 1, 413)])
async def test_a_body_may_be_exactly_four_mebibytes(gate, wrap, size, status):
    (await send(gate, wrap(body_with(b"1").ljust(size)))).expect(status)


async def test_the_limit_holds_after_decompression(gate):
    packed = gzip.compress(body_with(b"1").ljust(2 * LIMIT))
    assert (await send(gate, packed, **{"Content-Encoding": "gzip"})).refusal == (413, "too_large")


@pytest.mark.parametrize(
    ("code", "values"),
    {
        "too_deep": [nested(33), nested(100_000)],
        "too_dense": [b"[" + b"[]," * 300_000 + b"[]]"],
        "duplicate_key": [b'{"a": 1, "a": 1}', rb'{"a": 1, "\u0061": 2}'],
        "bad_character": [rb'"\u0000"', rb'{"\u0000": 1}', rb'"\ud800"', rb'["\uDC00\uD800"]'],
        "bad_number": [b"NaN", b"-Infinity", b"1e999", b"9007199254740992", b"-9007199254740992.0", b"9" * 5000],
        "bad_json": [b'"\0"', b'"\xed\xa0\x80"', b'"\xff"', b"", b"01"],
    }.items(),
)
async def test_a_value_past_a_limit_is_refused_with_its_cause(gate, code, values):
    for value in values:
        assert (await send(gate, body_with(value))).refusal == (400, code), value[:40]


async def test_a_value_just_inside_a_limit_is_kept(gate):
    (await send(gate, body_with(nested(32)))).expect(201)
    (await send(gate, b"\xef\xbb\xbf" + body_with(b"1") + b"\r\n")).expect(201)
    args = {"numbers": [2**53 - 1, 1 - 2**53, 0.1], "text": "😀 \\u0000 " + "[" * 40}
    assert (await gate.get(await gate.ask(args=args)))["action"]["args"] == args


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"action": None}, "action"),
        ({"action": {"tool": "", "args": {}}}, "tool"),
        ({"action": {"tool": "t", "args": []}}, "args"),
        ({"action": {"tool": "t", "args": {}, "unseen": 1}}, "unseen"),
        ({"action": {"tool": "t", "args": {}, "preconditions": {"price": 1}}}, "preconditions"),
        ({"expires_in": 0}, "expires_in"),
        ({"expires_in": True}, "expires_in"),
        ({"status": "approved"}, "status"),
    ],
)
async def test_a_wrong_field_is_named(gate, fields, named):
    reply = await gate.call("agent", "POST", "/v1/requests", {"action": {"tool": "t", "args": {}}} | fields)
    assert named in reply.expect(422)["detail"]


async def test_a_wrong_query_or_method_gets_a_problem(gate):
    one = "/" + (await gate.ask())["id"]
    for path in ("?status=done", "?limit=0", "?limit=201", "?after=%00", f"{one}?wait=-1", f"{one}?wait=nan"):
        assert (await gate.call("agent", "GET", f"/v1/requests{path}")).refusal == (422, "invalid"), path
    assert (await gate.call("first", "GET", f"/v1/requests{one}/decisions")).refusal == (405, "method_not_allowed")
