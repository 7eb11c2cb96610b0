"""The table of programs and the script grammars. Every command here is only classified, never run."""

import shlex

import pytest

from sayso_gate.rules.learning.patterns import Family, Unlearnable
from sayso_gate.rules.learning.shell.programs import KINDS, Word, read_program
from sayso_gate.rules.learning.shell.programs_table import ALIASES, ENTRIES


def read(command):
    """A word that starts with `§` stands for an unquoted glob."""
    return read_program([Word(text.removeprefix("§"), text.startswith("§")) for text in shlex.split(command)])


def texts(words):
    return " ".join(word.text for word in words)


def is_accepted(command):
    try:
        read(command)
    except Unlearnable:
        return False
    return True


def accepted_of(commands):
    return [command for command in commands.strip().splitlines() if is_accepted(command)]


def test_the_table_uses_only_known_kinds_and_gives_each_option_one_meaning():
    for name, entry in ENTRIES.items():
        slots = " ".join([entry.operands, *entry.operands_with.values()]).split()
        assert {*entry.takes.values(), *entry.attached.values(), *(slot.rstrip("?*") for slot in slots)} <= KINDS, name
        options = [*entry.flags, *entry.takes, *entry.attached]
        assert len(options) == len(set(options)), name
        assert {*entry.operands_with, *entry.recursive} <= set(options), name
    assert set(ALIASES.values()) <= set(ENTRIES)


@pytest.mark.parametrize(
    ("command", "name", "reads", "searches"),
    [
        ("ls src -la", "ls", "src", ""),
        ("head -20 a -n5 b", "head", "a b", ""),
        ("egrep -inA3 /etc/passwd a", "grep", "a", ""),
        ("grep -e x a -f list", "grep", "list a", ""),
        ("grep -rn x §--include=*.py", "grep", ".", "."),
        ("grep -- -r a", "grep", "a", ""),
        ("rg -t py x src", "rg", "src", "src"),
        ("diff a b", "diff", "a b", "a b"),
        ("find a ( -name x -o -newer b ) -print", "find", "b a", ""),
        ("sed -n -e 1p a b", "sed", "a b", ""),
        ("jq --arg k v . a", "jq", "a", ""),
        ("[ -f a ]", "[", "a", ""),
        ("git --no-pager -C sub log -5 --oneline -- a", "git log", "sub sub/a", ""),
        ("git show HEAD~2:src/a.py", "git show", "src/a.py", ""),
        ("git log -L 1,5:a", "git log", "a", ""),
        ("git diff a b", "git diff", "a b", "a b"),
        ("git grep x", "git grep", ".", "."),
        ("python3.12 --version", "python --version", "", ""),
    ],
)
def test_a_reader_is_named_without_its_arguments_and_reports_every_path(command, name, reads, searches):
    use = read(command)
    assert (use.family, use.name, use.writes) == (Family.SHELL_READER, name, ())
    assert (texts(use.reads), texts(use.searches)) == (reads, searches)


def test_a_quoted_pathspec_is_still_a_glob():
    assert read("git log -- '.en*'").reads == (Word(".en*", True),)


@pytest.mark.parametrize(("command", "writes"), [("mkdir -p a b", "a b"), ("touch a", "a"), ("git add -A", ".")])
def test_a_small_write_reports_what_it_writes(command, writes):
    use = read(command)
    assert (use.family, texts(use.writes)) == (Family.SHELL_WRITE, writes)


@pytest.mark.parametrize(
    ("command", "name", "reads"),
    [
        ("python3 -m pytest a.py::b -xq", "pytest", "a.py"),
        ("go test ./...", "go test", "."),
        ("npm run test", "npm test", ""),
    ],
)
def test_a_test_runner_is_not_a_reader(command, name, reads):
    use = read(command)
    assert (use.family, use.name, texts(use.reads)) == (Family.TEST_RUNNER, name, reads)


def test_everyday_readers_are_known():
    commands = r"""
        wc -l §*.py
        sort -t, -k2,2nr §src/*.csv
        cut -d: -f1 a
        tree -L 2 -I node_modules
        printf '%s\n' a
        date +%F
        sed -n '/^def /,/^$/p;$=' a
        sed -E 's|a[0-9]+|w b|g' a
        sed -n '10,20{p;q}' a
        awk -F, 'NR > 1 && /x/ {sum += $2} END {print sum / NR}' a
        awk '{printf "%s > %d\n", $1, $2/1024/1024}' a
        jq -r '.items[] | select(.env == "env") | {name, env: .b} | "\(.name)"' a
        git branch --list 'fix/*'
        git tag -l
        diff -ru --no-dereference a b
        git stash list
        git diff main...topic --stat
        git log '--format=%h %an' --since '2 days ago'
        pip3 show flask
        npm list --depth=0
        ps -eo pid,comm
        docker ps -a
        systemctl is-active nginx --no-pager
    """
    assert accepted_of(commands) == commands.strip().splitlines()


def test_flags_and_operands_that_do_more_than_read_are_refused():
    assert not accepted_of("""
        ./ls
        'git log'
        git
        ls -RL
        ls --al
        uniq a b
        uniq a -c
        xxd a b
        date 01020304
        date -s now
        hostname box
        sort -ro a b
        sort --compress-program=sh a
        tree -Io a b
        find -- . -delete
        find . -fprint a
        find -L .
        grep -R x
        diff -ru a b
        rg --pre sh x
        rg -z x
        fd x -x rm
        wc --files0-from=a
        sha256sum -c a
        printf -v PATH x
        printf %n PATH
        test -v a
        ps aux
        ps -eo args
        ps -e
        sed -n p a -i
        sed -f a b
        awk -f a
        jq -f a
        git -c a=b log
        git branch topic
        git branch --format --list topic
        git tag --sort -l v1
        git tag -n v1
        git stash
        git reflog expire
        git remote -v
        git config user.name x
        git config --list
        git log --pretty --output=a
        git log --format=%GG
        git diff --ext-diff
        git diff ../a:b c
        git grep -O x
        git show :/a
        git show HEAD:../a
        git add -f a
        python -m pip list
        python --version a.py
        pip list --outdated
        docker ps --format {{.Command}}
        systemctl status nginx
        systemctl is-active -H box
        pytest --basetemp=a
        pytest @a
        go test -exec a
        make test deploy
    """)


def test_a_glob_stands_only_for_a_list_of_paths():
    assert not accepted_of("""
        §l?
        git §lo?
        uniq §a*
        sort §*
        sed -n p §*.txt
        grep §a* b
        grep -e §a* b
        ls §-*
        find . -name §a*
        git show §HEAD:a*
    """)


@pytest.mark.parametrize(
    ("program", "script"),
    [
        *(
            ("sed", script)
            for script in ("w a", "1e id", "r a", "s/a/b/w c", "s/a/b/e", "p\nW a", "{p}w a", "s/[/]/p/w a")
        ),
        ("awk", '{print > "a"}'),
        ("awk", '{print $1,\n$2 >> "a"}'),
        ("awk", '{print | "sh"}'),
        ("awk", 'BEGIN {system ("id")}'),
        ("awk", 'BEGIN {getline a < "b"}'),
        ("awk", 'BEGIN {x = 1getline < "b"}'),
        ("awk", 'BEGIN {print ENVIRON["A"]}'),
        ("awk", 'BEGIN {ARGV[1] = "a"}'),
        ("awk", '{if (a) /"/; system("id"); /"/}'),
        ("awk", '{a = 1 /="/; system("id"); a = /"/}'),
        ("awk", '@load "a"'),
        *(
            ("jq", script)
            for script in ("env", "$ENV", "{$ENV}", "{a: env}", "{a: (1, env)}", r'"\(env)"', 'import "a" as $b; .')
        ),
        ("jq", "{a: if . then 1, env else 2 end}"),
    ],
)
def test_a_script_that_may_do_more_than_print_is_refused(program, script):
    with pytest.raises(Unlearnable, match="may do more than print"):
        read_program([Word(program), Word(script)])


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ("python hunter2.py", "it runs code"),
        ("git push hunter2", "it uses the network"),
        ("find hunter2 -delete", "it deletes"),
        ("hunter2", "unknown program"),
        ("git hunter2", "unknown subcommand"),
        ("ls --hunter2", "unknown flag"),
    ],
)
def test_a_refusal_gives_a_fixed_reason(command, reason):
    with pytest.raises(Unlearnable, match=f"^{reason}$"):
        read(command)
