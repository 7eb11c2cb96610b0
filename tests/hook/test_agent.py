"""How the hook names its agent, and reports the end of a turn."""

import asyncio
import os

from sayso.hook.agent import describe, report_stop
from tests.support.harness import key_of


def test_a_worktree_has_its_own_branch_and_its_repositorys_name(tmp_path):
    main, tree = tmp_path / "shop", tmp_path / "a"
    (main / ".git/worktrees/a").mkdir(parents=True)
    (main / ".git/HEAD").write_bytes(b"ref: refs/heads/main\r\n")
    (main / ".git/worktrees/a/HEAD").write_text("ref: refs/heads/feat/discounts\n")
    tree.mkdir()
    (tree / ".git").write_text("gitdir: ../shop/.git/worktrees/a\n")
    assert describe("codex", str(main)) == {"host": "codex", "project": "shop", "branch": "main"}
    assert describe("codex", str(tree), str(main)) == {"host": "codex", "project": "shop", "branch": "feat/discounts"}


def test_a_head_that_is_missing_detached_or_no_file_names_no_branch(tmp_path):
    nameless, head = {"host": "codex", "project": tmp_path.name}, tmp_path / ".git/HEAD"
    assert describe("codex", str(tmp_path)) == nameless
    head.parent.mkdir()
    head.write_text("0" * 40)
    assert describe("codex", str(tmp_path)) == nameless
    head.unlink()
    os.mkfifo(head)
    assert describe("codex", str(tmp_path)) == nameless


async def test_a_stop_reaches_the_gate_and_never_fails(gate, monkeypatch):
    agent, stop = {"host": "gemini"}, {"session_id": "run", "prompt_response": "\ud800" + "Done. " * 5000}
    monkeypatch.setenv("SAYSO_URL", gate.url)
    for key, event in (("wrong", stop), (key_of("agent"), {}), (key_of("agent"), stop)):
        monkeypatch.setenv("SAYSO_KEY", key)
        await asyncio.to_thread(report_stop, agent, event)
    [run] = (await gate.call("agent", "GET", "/v1/agents")).expect(200)["items"]
    assert (run["host"], run["workflow"], run["state"]) == ("gemini", "run", "finished")
