import pytest

from sayso_gate.rules.learning.patterns import Unlearnable
from sayso_gate.rules.learning.shell.programs import Word
from sayso_gate.rules.learning.shell.syntax import LONGEST_LINE, parse


def outline(line):
    return [[command.after, *(word.text for word in command.words)] for command in parse(line)]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("'a && b; $(c) > `d`'", "a && b; $(c) > `d`"),
        (r'"a\|b \$c \"d\" \\ \`"', r'a\|b $c "d" \ `'),
        (r'"end$\|other$"', r"end$\|other$"),
        ('"a != b!"', "a != b!"),
        (r"a\ b\;", "a b;"),
        (r"'it'\''s'", "it's"),
        ("'two\nlines'", "two\nlines"),
        ("''", ""),
        ("a#b", "a#b"),
        (r"\ #b", " #b"),
        ("HEAD~2^", "HEAD~2^"),
        ("stash@{0}", "stash@{0}"),
        ("'*.py'", "*.py"),
        ("résumé.txt", "résumé.txt"),
    ],
)
def test_a_word_loses_its_quotes_and_nothing_else(written, meant):
    assert parse(f"echo {written}")[0].words[1:] == [Word(meant, False)]


@pytest.mark.parametrize(("written", "meant"), [("*.py", "*.py"), ("'my docs'/a?", "my docs/a?"), ("a[0-9]", "a[0-9]")])
def test_an_unquoted_wildcard_makes_a_glob(written, meant):
    assert parse(f"ls {written}")[0].words[1:] == [Word(meant, True)]


def test_each_command_knows_what_joins_it_to_the_last():
    assert outline("a&&b||c|d|&e;f\n\ng &&\n h;\n") == [
        [";", "a"], ["&&", "b"], ["||", "c"], ["|", "d"], ["|", "e"], [";", "f"], [";", "g"], ["&&", "h"],
    ]  # fmt: skip


def test_a_comment_ends_with_its_line_whatever_it_holds():
    assert outline("# it's\na # b; c \\\nd") == [[";", "a"], [";", "d"]]


def test_a_lone_exclamation_mark_is_a_word():
    assert outline("find ! -empty") == [[";", "find", "!", "-empty"]]


def test_a_continued_line_is_one_command():
    assert outline("a \\\n  b") == [[";", "a", "b"]]


def test_words_after_a_redirection_belong_to_the_command():
    assert outline("a 2>/dev/null b 2>&1 c <in d") == [[";", "a", "b", "c", "d"]]


def test_only_an_unquoted_assignment_before_the_program_is_a_setting():
    assert parse("A='1' b C=2")[0].settings == ["A=1"]
    assert outline("'A'=1 b") == [[";", "A=1", "b"]]


@pytest.mark.parametrize(
    "line",
    [
        *("", " \n", "# a", "; a", "a;;", "a &&", "a |", "a | | b", "a &", "a & b", "A=1", "A=1\nb", ">/dev/null"),
        *("a $b", "a ${b}", "a $(b)", "a `b`", 'a "$b"', 'a "`b`"', 'a "$[1]"', "a $'b'", 'a $"b"', 'a "$\\\n(b)"'),
        *(
            "(a)",
            "{ a; }",
            "a() b",
            "a <(b)",
            "{a,b}",
            "a {b,}",
            "a {b,{c,d}}",
            "a @{1..3}",
            "a ~",
            "a b=~",
            "a b=c:~",
            "a =b",
            "a !!",
        ),
        *("a 'b", 'a "b', "a \\", "a\\\nb", "a\r", "a \r# b", "a\0", "a\xa0b", "a '\ud800'", "a '*'*", "a [!b]"),
        *("a > b", "a >> b", "a 2>b", "a >&b", "a >|b", "a <>b", "a <<b", "a <<<b", "a <&3", "a 3</dev/null"),
        *("a >/dev/null2", "a >/dev/null/b", "a 2>&1b", "a 12>/dev/null", "a {b}>/dev/null", "a &>/dev/null b"),
    ],
)
def test_all_other_syntax_is_refused(line):
    with pytest.raises(Unlearnable):
        parse(line)


def test_a_line_past_the_limit_is_refused():
    assert parse("a" * LONGEST_LINE)
    with pytest.raises(Unlearnable, match="too long"):
        parse("a" * (LONGEST_LINE + 1))
