"""The hook's stand-ins for the standard library give what the real modules give."""

import json

import pytest

from sayso.hook import lean_json, lean_stdlib

VALUE = {"z": [1, -0.0, 1e22, 2**70, None, True, ("t",)], "a": {"é\U0001f600": '"\\\n\0\ud800'}, "n": float("-inf")}


@pytest.mark.parametrize("options", [{}, {"sort_keys": True}, {"ensure_ascii": False, "separators": (",", ":")}])
def test_json_is_written_alike(options):
    assert lean_json.dumps(VALUE, **options) == json.dumps(VALUE, **options)
    with pytest.raises(TypeError, match="set is not JSON serializable"):
        lean_json.dumps([set()], **options)


@pytest.mark.parametrize(
    "text",
    [
        *(json.dumps(VALUE), ' {"a": 1, "a": NaN}\r\n', '\ufeff{"a": "é"}', "1", '"\ud800"'),
        *("", "{} x", '{"a": 1,}', '"\n"', "\x0c[]", "01", "[" * 100_000),
    ],
    ids=lambda text: ascii(text[:20]),
)
def test_json_is_read_or_refused_alike(text):
    def outcome(loads, given):
        try:
            return repr(loads(given))
        except (ValueError, RecursionError) as error:
            return type(error), str(error)

    for given in (text, *(text.encode(encoding, "surrogatepass") for encoding in ("utf-8", "utf-16", "utf-16-le"))):
        assert outcome(lean_json.loads, given) == outcome(json.loads, given)


def test_a_named_tuple_has_its_fields_and_defaults():
    class Pair(lean_stdlib.NamedTuple):
        left: int
        right: int = 2

    assert (Pair(1), Pair(right=3, left=1).right, Pair(1)._replace(left=0)) == ((1, 2), 3, (0, 2))
    for wrong in (Pair, lambda: Pair(1, 2, 3), lambda: Pair(1, other=2)):
        with pytest.raises(TypeError):
            wrong()
