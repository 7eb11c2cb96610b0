"""Every character shows, and no two texts show alike."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sayso_bot.channels.cards.text import GUTTER, readable, utf16_length, visible, visible_line
from sayso_bot.channels.cards.values import shown_argument

tricky = st.lists(
    st.sampled_from(["\n", " ", "\n" * 40, " " * 30, GUTTER, "⟨newline⟩", "\r", "\u0430", "a"]) | st.characters()
).map("".join)


def read_back(shown):
    def original(escape):
        name = escape[1]
        character = {"space": " ", "newline": "\n", "tab": "\t"}.get(name) or chr(int(name[2:], 16))
        return character * int(escape[2] or 1)

    return re.sub(r"⟨([^ ⟩]+)(?: ×(\d+))?⟩", original, shown.replace("\n" + GUTTER, "\n"))


@pytest.mark.parametrize("character", "\u202e\u200b\r\x1b\x7f\x85\xa0\u2028\u030a\u0333\u3164\ufe0f\ufeff\U000e0041")
def test_invisible_characters_become_escapes(character):
    assert visible(f"a{character}b") == f"a⟨U+{ord(character):04X}⟩b"


@pytest.mark.parametrize("text", ["rm -rf 'a b' \\n <b> ```", "Grüße, привет, 你好 🎉", ""])
def test_ordinary_text_is_unchanged(text):
    assert visible(text) == text


def test_a_foreign_lookalike_in_a_latin_word_is_escaped():
    assert visible("ex\u0430mple.com") == "ex⟨U+0430⟩mple.com"


def test_a_script_keeps_its_shape():
    assert visible("if a:\n    b\n\nc") == "if a:\n│     b\n│ \n│ c"


@pytest.mark.parametrize("filler", ["\n", " \n", ".\n", " ", "\t"])
def test_filler_pushes_nothing_out_of_sight(filler):
    shown = visible(f"ls{filler * 300}rm -r /data")
    assert shown.endswith("rm -r /data")
    assert shown.count("\n") <= 1
    assert " " * 9 not in shown


def test_length_is_counted_in_utf16_units():
    assert utf16_length("aé🎉") == 4


@settings(max_examples=300)
@given(tricky)
def test_the_original_can_be_read_back_from_printable_text(text):
    shown, line = visible(text), visible_line(text)
    assert read_back(shown) == read_back(line) == text
    assert line.isprintable()
    assert shown == shown.strip()
    assert all(further.startswith(GUTTER) for further in shown.split("\n")[1:])


@pytest.mark.parametrize(
    "text",
    [
        "    if a:\n" + " " * 32 + "b\n+            c\n \n\t\td",
        "❤\ufe0f 👩\u200d💻 🏳\ufe0f\u200d🌈 1\ufe0f\u20e3",
        "10\xa0000\xa0€",
        "می\u200cخواهم",
        "\n".join(f"- {number}" for number in range(40)),
    ],
)
def test_ordinary_writing_is_marked_only_where_marks_are_strict(text):
    assert shown_argument("body", text) == text.replace("\n", "\n" + GUTTER)
    assert all("⟨" in shown_argument(name, text) for name in ("command", "file_path", "url"))


@pytest.mark.parametrize(
    "text", ["a\u200db", "a\ufe0f", "rm\xa0-rf", "a\u202eb", "see https://a.example/1\xa00", "a" + ".\n" * 300 + "b"]
)
def test_prose_still_marks_what_could_deceive(text):
    assert "⟨" in readable(text)
