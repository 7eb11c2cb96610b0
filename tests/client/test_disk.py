"""A learned approval meets the real disk: links, wildcards and recursive searches."""

import asyncio
import os
from glob import escape

import pytest

from sayso import AsyncGate, NotApproved, disk
from sayso.disk import find_path_problem
from tests.support.harness import key_of

FILES = """src/a.txt docs/b.txt conf/.env keys/id_rsa odd/-rf .hidden/c.txt src/.gitignore src/.git/token
src/node_modules/p/ca.pem src/.venv/lib/site-packages/certifi/cacert.pem ../outside/d.txt"""
LINKS = {"out": "../outside", "near": "src/a.txt", "plain": "conf/.env", "shy": ".hidden", "src/up": "../../outside"}


@pytest.fixture
def workspace(tmp_path):
    root = tmp_path / "project [1]"
    for name in FILES.split():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    for name, target in (LINKS | {"loop": "loop", "dangling": "../new"}).items():
        (root / name).symlink_to(target)
    return root


@pytest.mark.parametrize(
    ("path", "problem"),
    [
        ("src/a.txt", None),
        ("near", None),
        ("new/folder/file", None),
        ("src/../docs", None),
        ("out/d.txt", "out/d.txt leads out of the workspace"),
        ("out/../src", "leads out"),
        ("missing/../out/d.txt", "leads out"),
        ("dangling", "leads out"),
        ("plain", "plain leads to conf/.env, which is hidden or may hold secrets"),
        ("shy/c.txt", "hidden"),
        ("loop", "could not be checked"),
        ("nul\0", "could not be checked"),
    ],
)
def test_a_path_is_judged_by_where_it_leads(workspace, path, problem):
    found = find_path_problem(str(workspace), [f"{workspace}/{path}"], [])
    assert problem in found if problem else found is None


@pytest.mark.parametrize(
    ("glob", "problem"),
    [
        ("src/*.txt", None),
        ("conf/*", None),
        ("nothing/*", None),
        ("src/**", None),
        ("d*s/**", None),
        ("src/*", "src/up leads out"),
        ("src/[^a]?", "src/up leads out"),
        ("o*t/d.txt", "leads out"),
        ("keys/*", "keys/id_rsa is hidden or may hold secrets"),
        ("docs/**/*.txt", None),
        ("src/**/*.txt", "src/up/d.txt leads out"),
        ("src/**/ca.*", "node_modules/p/ca.pem is hidden or may hold secrets"),
        ("odd/*", "option"),
        ("conf/**", "also read conf/.env"),
        ("k*/**", "also read keys/id_rsa"),
        ("./**", "also read"),
        ("out/**", "leads out"),
    ],
)
def test_a_glob_is_judged_by_what_it_reaches(workspace, glob, problem):
    found = find_path_problem(str(workspace), [], [f"{escape(str(workspace))}/{glob}"])
    assert problem in found if problem else found is None


def test_the_gates_files_are_out_of_reach_even_inside_the_workspace(workspace, monkeypatch):
    monkeypatch.setenv("SAYSO_HOME", str(workspace / "src"))
    assert "gate's own files" in find_path_problem(str(workspace), [f"{workspace}/near"], [])


def test_a_workspace_may_be_a_link_but_not_to_a_home_folder(workspace, tmp_path, monkeypatch):
    alias = tmp_path / "alias"
    alias.symlink_to(workspace)
    assert find_path_problem(str(alias), [f"{alias}/near"], []) is None
    monkeypatch.setenv("HOME", str(workspace))
    assert "workspace is a link" in find_path_problem(str(alias), [f"{alias}/near"], [])


def test_a_search_too_large_to_check_is_a_problem(workspace, monkeypatch):
    monkeypatch.setattr(disk, "MOST_ENTRIES", 3)
    assert "too many" in find_path_problem(str(workspace), [], [f"{escape(str(workspace))}/src/**"])


def test_a_name_that_is_not_text_can_still_be_reported(workspace):
    (workspace / "docs" / os.fsdecode(b"\xff.pem")).touch()
    assert "docs/\ufffd.pem" in find_path_problem(str(workspace), [], [f"{escape(str(workspace))}/docs/**"])


@pytest.fixture
async def agent(gate, workspace):
    for _ in range(3):
        await gate.approved(tool="read_file", args={"path": "near"}, action={"workspace": str(workspace)})
    async with AsyncGate(gate.url, key_of("agent")) as client:
        yield client


@pytest.mark.parametrize("preconditions", [None, lambda path: {"size": "0"}])
async def test_a_learned_read_through_a_link_asks_a_person_and_says_why(gate, agent, workspace, preconditions):
    ran = []

    @agent.guard(workspace=str(workspace), preconditions=preconditions)
    async def read_file(path):
        ran.append(path)

    await read_file("near")
    call = asyncio.create_task(read_file("plain"))
    async with asyncio.timeout(20):
        while not (pending := (await agent.list("pending")).items):
            assert not call.done()
    assert ran == ["near"]
    assert "plain leads to conf/.env" in pending[0].action["preconditions"]["found_on_disk"]
    (await gate.decide(pending[0].data)).expect(200)
    await call
    assert ran == ["near", "plain"]


async def test_step_by_step_a_problem_makes_the_claim_stale_and_the_revision_shows_it(gate, agent, workspace):
    request = await agent.submit("read_file", {"path": "out/d.txt"}, workspace=str(workspace))
    assert request.decided_by == ["learned"]
    with pytest.raises(NotApproved) as refusal:
        await agent.claim(request.id)
    assert refusal.value.status == "stale"
    revised = await agent.revise(request.id)
    assert revised.status == "pending"
    (await gate.decide(revised.data)).expect(200)
    assert "leads out" in (await agent.claim(request.id)).action["preconditions"]["found_on_disk"]


async def test_a_learned_recursive_search_asks_when_it_would_read_a_secret(gate, agent, workspace):
    async def search(folder):
        args = {"command": f"grep -r word {folder}", "cwd": str(workspace)}
        return await agent.submit("execute", args, workspace=str(workspace))

    for _ in range(3):
        (await gate.decide((await search("docs")).data)).expect(200)
    assert (await agent.claim(await search("src"))).request.decided_by == ["learned"]
    with pytest.raises(NotApproved) as refusal:
        await agent.claim(await search("."))
    assert refusal.value.status == "stale"


def test_a_search_reports_a_linked_file_in_its_folder_and_a_login_in_git(workspace):
    def problem(folder):
        return find_path_problem(str(workspace), [], [f"{escape(str(workspace))}/{folder}/**"])

    (workspace / "docs/link").symlink_to("../../outside/d.txt")
    assert "docs/link leads out" in problem("docs")
    (workspace / "src/.git/config").write_text("url = https://example.com/x.git")
    assert problem("src") is None
    (workspace / "src/.git/config").write_text("url = https://me:hunter2@example.com/x.git")
    assert "holds a login" in problem("src")


async def test_a_claim_that_fails_the_disk_check_is_recorded_as_not_run_and_a_repeat_rejoins(gate, agent, workspace):
    def read(path):
        return agent.rule_on("read_file", {"path": path}, workspace=str(workspace), rejoin=True, timeout=0)

    assert (await read("near")).claim
    first, repeat = await read("plain"), await read("plain")
    assert (first.status, repeat.request.id) == ("pending", first.request.id)
    [unused] = (await agent.list("failed")).items
    assert (await gate.events(unused.data))[-1]["note"].startswith("Not run")
    (await gate.decide(first.request.data, "reject")).expect(200)
    assert (await read("near")).status == "pending"  # the refusal has locked the pattern


async def test_a_key_alone_keeps_its_one_request_through_a_problem(gate, agent, workspace):
    def read():
        return agent.rule_on("read_file", {"path": "plain"}, workspace=str(workspace), key="job", timeout=0)

    waiting = (await read()).request
    (await gate.decide(waiting.data)).expect(200)
    assert (await read()).claim.request.id == waiting.id


def test_a_written_wildcard_may_not_match_a_steering_file(tmp_path):
    for name in ("AGENTS.md", "a.go"):
        (tmp_path / name).touch()

    def problem(glob):
        return find_path_problem(str(tmp_path), [], [], {"written": [f"{tmp_path}/{glob}"]})

    assert problem("*.go") is None
    assert "it would change AGENTS.md" in problem("**/*.md")
