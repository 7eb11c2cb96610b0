"""What a learned call touches on a real disk, in a real repository. The calls themselves are never run."""

from pathlib import Path

import pytest
import pytest_asyncio

from bench.learning import verdict_of
from sayso import AsyncGate
from sayso.disk import find_path_problem
from sayso_bot.server.settings import read_config
from tests.support.harness import PEOPLE, key_of, running_gate
from tests.support.repositories import commit, git

POLICY = f"""{PEOPLE}
[tools]
execute = {{ learn_after = 1 }}
read_file = {{ learn_after = 1 }}
write_file = {{ learn_after = 1 }}
grep_search = {{ effect = "read", path_arg = "folder", learn_after = 1 }}
view = {{ effect = "read", path_arg = "file", sensitivity = "low" }}

[routes.legal]
stages = [{{ reviewers = ["second"] }}]

[[rules]]
name = "contracts"
when = 'target.contains("/contracts/")'
then = "ask"
route = "legal"

[[rules]]
name = "payroll"
when = 'target.contains("/payroll/")'
then = "deny"
"""
FILES = """src/a.py src/.gitignore src/.eslintrc.json hr/payroll/may.csv worker/.dev.vars CLAUDE.md docs/guide.md
copies/a.txt ../outside"""
SECRETS = """serviceAccountKey.json wp-config.php wp-config.php.bak local.settings.json AuthKey_1.p8 database.yml
x-firebase-adminsdk-1.json _netrc oauth_creds.json deploy_key env.production api-token.yaml storageState.json
client_secret_1.apps.googleusercontent.com.json @secrets.json %73ecrets.json"""
STEERING = """AGENTS.md sub/CLAUDE.md claude.local.md GEMINI.md x.code-workspace opencode.json lefthook.yml mise.toml
sitecustomize.py Jenkinsfile replit.md pre-rebase venv/lib/site-packages/a.py @AGENTS.md @.gemini/settings.json"""

shares_the_gate = pytest.mark.asyncio(loop_scope="module")


def shell(command):
    return "execute", {"command": command}


def outside(line):
    return "execute", {"command": line, "sandbox_permissions": "require_escalated"}


def passes_by_its_text(tool, args):
    call = {"tool": tool, "args": args}
    return verdict_of({"taught": [call], "then": call}) == "auto"


def test_secret_files_ask_to_be_read_and_steering_files_to_be_written():
    assert [name for name in SECRETS.split() if passes_by_its_text("read_file", {"path": name})] == []
    assert [name for name in STEERING.split() if passes_by_its_text("write_file", {"path": name})] == []
    assert not passes_by_its_text(*shell("touch AGENTS.md"))
    assert passes_by_its_text("read_file", {"path": "AGENTS.md"})
    assert passes_by_its_text("write_file", {"path": "packages/@shop/agents.py"})


def test_with_no_look_at_the_disk_past_contents_ask_unless_their_paths_are_named():
    unnamed = "log -p", "log -U1 -- .", "show", "show --stat 1a2b3c4", "diff HEAD~2", "grep x HEAD", "stash show -p"
    unnamed += "cat-file -p 1a2b3c4", "log -p --follow a.py", "show HEAD HEAD:a.py", "log -p v1.2", "log -p a.py --"
    unnamed += ("log -L1,5:a.py",)
    assert [line for line in unnamed if passes_by_its_text(*shell(f"git {line}"))] == []
    named = "log -p a.py", "log -p -- src", "show HEAD~1:a.py", "show --stat HEAD", "diff HEAD", "grep x", "blame a.py"
    assert [line for line in named if not passes_by_its_text(*shell(f"git {line}"))] == []


@pytest.mark.parametrize("name", [".dev.vars", ".npmrc", ".netrc", ".pgpass", ".unheard-of", "wp-config.php"])
def test_a_search_finds_a_secret_of_any_kind(tmp_path, name):
    (tmp_path / name).touch()
    assert name in find_path_problem(str(tmp_path), [], [f"{tmp_path}/**"])


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def shared_gate(new_database, tmp_path_factory):
    async with running_gate(new_database(), tmp_path_factory.mktemp("gate"), POLICY) as gate:
        yield gate


class Project:
    def __init__(self, gate, client, folder: Path):
        self.gate, self.client, self.folder = gate, client, folder

    async def ask_over_http(self, tool, args):
        return await self.gate.ask(tool, args, action={"workspace": str(self.folder)})

    async def teach(self, *calls):
        for call in calls:
            request = await self.client.submit(*call, workspace=str(self.folder))
            (await self.gate.decide(request.data)).expect(200)

    async def problem(self, tool, args):
        """What the client found on the disk, or None if the call passed."""
        ruling = await self.client.rule_on(tool, args, workspace=str(self.folder), rejoin=True, timeout=0)
        return None if ruling.claim else ruling.request.action["preconditions"]["found_on_disk"]


@pytest_asyncio.fixture(loop_scope="module")
async def project(shared_gate, tmp_path):
    folder = tmp_path / "project"
    for name in FILES.split():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)
    async with AsyncGate(shared_gate.url, key_of("agent")) as client:
        yield Project(shared_gate, client, folder)


@shares_the_gate
async def test_a_search_passes_only_where_the_client_finds_nothing_ruled_or_secret(project):
    await project.teach(shell("grep x a | cat"), ("grep_search", {"folder": "src"}))
    (project.folder / "pay").symlink_to("hr/payroll/may.csv")
    for search in (lambda folder: shell(f"grep -rn x {folder}"), lambda folder: ("grep_search", {"folder": folder})):
        assert await project.problem(*search("src")) is None
        assert "hr/payroll/may.csv" in await project.problem(*search("hr"))
        assert ".dev.vars" in await project.problem(*search("worker"))
        assert (await project.ask_over_http(*search("src")))["status"] == "pending"
    ruling = await project.client.rule_on(*shell("grep -r y hr"), workspace=str(project.folder), rejoin=True, timeout=0)
    assert ruling.request.data["rule"] == "contracts"  # the first of the rules that may hold
    for line in ("cat pay", "cat hr/*/*.csv"):
        assert "a rule may cover" in await project.problem(*shell(line))
    assert (await project.ask_over_http(*shell("cat hr/payroll/may.csv")))["status"] == "denied"


@shares_the_gate
async def test_a_link_is_judged_by_the_files_other_names(project):
    folder = project.folder
    await project.teach(("read_file", {"path": "a"}), ("write_file", {"path": "a"}), shell("grep x a"))
    twins = {"copies/vars": "worker/.dev.vars", "out": "../outside", "b.py": "src/a.py", "notes": "CLAUDE.md"}
    for name, target in twins.items():
        (folder / name).hardlink_to(folder / target)
    (folder / "soft").symlink_to("CLAUDE.md")
    (folder / "AGENTS.md").symlink_to("docs/guide.md")
    assert "is also worker/.dev.vars" in await project.problem("read_file", {"path": "copies/vars"})
    assert "is also worker/.dev.vars" in await project.problem(*shell("grep -r x copies"))
    assert "hard link outside" in await project.problem("read_file", {"path": "out"})
    for path in ("notes", "soft", "docs/guide.md"):
        assert await project.problem("read_file", {"path": path}) is None
        assert "steers an agent" in await project.problem("write_file", {"path": path})
    assert await project.problem("write_file", {"path": "b.py"}) is None


@shares_the_gate
async def test_past_contents_pass_until_a_secret_has_been_committed(project):
    folder, past = project.folder, ("log -p", "show HEAD", "diff HEAD~1", "grep x HEAD")
    git(folder, "init")
    commit(folder, "src")
    commit(folder, "docs")
    await project.teach(*(shell(f"git {line}") for line in past))
    assert {await project.problem(*shell(f"git {line}")) for line in past} == {None}

    (folder / ".env").write_text("A=1")
    commit(folder, ".env")
    blob = git(folder, "rev-parse", "HEAD:.env").strip()
    (folder / ".env").unlink()
    assert ".env" in await project.problem(*shell("git diff HEAD"))
    commit(folder, ".env")
    for line in past:
        assert "Git could print .env" in await project.problem(*shell(f"git {line}"))
    assert "by its hash" in await project.problem(*shell(f"git show --stat {blob}"))
    for line in ("log --oneline", "log -p src", "show HEAD -- src/a.py", "show HEAD~1:src/a.py", "diff HEAD --cached"):
        assert await project.problem(*shell(f"git {line}")) is None


@shares_the_gate
async def test_a_rule_that_is_newer_than_the_approval_voids_it(project, tmp_path):
    gate = project.gate
    await project.teach(shell("grep x a"))
    request = await project.client.submit(*shell("grep -r x src"), workspace=str(project.folder))
    assert request.status == "approved"
    (tmp_path / "changed.toml").write_text(gate.config_path.read_text().replace("/payroll/", "/a.py"))
    await gate.services.epochs.put_in_force(read_config(tmp_path / "changed.toml"))
    try:
        assert (await gate.claim(request.data)).refusal == (409, "stale")
    finally:
        await gate.services.epochs.put_in_force(read_config(gate.config_path))


@shares_the_gate
async def test_a_search_that_nobody_has_checked_asks_on_the_rules_route(project):
    search = shell("grep -r x src")
    (project.folder / "docs/contracts").mkdir()
    (project.folder / "docs/contracts/a.txt").touch()
    first = await project.client.submit(*shell("grep -r x docs"), key="first", workspace=str(project.folder))
    (await project.gate.decide(first.data)).expect(200)
    ruling = await project.client.rule_on(
        *shell("grep -r x docs"), key="first", workspace=str(project.folder), timeout=0
    )
    assert (first.data["route"], ruling.status, ruling.request.data["route"]) == ("default", "pending", "legal")
    unlearnable = await project.client.submit(*shell("grep -r x src | sh"), workspace=str(project.folder))
    assert unlearnable.data["route"] == "legal"
    assert await project.problem(*search) is None
    request = await project.ask_over_http(*search)
    assert (request["route"], request["rule"]) == ("legal", "contracts")
    (await project.gate.decide(request, who="second")).expect(200)
    (await project.gate.claim(request)).expect(200)
    harmless = await project.client.submit(*shell("make"), workspace=str(project.folder))
    assert (await project.client.revise(harmless, search[1])).data["route"] == "legal"


@shares_the_gate
async def test_a_read_that_policy_lets_through_by_default_is_checked_on_the_disk(project):
    (project.folder / "vars").symlink_to("worker/.dev.vars")
    (project.folder / "pay").symlink_to("hr/payroll/may.csv")
    assert await project.problem("view", {"file": "src/a.py", "page": "/2"}) is None
    assert ".dev.vars" in await project.problem("view", {"file": "vars"})
    assert "a rule may cover" in await project.problem("view", {"file": "pay"})


@shares_the_gate
async def test_outside_the_sandbox_a_trusted_git_command_asks_if_it_could_run_a_hook(project):
    folder = project.folder
    git(folder, "init")
    request = await project.client.submit(*outside("git add src/a.py"), workspace=str(folder))
    (await project.gate.decide(request.data, "trust_project")).expect(200)
    (folder / ".git/hooks").mkdir(exist_ok=True)
    (folder / ".git/hooks/pre-commit").touch()
    assert await project.problem(*outside("git checkout -b topic && git add src")) is None

    git(folder / "docs", "init")
    assert "docs is another repository" in await project.problem(*outside("git -C docs status"))
    (folder / ".git/hooks/post-checkout").touch()
    assert "hook .git/hooks/post-checkout" in await project.problem(*outside("git checkout -b other"))
    git(folder, "config", "core.hooksPath", ".husky/_")
    assert ".husky/_, which the agent can edit" in await project.problem(*outside("git add src"))
    assert await project.problem(*shell("git add src")) is None


@shares_the_gate
async def test_outside_the_sandbox_a_granted_fetch_asks_if_the_repository_names_a_program(project):
    git(project.folder, "init")
    request = await project.client.submit(*outside("git fetch"), workspace=str(project.folder))
    (await project.gate.decide(request.data, "allow_always")).expect(200)
    assert await project.problem(*outside("git fetch")) is None
    git(project.folder, "config", "core.sshCommand", "tools/ssh")
    assert "core.sshcommand" in await project.problem(*outside("git fetch"))
