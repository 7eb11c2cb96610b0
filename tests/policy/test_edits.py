"""Bounds in words, and typed texts that keep their layout."""

import pytest

from sayso_gate.rules.bounds import in_words
from sayso_gate.rules.config.conditions import BOUND_VARIABLES, Condition
from sayso_gate.rules.edits import read_typed


@pytest.mark.parametrize(
    ("source", "shown", "words"),
    [
        ("new > 0 && new <= old", 120, "More than 0. At most 300."),
        ("(old * 2 >= new) && new != args.fee", 120, "At most 600. Not 7."),
        ("new <= old", "⟦masked⟧", "At most what was asked for."),
        ("size(new) < 20 && !new.contains('&&')", "", 'Less than 20 characters. Must not contain "&&".'),
        ("new in ['eu', 'us']", "eu", 'One of "eu", "us".'),
        ("new > 5 && new < 9 || new == 0", 6, "Must meet new > 5 && new < 9 || new == 0."),
        ("new < new * 2", 6, "Must meet new < new * 2."),
        ("true", 6, ""),
    ],
)
def test_a_bound_is_put_in_words_that_tell_no_secret(source, shown, words):
    assert in_words(Condition(source, BOUND_VARIABLES), "it", {"it": 300}, {"it": shown, "fee": 7}) == words


@pytest.mark.parametrize("text", ["    a = 0.07\n    b\n", "\ta = 0.07\r\nb\r\n", "\n a\r\nb\n0.07\n\n", "  0.07\n"])
def test_an_edit_changes_only_what_was_changed(text):
    meant = text.replace("0.07", "0.08")
    from_a_browser = meant.replace("\r\n", "\n").replace("\n", "\r\n")
    assert read_typed({"it": from_a_browser}, {"it": text}) == {"it": meant}
    for typed in (meant, meant.strip(), meant.rstrip()):
        assert read_typed({"it": typed}, {"it": text}, trimmed=True) == {"it": meant}
    assert read_typed({"it": text.strip()}, {"it": text}, trimmed=True) == {}


def test_spacing_can_be_edited_but_stray_spaces_are_dropped():
    assert read_typed({"a": "x\ny", "b": " eu \n"}, {"a": "  x\ny\n", "b": "us"}) == {"a": "x\ny", "b": "eu"}
    assert read_typed({"a": "y"}, {"a": "  x\ny\n"}, trimmed=True) == {"a": "y\n"}
