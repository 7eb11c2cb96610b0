"""`sayso edit` and `replan`, and what `sayso run` makes of edits, plans and credentials."""

import asyncio
import hashlib

import pytest

from sayso import InvalidRequest
from sayso_bot.cli.plan import Plan
from tests.cli.test_run import awaited_request
from tests.support.harness import PEOPLE
from tests.support.processes import run_sayso, running_sayso

CONFIG = f"""{PEOPLE}
[tools.execute]
editable = {{ command = "true", cwd = "true" }}
release = ["cloud-token"]
[tools.refund]
effect = "purchase"
editable = {{ amount = "new <= old" }}
[credentials.cloud-token]
value = "cloud-secret"
requesters = ["agent"]
"""


@pytest.fixture
async def gate(open_gate):
    return await open_gate(CONFIG)


async def test_an_edited_command_runs_in_the_edited_folder_with_credentials_and_no_shell(gate, env_of, tmp_path):
    edited = """sh -c 'echo "$CLOUD_TOKEN $(pwd -P) $*"; echo $SAYSO_RECEIPT' - ; $HOME"""
    async with running_sayso("run", "--target", "prod", "false", env=env_of("agent")) as command:
        request = await awaited_request(gate, command)
        changes = f"command={edited}", f"CWD={tmp_path}"
        editing = await run_sayso("edit", "-y", request["id"], *changes, env=env_of("first"))
        assert f"cwd: {tmp_path}\nEdited." in editing.stdout
        (await gate.decide(await gate.get(request))).expect(200)
        finished = await command.finished()
    printed, receipt = finished.stdout.splitlines()
    assert (request["target"], printed, receipt.count(".")) == ("prod", f"cloud-secret {tmp_path} ; $HOME", 2)
    assert "Edited in review" in finished.stderr


async def test_a_plan_that_changes_is_shown_again_and_one_that_vanishes_runs_nothing(gate, env_of, tmp_path):
    plan = tmp_path / "plan.txt"
    plan.write_text("add one")
    async with running_sayso("run", "--plan", plan.name, "touch", "ran", env=env_of("agent"), cwd=tmp_path) as command:
        request = await awaited_request(gate, command)
        assert request["attachments"] == {"plan.txt": "add one"}
        plan.write_text("destroy all")
        await gate.decide(request)
        revised = await awaited_request(gate, command)
        assert revised["attachments"] == {"plan.txt": "destroy all"}
        assert revised["action"]["preconditions"] == {"plan": "sha256:" + hashlib.sha256(b"destroy all").hexdigest()}
        plan.unlink()
        await gate.decide(revised)
        finished = await command.finished()
    assert (finished.returncode, (await gate.get(request))["status"]) == (77, "withdrawn")
    assert "cannot be read" in finished.stderr
    assert not (tmp_path / "ran").exists()


def test_a_binary_plan_is_bound_but_not_shown_and_a_folder_is_refused(tmp_path):
    (tmp_path / "plan").write_bytes(b"PK\0\3")
    plan = Plan(tmp_path / "plan")
    assert plan.preconditions()["plan"].endswith(hashlib.sha256(b"PK\0\3").hexdigest())
    assert "not UTF-8 text" in plan.attachments()["plan"]
    with pytest.raises(InvalidRequest, match="regular file"):
        Plan(tmp_path).preconditions()


async def test_a_refused_edit_names_its_cause_and_replan_carries_the_feedback(gate, env_of):
    request = await gate.ask("refund", {"amount": 40})
    mistakes = {"must be a number": "amount=ten", "outside what policy": "amount=41", "NAME=VALUE,": "amount"}
    attempts = (run_sayso("edit", request["id"], change, env=env_of("first")) for change in mistakes.values())
    for cause, finished in zip(mistakes, await asyncio.gather(*attempts), strict=True):
        assert finished.returncode != 0
        assert cause in finished.stderr
    await run_sayso("replan", request["id"], "Offer", "a voucher", env=env_of("first"))
    after = await gate.get(request)
    assert (after["status"], after["revision"], after["comment"]) == ("replan", 1, "Offer a voucher")
