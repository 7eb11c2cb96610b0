"""Which folder a call's paths are bounded by, and whose record it uses."""

import json
import subprocess

import pytest

from sayso.hook.workspace import workspace_of


@pytest.fixture(scope="module")
def code(tmp_path_factory):
    """A repository with a worktree beside it, another repository, and folders that only look like either."""
    code = tmp_path_factory.mktemp("code")
    for words in ("init shop", "init blog", "-C shop commit --allow-empty -m a", "-C shop worktree add ../tree"):
        git = ["git", "-c", "user.name=a", "-c", "user.email=a@example.com", "-c", "commit.gpgSign=false"]
        subprocess.run([*git, *words.split()], cwd=code, check=True, capture_output=True)
    for folder in (".git", "documents", "forged", "linked", "shop/src/.git"):
        (code / folder).mkdir(parents=True)
    (code / "forged/.git").write_text((code / "tree/.git").read_text())
    (code / "linked/.git").symlink_to(code / "tree/.git")
    return code


@pytest.mark.parametrize(
    ("started", "cwd", "folder", "repository"),
    [
        ("shop/src", "shop/src", "shop", None),
        ("shop", "documents", "shop", None),
        ("shop", "blog", "shop", None),
        ("shop", "forged", "shop", None),
        ("shop", "tree", "tree", "shop"),
        ("tree", "tree", "tree", "shop"),
        ("tree", "shop", "shop", None),
        ("forged", "forged", "forged", None),
        ("linked", "linked", "linked", None),
        ("documents", "documents", "documents", None),
        (None, "shop/src", "shop", None),
        (None, "documents", None, None),
    ],
)
def test_codex_works_where_it_was_started(code, tmp_path, started, cwd, folder, repository):
    transcript = tmp_path / "rollout.jsonl"
    if started:
        transcript.write_text(json.dumps({"type": "session_meta", "payload": {"cwd": str(code / started)}}) + "\n")
    found = workspace_of("codex", {"cwd": str(code / cwd), "transcript_path": str(transcript)}, {})
    assert found == tuple(name and str(code / name) for name in (folder, repository))


def test_a_resumed_session_works_where_its_latest_turn_began(code, tmp_path):
    turns = [("session_meta", "blog"), ("turn_context", "shop"), ("response_item", "documents")]
    lines = (
        json.dumps({"type": kind, "payload": {"cwd": str(code / name)}}, separators=(",", ":")) for kind, name in turns
    )
    (tmp_path / "rollout.jsonl").write_text("\n".join(lines))
    event = {"cwd": str(code), "transcript_path": str(tmp_path / "rollout.jsonl")}
    assert workspace_of("codex", event, {}).folder == str(code / "shop")


def test_a_file_in_a_worktree_is_judged_there(code, monkeypatch):
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(code / "shop"))
    found = workspace_of("claude-code", {"cwd": str(code / "shop")}, {"path": str(code / "tree/new.py")})
    assert found == (str(code / "tree"), str(code / "shop"))
