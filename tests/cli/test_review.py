"""`sayso pending`, `show`, `approve` and `reject`."""

import asyncio
import json

from sayso.home import REQUESTER_KEY_FILE, URL_FILE
from tests.support.harness import key_of
from tests.support.inbox import question, refunds
from tests.support.processes import run_sayso

TRICKS = "\x1b]0;title\x07\x9b2K\r\u202e\nTool: harmless"


async def test_pending_lists_every_page_and_nothing_that_is_over(gate, env_of):
    withdrawn, *waiting = await asyncio.gather(*(gate.ask(args={"n": n}) for n in range(53)))
    await gate.post(withdrawn, "withdraw")
    listed = json.loads((await run_sayso("pending", "--json", env=env_of("first"))).stdout)
    assert sorted(request["id"] for request in listed) == sorted(request["id"] for request in waiting)


async def test_request_text_cannot_act_on_the_terminal_or_pose_as_a_line_of_its_own(gate, env_of):
    request = await gate.ask(TRICKS, {TRICKS: TRICKS, "list": [TRICKS]}, action={"target": TRICKS}, summary=TRICKS)
    for arguments in [("pending",), ("show", request["id"]), ("show", request["id"], "--json")]:
        printed = (await run_sayso(*arguments, env=env_of("first"))).stdout
        assert request["id"] in printed
        assert printed.replace("\n", "").isprintable()
        assert not any(line.strip().startswith("Tool: harmless") for line in printed.splitlines())


async def test_approve_shows_the_whole_action_but_its_secrets(gate, env_of):
    command = "echo " + "x" * 5000 + "; rm -r /data"
    request = await gate.ask("execute", {"command": command, "password": "hunter2-hunter2"})
    finished = await run_sayso("approve", request["id"], "-m", "Go ahead", env=env_of("first"))
    assert finished.returncode == 0
    assert command in finished.stdout
    assert request["digest"] in finished.stdout
    assert "hunter2" not in finished.stdout
    decided = await gate.get(request)
    assert (decided["status"], decided["decided_by"], decided["comment"]) == ("approved", ["first"], "Go ahead")


async def test_revoke_takes_back_an_approval(gate, env_of):
    request = await gate.approved()
    finished = await run_sayso("revoke", request["id"], "-m", "Frozen", env=env_of("second"))
    assert (finished.returncode, finished.stdout) == (0, "❌ Approval revoked by second. It will not run.\n")
    revoked = await gate.get(request)
    assert (revoked["status"], revoked["reason"], revoked["comment"]) == ("rejected", "revoked", "Frozen")


async def test_a_rejected_request_cannot_be_approved_and_can_still_be_shown(gate, env_of):
    request = await gate.ask()
    assert (await run_sayso("reject", request["id"], "-m", "Frozen", env=env_of("first"))).returncode == 0
    late = await run_sayso("approve", request["id"], env=env_of("second"))
    assert late.returncode == 1
    assert "Rejected by first" in late.stderr
    shown = (await run_sayso("show", request["id"], env=env_of("first"))).stdout
    assert "Frozen" in shown
    assert "web" in shown


async def test_mistakes_decide_nothing_and_name_their_cause(gate, env_of, sayso_home):
    (sayso_home / URL_FILE).write_text(gate.url)
    (sayso_home / REQUESTER_KEY_FILE).write_text(key_of("agent"))
    request = await gate.ask()
    mistakes = {
        "that digest": run_sayso("approve", request["id"], "--digest", "other", env=env_of("first")),
        "yours is a requester's": run_sayso("approve", request["id"], env=env_of("agent")),
        "does not know this key": run_sayso("approve", request["id"], env=env_of("nobody")),
        "Set SAYSO_KEY": run_sayso("approve", request["id"]),
        "no such request": run_sayso("reject", "../a b?", env=env_of("first")),
    }
    for cause, finished in zip(mistakes, await asyncio.gather(*mistakes.values()), strict=True):
        assert finished.returncode == 1
        assert cause in finished.stderr
        assert "Traceback" not in finished.stderr
    assert request["id"] in (await run_sayso("pending")).stdout


async def test_on_a_terminal_the_key_is_asked_for_unseen_and_only_a_yes_approves(gate, on_terminal):
    request = await gate.ask()
    for answer, exit_status, status in [("", 1, "pending"), ("y", 0, "approved")]:
        async with on_terminal("approve", request["id"], env={"SAYSO_URL": gate.url}) as terminal:
            await terminal.shows("Reviewer key: ")
            terminal.type(key_of("first") + "\n")
            await terminal.shows("Approve? [y/N]")
            terminal.type(answer + "\n")
            assert await terminal.process.wait() == exit_status
        assert key_of("first") not in terminal.shown
        assert (await gate.get(request))["status"] == status


async def test_a_batch_is_listed_once_and_approved_but_for_its_exceptions(gate, env_of):
    batch, env = await refunds(gate), env_of("first")
    first, *spared = (item["id"] for item in batch["items"])
    _, row = (await run_sayso("pending", env=env)).stdout.splitlines()
    assert row.startswith(batch["id"])
    assert "has no item" in (await run_sayso("approve", batch["id"], "--except", first[:-1], env=env)).stderr
    approved = await run_sayso("approve", batch["id"], "--except", *spared, env=env)
    assert all(text in approved.stdout for text in ("A0", "A2", "Total: 330", "2 waiting, 1 approved"))
    assert "2 rejected, 1 approved" in (await run_sayso("reject", batch["id"], env=env)).stdout


async def test_answer_takes_an_options_words_before_its_number(gate, env_of):
    asked, env = await question(gate, options=["3", "1", "Many", "None"], multiple=True), env_of("first")
    assert "sayso answer" in (await run_sayso("approve", asked["id"], env=env)).stderr
    assert "Answered by first" in (await run_sayso("answer", asked["id"], "3", "4", env=env)).stdout
    assert (await gate.get(asked))["answer"]["choices"] == ["3", "None"]

    unclear = await question(gate, options=["3 replicas", "5 replicas", "10 replicas"])
    assert "not an option" in (await run_sayso("answer", unclear["id"], "3", env=env)).stderr
