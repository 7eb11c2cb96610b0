"""Learning as requesters and reviewers meet it. The tests share a gate, and each has a workspace of its own."""

import secrets
from dataclasses import dataclass, replace

import pytest
import pytest_asyncio

from sayso_bot.server.settings import read_config
from tests.support.harness import PEOPLE, RunningGate, running_gate

pytestmark = pytest.mark.asyncio(loop_scope="module")

DAY = 24 * 3600
POLICY = f"""{PEOPLE}
[reviewers.later]
key = "later-key-for-tests"
[requesters.careful]
key = "careful-key-for-tests"
route = "pair"

[routes.default]
stages = [{{ reviewers = ["first", "second"], timeout = "1h" }}, {{ reviewers = ["later"], timeout = "1h" }}]
[routes.pair]
quorum = 2
stages = [{{ reviewers = ["first", "second"] }}]

[learning]
prefixes = ["make check"]

[tools]
read_file = {{ editable = {{ path = "true" }} }}
scale = {{ effect = "write", reversible = true }}
credit = {{ effect = "write", reversible = true, amount_arg = "amount", learn_by = ["account"] }}
quick = {{ effect = "read", learn_after = 1, learn_rate = 0.6 }}
unlearned = {{ effect = "read", learn = false }}
ruled = {{ effect = "read" }}
records = {{ effect = "read", sensitivity = "high" }}
keyed = {{ effect = "read", release = ["vault"] }}
migrate = {{ effect = "write", reversible = false }}
drop = {{ effect = "delete", reversible = true }}
buy = {{ effect = "purchase", reversible = true }}
entitle = {{ effect = "security", reversible = true }}
evaluate = {{ effect = "execute" }}

[credentials.vault]
value = "vault-value-for-tests"
requesters = ["agent"]

[[rules]]
name = "always look"
when = 'tool == "ruled"'
then = "ask"
"""


def read(path="a.txt"):
    return "read_file", {"path": path}


def shell(command):
    return "execute", {"command": command}


def credit(amount, account="A", **more):
    return "credit", {"account": account, "amount": amount, **more}


@dataclass
class Project:
    gate: RunningGate
    workspace: str

    async def ask(self, call, **fields):
        return await self.gate.ask(*call, action={"workspace": self.workspace}, **fields)

    async def passes(self, call, **fields):
        request = await self.ask(call, **fields)
        assert (request["status"], request["decided_by"]) in (("approved", ["learned"]), ("pending", []))
        return request["status"] == "approved"

    async def answer(self, request, verb="approve", **fields):
        return (await self.gate.decide(request, verb, **fields)).expect(200)

    async def teach(self, call, approvals, rejections=0, *, reviewer="first", **fields):
        """All are asked before any is answered. The rejections come first, where they do least to lock a pattern."""
        verbs = ["reject"] * rejections + ["approve"] * approvals
        for request, verb in [(await self.ask(call, **fields), verb) for verb in verbs]:
            await self.answer(request, verb, who=reviewer)


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def shared_gate(new_database, tmp_path_factory):
    async with running_gate(new_database(), tmp_path_factory.mktemp("gate"), POLICY) as gate:
        yield gate


@pytest.fixture
def project(shared_gate):
    return Project(shared_gate, f"/data/{secrets.token_hex(4)}")


@pytest_asyncio.fixture(loop_scope="module")
async def change_policy(shared_gate, tmp_path):
    async def change(old, new):
        (tmp_path / "changed.toml").write_text(shared_gate.config_path.read_text().replace(old, new, 1))
        await shared_gate.services.epochs.put_in_force(read_config(tmp_path / "changed.toml"))

    yield change
    await shared_gate.services.epochs.put_in_force(read_config(shared_gate.config_path))


async def test_a_read_stops_asking_after_three_approvals_and_is_claimed_like_any_other(project):
    for number in (1, 2, 3):
        request = await project.ask(read(f"{number}.txt"))
        assert request["teaches"] == [f"{number} of 3 until read_file in this workspace stops asking"]
        await project.answer(request)

    learned = await project.ask(read("docs/a.txt"))
    assert (learned["status"], learned["decided_by"]) == ("approved", ["learned"])
    assert learned["relied_on_paths"] == [f"{project.workspace}/docs/a.txt"]
    (await project.gate.claim(learned)).expect(200)
    (await project.gate.claim(learned)).expect(409)


async def test_after_a_mixed_history_only_the_readers_pass(project):
    history = {"ls": (6, 0), "cat a.txt": (4, 0), "rm a.txt": (3, 2), "npm publish": (1, 3)}
    for command, answers in history.items():
        await project.teach(shell(command), *answers)
    assert [await project.passes(shell(command)) for command in history] == [True, True, False, False]


@pytest.mark.parametrize(
    ("taught", "threshold", "alike", "unlike"),
    [
        (shell("grep a b.txt"), 3, shell("grep -n c d.txt"), shell("cat b.txt")),
        (("write_file", {"path": "a"}), 5, ("write_file", {"path": "b"}), ("edit_file", {"path": "a"})),
        (shell("mkdir out"), 10, shell("mkdir  out"), shell("mkdir other")),
        (shell("make check"), 10, shell("make check 2>&1"), shell("make install")),
        (("scale", {"a": 1, "b": 2}), 5, ("scale", {"b": 2, "a": 1}), ("scale", {"a": 1, "b": 3})),
        (credit(10), 5, credit(9, note="late"), credit(10, account="B")),
        (("quick", {"id": 1}), 1, ("quick", {"id": 2}), ("quick", {"id": "../x"})),
    ],
)
async def test_each_class_unlocks_at_its_threshold_and_no_further(project, taught, threshold, alike, unlike):
    await project.teach(taught, threshold - 1)
    await project.answer(await project.ask(taught))
    assert await project.passes(alike)
    assert not await project.passes(unlike)


async def test_an_amount_never_passes_above_the_largest_approved_or_with_another_sign(project):
    await project.teach(credit(10), 4)
    await project.teach(credit(30), 1)
    passes = {30: True, "30.00": True, 30.01: False, "30." + "0" * 30 + "1": False, -5: False, "5 EUR": False}
    assert {amount: await project.passes(credit(amount)) for amount in passes} == passes


@pytest.mark.parametrize("call", [read, lambda name: shell(f"ls {name}"), lambda name: ("write_file", {"path": name})])
async def test_four_approvals_and_one_rejection_unlock_nothing(project, call):
    await project.teach(call("a"), 0, 1)
    await project.teach(call("b"), 4)
    assert not await project.passes(call("c"))


async def test_a_tool_may_have_a_rate_of_its_own(project):
    await project.teach(("quick", {"id": 1}), 0, 1)
    await project.teach(("quick", {"id": 2}), 2)
    assert await project.passes(("quick", {"id": 3}))


async def test_a_service_call_still_asks_after_a_hundred_approvals(project):
    await project.teach(("call_service", {"name": "ping"}), 100)
    assert not await project.passes(("call_service", {"name": "ping"}))


@pytest.mark.parametrize(
    ("call", "fields"),
    [
        *(((tool, {}), {}) for tool in ("unlearned", "ruled", "records", "keyed", "migrate", "drop", "buy", "entitle")),
        (("evaluate", {}), {}),
        (read(".env"), {}),
        (read("../other/a.txt"), {}),
        (read(), {"risk": {"sensitivity": "high"}}),
        (shell("python -c pass"), {}),
    ],
)
async def test_what_is_never_learned_keeps_asking_and_offers_no_grant(project, call, fields):
    await project.teach(call, 5, **fields)
    request = await project.ask(call, workflow="run", **fields)
    assert (request["status"], request["teaches"], request["offers"]) == ("pending", [], [])
    assert (await project.gate.decide(request, "allow_run")).refusal == (422, "not_offered")


async def test_a_quorum_is_never_learned(project):
    for _ in range(3):
        request = await project.ask(read(), who="careful")
        await project.answer(request)
        await project.answer(request, who="second")
    assert not await project.passes(read(), who="careful")


async def test_a_record_belongs_to_one_reviewer_requester_and_workspace(project):
    await project.teach(read(), 2)
    await project.teach(read(), 2, reviewer="second")
    await project.teach(read(), 1, reviewer="second")
    assert await project.passes(read())
    assert not await project.passes(read(), who="other")
    assert not await replace(project, workspace=f"{project.workspace}/inner").passes(read())


@pytest.mark.parametrize("workspace", [None, "/", "/etc", "/home/someone"])
async def test_no_path_is_learned_without_a_real_workspace(project, workspace):
    nowhere = replace(project, workspace=workspace)
    await nowhere.teach(read(), 3)
    assert not await nowhere.passes(read())


async def test_a_later_stage_unlocks_nothing_and_grants_nothing(project):
    requests = [await project.ask(read(), workflow="run") for _ in range(3)]
    project.gate.clock.advance(3601)
    for request in requests:
        await project.gate.until(request, escalates_to=[])
        assert (await project.gate.decide(request, "allow_run", who="later")).refusal == (403, "not_first_stage")
        await project.answer(request, who="later")
    assert not await project.passes(read())


async def test_an_approval_counts_once_and_never_after_an_edit(project):
    edited = await project.answer(await project.ask(read()), "edit", args={"path": "b.txt"}, who="second")
    await project.answer(edited)
    request = await project.ask(read("c.txt"))
    for _ in range(3):
        await project.answer(request)
    assert (await project.ask(read("c.txt")))["teaches"][0].startswith("2 of 3")


@pytest.mark.parametrize(
    ("verb", "fields"), [("reject", {}), ("replan", {"comment": "no"}), ("edit", {"args": {"path": "b.txt"}})]
)
async def test_anyones_refusal_locks_a_pattern_until_it_is_earned_again(project, verb, fields):
    refused = await project.ask(read("refused.txt"))
    await project.teach(read(), 3)
    await project.answer(refused, verb, who="second", **fields)
    await project.teach(read(), 2)
    await project.teach(read(), 1)
    assert await project.passes(read())
    assert not await project.passes(read("refused.txt"))
    assert not await project.passes(read(f"{project.workspace}/./refused.txt"))


async def test_a_rejection_locks_even_if_only_a_declared_risk_made_it_ask(project):
    await project.teach(read(), 3)
    await project.teach(read(), 0, 1, risk={"sensitivity": "high"})
    assert not await project.passes(read())


async def test_all_readers_unlock_together_and_one_of_them_can_still_be_locked(project):
    refused = await project.ask(shell("wc a.txt"))
    for command in ("ls", "cat a.txt", "head a.txt", "tail a.txt", "pwd"):
        await project.teach(shell(command), 2)
    assert (await project.ask(shell("wc b.txt")))["grounds"][0]["pattern"] == "every known shell reader"
    assert not await project.passes(shell("mkdir out"))

    await project.answer(refused, "reject", who="second")
    await project.teach(shell("sort a.txt"), 10)
    assert await project.passes(shell("grep a b.txt"))
    assert not await project.passes(shell("wc b.txt"))


async def test_automatic_approvals_are_audited_and_do_not_keep_a_pattern_from_lapsing(project):
    await project.teach(read(), 3)
    project.gate.clock.advance(29 * DAY)
    for _ in range(2):
        [event] = await project.gate.events(await project.ask(read(), workflow="nightly"))
        assert (event["decided_by"], event["workflow"]) == (["learned"], "nightly")
        expected = {"pattern": "read_file", "rate": 1, "decisions": 3, "reviewer": "first"}
        assert expected.items() <= event["grounds"][0].items()
    project.gate.clock.advance(DAY)
    assert (await project.ask(read()))["teaches"][0].startswith("1 of 3")


async def test_a_timeout_teaches_nothing(project):
    ignored = await project.ask(read(), expires_in=60)
    await project.teach(read(), 3)
    project.gate.clock.advance(61)
    await project.gate.until(ignored, status="expired")
    assert await project.passes(read())


@pytest.mark.parametrize(
    ("old", "new"),
    [('["first", "second"], timeout', '["second"], timeout'), ("[learning]", "[learning]\nenabled = false")],
)
async def test_a_lost_right_or_a_switch_ends_learning_and_voids_its_approvals(project, change_policy, old, new):
    await project.teach(read(), 3)
    learned = await project.ask(read())
    await change_policy(old, new)
    assert not await project.passes(read())
    assert (await project.gate.claim(learned)).refusal == (409, "stale")


async def test_a_learned_approval_goes_stale_if_someone_rejects_before_its_claim(project):
    refused = await project.ask(read("b.txt"))
    await project.teach(read(), 3)
    learned = await project.ask(read())
    await project.answer(refused, "reject")
    assert (await project.gate.claim(learned)).refusal == (409, "stale")
    assert (await project.gate.get(learned))["reason"] == "no_longer_learned"


async def test_an_undeclared_tool_passes_only_once_it_is_always_allowed(project):
    call = "ping", {"host": "a"}
    await project.teach(call, 4)
    fifth = await project.ask(call)
    assert (await project.gate.decide(fifth, "allow_always")).refusal == (422, "not_offered")
    await project.answer(fifth)
    sixth = await project.ask(call)
    assert (sixth["status"], sixth["offers"]) == ("pending", ["allow_always"])
    assert (await project.answer(sixth, "allow_always"))["status"] == "approved"
    assert (await project.ask(call))["grounds"][0]["grant"] == "always"
    assert not await project.passes(("ping", {"host": "b"}))


@pytest.mark.parametrize("call", [read(), shell("pytest -q")])
async def test_a_grant_for_a_run_covers_one_workflow_for_an_hour(project, call):
    assert "allow_run" not in (await project.ask(call))["offers"]
    await project.answer(await project.ask(call, workflow="one"), "allow_run")
    assert (await project.ask(call, workflow="one"))["grounds"][0]["grant"] == "run"
    assert not await project.passes(call, workflow="two")
    assert not await project.passes(call, workflow="one", who="other")
    assert not await project.passes(call)
    project.gate.clock.advance(3600)
    assert not await project.passes(call, workflow="one")


async def test_a_test_runner_is_not_learned_unless_opted_in(project):
    await project.teach(shell("pytest -q"), 11)
    assert not await project.passes(shell("pytest -q"))


async def test_a_rejection_ends_a_grant(project):
    refused = await project.ask(read("b.txt"))
    await project.answer(await project.ask(read(), workflow="one"), "allow_run")
    await project.answer(refused, "reject", who="second")
    assert not await project.passes(read(), workflow="one")


async def test_a_grant_that_was_stretched_in_the_database_is_void(project):
    request = await project.ask(read(), workflow="one")
    await project.answer(request, "allow_run")
    await project.gate.services.database.fetch("UPDATE marks SET until = NULL WHERE request_id = $1", request["id"])
    assert not await project.passes(read(), workflow="one")
