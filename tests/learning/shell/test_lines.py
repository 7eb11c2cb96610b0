import pytest

from sayso_gate.rules.learning.patterns import Family, Pattern, Unlearnable
from tests.support.shell_lines import cover_line


def cover(line, cwd="/data/x", prefixes=()):
    return cover_line(line, workspace="/data/x", cwd=cwd, prefixes=prefixes)


def names(line, **options):
    return [pattern.name for pattern in cover(line, **options).patterns]


def test_every_program_of_a_line_is_reported_once():
    assert names("cd src && ls | cat; ls") == ["ls", "cat"]


def test_a_line_of_nothing_but_cd_has_a_pattern():
    assert cover("cd src").patterns == (Pattern(Family.SHELL_READER, "cd"),)


@pytest.mark.parametrize(
    "line",
    [
        *("timeout 5 ls", "timeout -k 1 -s KILL 2.5m ls", "nice ls", "nice -n 5 timeout 1 ls", "env LANG=C ls"),
        *("LC_ALL=C ls", "LANG=en_US.UTF-8 ls", "ls 2>&1", "ls >/dev/null 2>&1", "ls &>/dev/null", "ls </dev/null"),
    ],
)
def test_harmless_wrappers_and_redirections_are_seen_through(line):
    assert names(line) == ["ls"]


@pytest.mark.parametrize(
    "line",
    [
        *("ls; rm a", "ls || rm a", "ls | sh", "ls\nrm a", "./ls", "l?", "sudo ls", "timeout 5 rm a", "timeout 5"),
        *("timeout ls", "nice -n -5 ls", "PATH=bin ls", "env PATH=bin ls", "LC_ALL=../a ls", "'LC_ALL=C' ls"),
        *("timeout 5 LC_ALL=C ls", "cat .env", "cat ../y/a", "cat < /etc/hosts", "cat < .env", "cat '~/a'"),
        *("cd", "cd -", "cd ''", "cd -P src", "cd a b", "cd s*", "cd ..", "cd .git", "cd src | ls", "ls | cd src"),
        *("CDPATH=/ cd etc", "timeout 5 cd src"),
    ],
)
def test_one_uncovered_part_makes_the_line_ask(line):
    with pytest.raises(Unlearnable):
        cover(line)


@pytest.mark.parametrize(
    ("line", "files"),
    [
        ("cd a && cat f", {"a/f"}),
        ("cd a; cat f", {"f", "a/f"}),
        ("cd a || cat f", {"f"}),
        ("cd a && ls || cat f", {"f", "a/f"}),
        ("cd a || cd b && cat f", {"a/f", "b/f"}),
        ("ls || cd a && cat f", {"f", "a/f"}),
        ("cd a && ls | cat f", {"a/f"}),
        ("cd a && cd b && cat < f", {"a/b/f"}),
        ("cd a && cat ../f", {"a/../f"}),
        ("cd a/.. && cat f", {"f", "a/../f"}),
    ],
)
def test_a_path_is_reported_from_every_folder_that_the_shell_could_be_in(line, files):
    assert {path for path in cover(line).paths if path.endswith("/f")} == {f"/data/x/{file}" for file in files}


@pytest.mark.parametrize("line", ["cd a; cat ../f", "cd a || cat ../f", "cd a && ls; cat ../f", "ls || cd a && cd .."])
def test_a_path_that_is_inside_only_if_cd_succeeds_asks(line):
    with pytest.raises(Unlearnable, match="outside the workspace"):
        cover(line)


@pytest.mark.parametrize("glob", ["*.md", "src/*", "src/*/test_*.py", "a[0-9].txt", "README*", "src/conf*.py"])
def test_a_glob_is_reported_for_the_client_to_expand(glob):
    assert cover(f"cat {glob}").globs == (f"/data/x/{glob}",)


@pytest.mark.parametrize(
    "glob",
    [".en*", ".*", "a/.?/b", "*.pem", "*.pe?", "a.*", "*env", "id_*", "i?_rsa", "secret*", "cred*.json", "/data/x*/a",
     "../*", "a/**/../f"],
)  # fmt: skip
def test_a_glob_that_aims_at_a_secret_or_outside_asks(glob):
    with pytest.raises(Unlearnable):
        cover(f"cat {glob}")


def test_a_glob_that_could_become_a_harmful_flag_asks():
    assert names("sort ./*.txt") == ["sort"]
    with pytest.raises(Unlearnable):
        cover("sort *.txt")


def test_a_searched_folder_is_reported_with_all_beneath_it():
    assert cover("grep -r a src").globs == ("/data/x/src/**",)
    assert cover("grep -r a .").globs == ("/data/x/**",)


def test_a_recursive_glob_is_not_reported_as_a_search():
    assert cover("cat src/**").globs == ("/data/x/src/**/*",)


def test_a_folder_named_like_a_glob_stays_literal():
    assert cover("cd '[id]' && cat a*.py").globs == ("/data/x/[[]id]/a*.py",)


def test_a_small_write_is_learned_by_its_words_and_folder():
    (pattern,) = cover("mkdir out").patterns
    assert pattern.family is Family.SHELL_WRITE
    assert "out" not in pattern.name
    assert cover("mkdir  'out' 2>&1").patterns == (pattern,)
    for other in (cover("mkdir other"), cover("cd a && mkdir out"), cover("mkdir out", cwd="/data/x/a")):
        assert other.patterns != (pattern,)


def test_an_opted_in_prefix_is_one_pattern_whatever_follows():
    for line in ("make test", "cd a && timeout 9 make test -j4 --file=b/c d.py::e"):
        assert cover(line, prefixes=["", "make", "make test"]).patterns == (Pattern(Family.SHELL_WRITE, "make test"),)


@pytest.mark.parametrize(
    "line",
    ["make deploy", "make tests", "make test ../y", "make test --file=/etc/a", "make test -f/etc/a", "make test A=.env",
     "make test a,/etc", "make test https://example.com", "make test *", "cat a | make test", "make test; rm a"],
)  # fmt: skip
def test_a_prefix_covers_no_other_command_and_no_outside_path(line):
    with pytest.raises(Unlearnable):
        cover(line, prefixes=["", "make test"])


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("".join(f"cd d{number}; " for number in range(50)) + "ls", "too often"),
        ("cat " + " ".join(f"f{number}" for number in range(500)), "too many paths"),
        ("ls | " * 2000 + "ls", "too long"),
    ],
    ids=["folders", "paths", "length"],
)
def test_a_line_that_would_be_costly_to_judge_asks(line, reason):
    with pytest.raises(Unlearnable, match=reason):
        cover(line)
