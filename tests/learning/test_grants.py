"""Standing grants, through the gate. The tests share it, and each has a workspace of its own."""

import asyncio
import secrets

import pytest
import pytest_asyncio

from sayso_gate.model.learning import RECENT_DECISIONS
from tests.learning.test_through_the_gate import DAY, Project, read, shell
from tests.support.harness import PEOPLE, running_gate

pytestmark = pytest.mark.asyncio(loop_scope="module")

POLICY = f"""{PEOPLE}
[requesters.proxy]
key = "proxy-key-for-tests"
trust_annotations = true

[[rules]]
name = "migrations"
when = 'tool == "edit_file" && target.contains("/migrations/")'
then = "ask"
"""


def edit(path="a.py"):
    return "edit_file", {"path": path}


def patch(*headers, paths=None):
    text = "\n".join(["*** Begin Patch", *(f"*** {header}\n+x" for header in headers), "*** End Patch"])
    return "apply_patch", {"patch": text, "paths": paths or [header.partition(": ")[2] for header in headers]}


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def shared_gate(new_database, tmp_path_factory):
    async with running_gate(new_database(), tmp_path_factory.mktemp("gate"), POLICY) as gate:
        yield gate


@pytest.fixture
def project(shared_gate):
    return Project(shared_gate, f"/data/{secrets.token_hex(4)}")


async def grant(project, call, verb, **fields):
    return await project.answer(await project.ask(call, **fields), verb)


async def listed(project, name):
    page = await project.gate.services.records.patterns("first", 200)
    return next(one for one in page.items if (one.workspace, one.name) == (project.workspace, name))


async def test_trust_covers_everyday_work_and_nothing_else(project):
    await grant(project, read(), "trust_project")
    assert (await project.ask(edit()))["grounds"][0]["grant"] == "project"
    for call in shell("git status | wc -l"), shell("mkdir -p a && git add a"), patch("Add File: a", "Update File: b"):
        assert await project.passes(call), call
    for call in (
        read(".env"),
        read("/etc/hosts"),
        edit("AGENTS.md"),
        edit("db/migrations/1.sql"),
        shell("npm test"),
        shell("ls && rm a"),
        patch("Add File: a", "Delete File: b"),
        patch("Update File: a", "Move to: b"),
        patch("Add File: a", "Add File: AGENTS.md"),
        patch("Add File: a", "Add File: ../b"),
        patch("Add File: a", "Add File: db/migrations/2.sql"),
        patch("Add File: a", "Add File: .env", paths=["a", "b"]),
    ):
        request = await project.ask(call)
        assert (request["status"], "trust_project" in request["offers"]) == ("pending", False), call
    assert not await project.passes(read(), who="other")
    assert not await Project(project.gate, f"{project.workspace}-2").passes(read())


async def test_trust_is_listed_and_can_be_revoked(project):
    await grant(project, read(), "trust_project")
    approved = await project.ask(edit())
    trust = await listed(project, "everyday work in this project")
    assert trust.passes
    assert "git add" in trust.grants[0].covers
    await project.gate.services.controls.revoke("first", trust.id)
    assert (await project.gate.claim(approved)).refusal == (409, "stale")
    assert not await project.passes(read())


async def test_a_standing_grant_lapses_only_when_it_goes_unused(project):
    await grant(project, read(), "trust_project")
    for _ in range(2):
        project.gate.clock.advance(29 * DAY)
        assert await project.passes(edit())
    project.gate.clock.advance(30 * DAY)
    assert not await project.passes(edit())


async def test_attempts_during_a_halt_do_not_renew_a_grant(project):
    gate, (tool, args) = project.gate, edit()
    await grant(project, read(), "trust_project")
    (await gate.call("first", "POST", "/v1/halt", {"requester": "agent"})).expect(200)
    gate.clock.advance(29 * DAY)
    alone = await project.ask(edit())
    item = {"action": {"tool": tool, "args": args, "workspace": project.workspace}}
    batch = (await gate.call("agent", "POST", "/v1/batches", {"items": [item]})).expect(201)
    (await gate.call("first", "POST", "/v1/resume", {})).expect(200)
    assert (alone["status"], batch["items"][0]["status"]) == ("denied", "denied")
    gate.clock.advance(2 * DAY)
    assert not await project.passes(edit())


async def test_a_grant_settles_what_waits_and_leaves_its_paths_to_be_checked(project):
    covered, secret = await project.ask(edit()), await project.ask(read(".env"))
    claim = {"revision": 1, "action_digest": covered["action_digest"], "claim_key": "a-claim-key-for-this-test"}
    held = asyncio.create_task(project.gate.call("agent", "POST", f"/v1/requests/{covered['id']}/claim?wait=30", claim))
    await grant(project, read(), "trust_project")
    assert (await held).refusal == (409, "check_paths")
    settled = await project.gate.get(covered)
    assert (settled["decided_by"], settled["relied_on_paths"]) == (["learned"], [f"{project.workspace}/a.py"])
    (await project.gate.claim(settled)).expect(200)
    assert (await project.gate.get(secret))["status"] == "pending"


async def test_a_rejection_costs_only_what_was_refused(project):
    await grant(project, read("b.txt"), "reject")
    await grant(project, read(), "trust_project")
    await grant(project, shell("ls && rm -rf x"), "reject")
    await grant(project, edit("db/migrations/1.sql"), "reject")
    assert [await project.passes(call) for call in (read(), shell("ls"))] == [True, True]
    assert [await project.passes(call) for call in (read("b.txt"), edit())] == [False, False]


async def test_a_refusal_ends_a_grant_however_many_approvals_follow(project):
    await grant(project, shell("npm test"), "allow_always")
    await grant(project, shell("npm test --frobnicate"), "reject")
    for _ in range(RECENT_DECISIONS):
        await grant(project, shell("npm test"), "approve")
    assert not await project.passes(shell("npm test"))
    record = await listed(project, "npm test")
    assert (record.approved, record.rejected) == (RECENT_DECISIONS, 0)


async def test_a_command_is_allowed_with_the_flags_that_its_card_showed(project):
    request = await project.ask(shell("orbital validate --strict && go test ./... | tail -5"))
    commands = [{"name": "orbital validate", "flags": ["--strict"]}, {"name": "go test"}, {"name": "tail"}]
    assert (request["offers"], request["always"]) == (["allow_always"], {"commands": commands, "runs_code": True})
    await project.answer(request, "allow_always")
    for line in "orbital validate", "orbital validate --strict", "go test -v ./pkg | tail":
        assert await project.passes(shell(line)), line
    for line in "orbital validate --fix", "orbital validate all", "go test -exec x", "go test ../y", "go test && ls":
        assert not await project.passes(shell(line)), line
    assert "--strict; it runs code" in (await listed(project, "orbital validate")).grants[0].covers


async def test_a_grant_for_a_run_does_not_stretch_to_unknown_flags(project):
    await grant(project, shell("pytest -q"), "allow_run", workflow="one")
    assert not await project.passes(shell("pytest --frobnicate"), workflow="one")


async def test_only_a_grant_that_runs_no_code_covers_leaving_the_sandbox(project):
    def outside(line):
        return "execute", {"command": line, "sandbox_permissions": "require_escalated"}

    await project.teach(shell("ls"), 3)
    await grant(project, shell("npm test"), "allow_always")
    request = await project.ask(outside("npm test"))
    assert (request["offers"], request["dangers"]) == ([], ["leaves_sandbox"])
    await grant(project, outside("ls"), "trust_project")
    assert await project.passes(outside("mkdir a && ls"))
    assert not await project.passes(outside("git add -A"))  # this requester does not look for Git's hooks
    assert not await project.passes(outside("npm test"))


async def test_a_refused_line_counts_against_its_gravest_part(project):
    await grant(project, read(), "trust_project")
    await grant(project, shell("npm test"), "allow_always")
    await project.teach(shell("npm test && rm x"), 3, rejections=2)
    await grant(project, shell("npm run lint | tail"), "reject")
    assert await project.passes(shell("npm test | tail"))
    removal = await listed(project, "rm")
    assert (removal.approved, removal.rejected, removal.progress) == (3, 2, "these uses always ask")
    await grant(project, shell("npm run lint"), "allow_always")
    assert not await project.passes(shell("npm run lint | tail"))
    await grant(project, shell("npm test --frobnicate"), "reject")
    assert not await project.passes(shell("npm test"))


async def test_a_tool_that_a_trusted_requester_calls_read_only_can_be_allowed_whole(project):
    said = {"who": "proxy", "risk": {"read_only": True}}
    assert (await project.ask(("look_up", {"q": "a"}), risk={"read_only": True}))["offers"] == []
    await grant(project, ("look_up", {"q": "a"}), "allow_always", **said)
    assert await project.passes(("look_up", {"q": "b"}), **said)
    assert (await listed(project, "look_up")).passes
    assert not await project.passes(("look_up", {"path": ".env"}), **said)
    assert not await project.passes(("look_up", {"q": "b"}), who="proxy")
