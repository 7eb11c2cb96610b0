"""Which names are ordinary, which keep asking, and what a search opens on a real disk."""

import subprocess

import msgspec
import pytest

from sayso.disk import find_path_problem
from sayso.hook.tools import HostCall
from sayso_gate.model.action import Action
from sayso_gate.rules.config import Config
from sayso_gate.rules.learning.classify import cover
from sayso_gate.rules.learning.patterns import Unlearnable
from sayso_gate.rules.policy.assess import assess_new
from sayso_gate.rules.policy.paths import project_of

CONFIG = Config.model_validate({"requesters": {"agent": {"key": "agent-key-for-tests"}}})

SOURCE = """app/[id]/page.tsx app/[[...slug]]/page.tsx pages/posts.[id].vue routes/posts.$slug.tsx routes/$id/route.tsx
reset-password.tsx app/reset-password/page.tsx passwords_controller.rb token/mod.rs docs/हिन्दी.md docs/ที่นี่.txt
.worktrees/a/src/a.py .claude/worktrees/x/README.md"""
PUBLIC = ".gitignore .env.example web/.env.local.sample .github/workflows/ci.yml .eslintrc.json .worktrees/a/.gitignore"
SECRET = """.env .env.local .env.example.bak .env.example/key .github/secrets.yml .github/.env .gitignore/a .cache
.npmrc .mise.toml .git/config .claude/settings.json .worktrees .worktrees/.env .worktrees/a/.env .worktrees/a/.git
.claude/worktrees/x/id_rsa .claude/worktrees/x/../../settings.json src/.worktrees/a/b token token/prod.json
password/bank.md secrets/prod.py secrets.h passwords.md passwords.html db_password.php reset-password.txt
[.]env id_rs[a] key.[p]em app/[id]/.env $HOME/a.ts $home/a.ts key.pem$x src/$x/../../a.ts"""


def coverage(tool, args, workspace="/code/shop"):
    action = Action(tool, args, sent_workspace=workspace)
    try:
        return cover(CONFIG, "agent", assess_new(CONFIG, "agent", action), action)
    except Unlearnable:
        return None


@pytest.mark.parametrize(
    ("paths", "read", "written"),
    [(SOURCE, True, True), (PUBLIC, True, False), (SECRET, False, False)],
    ids=["source", "public", "secret"],
)
def test_a_path_is_learned_by_its_kind(paths, read, written):
    for path in paths.split():
        assert bool(coverage("read_file", {"path": path})) is read, path
        assert bool(coverage("write_file", {"path": path})) is written, path
        if "[" not in path or read:  # in quotes, brackets stand for themselves
            assert bool(coverage("execute", {"command": f"cat '{path}'"})) is read, path
            assert bool(coverage("execute", {"command": f"mkdir '{path}'"})) is written, path


def test_a_steering_file_asks_in_a_worktree_too():
    assert not coverage("write_file", {"path": ".worktrees/a/AGENTS.md"})


def test_names_with_vowel_signs_need_no_quotes():
    assert coverage("execute", {"command": "cat हिन्दी.md ที่นี่.txt"})


def test_the_text_that_a_search_looks_for_names_no_file():
    assert coverage("read_file", {"path": "src", "recursive": True, "pattern": "password"})
    assert not coverage("read_file", {"path": "src", "recursive": True, "pattern": "a", "glob": "*.pem"})


@pytest.mark.parametrize(
    ("workspace", "repository", "project"),
    [
        ("/code/shop/.claude/worktrees/x", None, "/code/shop"),
        ("/code/shop/.worktrees/a/web", None, "/code/shop/web"),
        ("/code/other", "/code/shop/", "/code/shop"),
        ("/home/me/.worktrees/a", None, "/home/me/.worktrees/a"),
        ("/", "/code/shop", "/"),
    ],
)
def test_worktrees_have_their_repositorys_record(workspace, repository, project):
    assert project_of(Action("a", {}, sent_workspace=workspace, sent_repository=repository)) == project


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.delenv("RIPGREP_CONFIG_PATH", raising=False)
    monkeypatch.setenv("GEMINI_CLI_HOME", str(tmp_path))
    root = tmp_path / "shop"
    for name in (".env", ".env.example", "src/a.js", "src/token/mod.rs", "build/key.pem", ".github/workflows/ci.yml"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    (root / ".gitignore").write_text(".env\nbuild/\n*.pem\n")
    subprocess.run(["git", "init", "-q", "--template=", root], check=True)
    return root


def passes(project, tool, args):
    covered = coverage(tool, args, str(project))
    checks = covered and msgspec.to_builtins(covered.checks)
    return bool(covered) and find_path_problem(str(project), covered.paths, covered.globs, checks) is None


def runs(project, line):
    return passes(project, "execute", {"command": line})


def test_a_search_passes_above_a_secret_only_if_it_skips_it(project):
    skipping = ["rg a", "rg a -g '!*.md' .", "rg a -g '**/*.{js,rs}'", "grep -r --include='*.js' a .", "git grep a"]
    for line in [*skipping, "grep -r a src", "cat .github/workflows/*.yml"]:
        assert runs(project, line), line
    for line in [
        *(
            "grep -r a .",
            "rg -uu a",
            "rg --no-ignore a",
            "rg a build",
            "rg a .env",
            "rg a; grep -r a .",
            "grep -r a .; rg a",
        ),
        *("rg a -g '*'", "rg a -g '.e*'", "rg a --iglob .ENV", "rg a -g '*.js' -g '*nv'", "rg a -g '{.env,b}'"),
        *("grep -r --include='*.pem' a .", "grep -r --exclude=b --include='*.js' a ."),
    ]:
        assert not runs(project, line), line


@pytest.mark.parametrize(
    "files",
    [
        {".gitignore": "build/"},
        {".ignore": "!.env"},
        {"../.rgignore": "!.env"},
        {"src/.git/a": "", "src/b.pem": ""},
        {"src/token/live.json": ""},
    ],
    ids=str,
)
def test_a_secret_that_is_not_ignored_after_all_asks(project, files):
    for name, text in files.items():
        (project / name).parent.mkdir(exist_ok=True)
        (project / name).write_text(text)
    assert not runs(project, "rg a")


def test_a_link_to_a_public_hidden_file_cannot_be_written(project):
    (project / "notes").symlink_to(".github/workflows/ci.yml")
    assert not passes(project, "write_file", {"path": "notes"})


def test_a_hosts_search_passes_only_where_it_skips_ignored_files(project):
    def searches(host, tool, **given):
        call = HostCall(host, tool, given, str(project))
        return passes(project, call.tool, call.args)

    assert searches("claude-code", "Grep", pattern="password")
    assert searches("gemini", "grep_search", pattern="a")
    assert not searches("claude-code", "Grep", pattern="a", glob="*")
    assert not searches("gemini", "grep_search", pattern="a", no_ignore=True)
    assert not searches("gemini", "read_many_files", include=["**"])
    with pytest.raises(ValueError, match="takes no argument"):
        searches("gemini", "read_many_files", skips_ignored=True)
    (project.parent / ".gemini").mkdir()
    (project.parent / ".gemini/settings.json").write_text('{"context": {"fileFiltering": {"respectGitIgnore": false}}}')
    assert not searches("gemini", "grep_search", pattern="a")
