"""Each case in which a host skips the hook is named, by the installer and by the doctor."""

import asyncio
import os
import shutil
import socket
import sys

import pytest

from sayso_bot.cli.doctor.examine import examine_account
from sayso_bot.cli.doctor.gate_account import separation
from tests.doctor.conftest import Report
from tests.support.harness import key_of


@pytest.fixture
def examine(user, sayso_home):
    return lambda: Report(examine_account(None, sayso_home))


@pytest.mark.parametrize(
    ("host", "file", "content", "cause"),
    [
        ("codex", ".codex/config.toml", "[features]\nhooks = false\n", "[features] hooks"),
        ("codex", "project/.codex/config.toml", "features.hooks = false\n", "project/.codex/config.toml"),
        ("gemini", ".gemini/settings.json", {"hooksConfig": {"enabled": False}}, "hooksConfig.enabled"),
        ("gemini", "project/.gemini/settings.json", '// ours\n{"hooksConfig": {"enabled": false}}', "project/.gemini"),
        ("claude-code", "project/.claude/settings.json", {"disableAllHooks": True}, "disableAllHooks"),
        ("claude-code", "project/.claude/settings.local.json", {"disableAllHooks": True}, "settings.local.json"),
    ],
)
def test_a_hook_that_is_switched_off_fails_both(user, examine, capsys, host, file, content, cause):
    user.write(file, content)
    assert user.install(host) == 1
    assert cause in capsys.readouterr().err
    assert examine().shows("failed", f"hook.{host}", cause)


def test_a_repositorys_switch_is_found_from_a_folder_inside_it(user, examine, monkeypatch):
    user.install("codex")
    user.write("project/.codex/config.toml", "[features]\nhooks = false\n")
    monkeypatch.chdir(user.write("project/src/main.py", "").parent)
    assert examine().shows("failed", "hook.codex", "switched off")


def test_codex_must_have_the_hook_and_trust_it_as_it_stands(user, examine):
    user.write(".codex/config.toml", "")
    assert examine().shows("warning", "hook.codex", "is not installed")
    assert not examine().about("hook.gemini")
    user.install("codex")
    assert examine().shows("failed", "hook.codex", "is not trusted")
    user.trust_in_codex()
    assert examine().shows("ok", "hook.codex", "what Codex would ask you")

    config, hooks = user.home / ".codex/config.toml", user.home / ".codex/hooks.json"
    config.write_bytes(config.read_bytes() + b"enabled = false")
    assert examine().shows("failed", "hook.codex", "is switched off for")
    hooks.write_text(hooks.read_text().replace('".*"', '"Bash"', 1))
    assert examine().shows("failed", "hook.codex", "skips it (PreToolUse)")


def test_gemini_skips_the_hook_in_a_folder_that_it_does_not_trust(user, examine, capsys):
    user.install("gemini")
    assert "does not trust" in capsys.readouterr().out
    rules = {str(user.home): "TRUST_FOLDER"}
    user.write(".gemini/trustedFolders.json", rules)
    assert examine().shows("ok", "hook.gemini", "every call")
    user.write(".gemini/trustedFolders.json", rules | {str(user.project): "DO_NOT_TRUST"})
    assert examine().shows("warning", "hook.gemini", "does not trust")


@pytest.mark.parametrize("lost", ["python", "sayso"])
def test_a_program_that_is_gone_fails_also_in_a_chosen_file(user, examine, odd_installation, lost):
    user.install("claude-code", "--settings", user.home / "mine.json")
    assert examine().shows("ok", "hook.claude-code", "is installed")
    (odd_installation / lost).unlink()
    assert examine().shows("failed", "hook.claude-code", "is gone")


def test_what_the_sandbox_keeps_from_the_gate_is_told(user, examine, monkeypatch):
    user.install("claude-code")
    user.install("codex")
    report = examine()
    assert report.shows("warning", "hook.claude-code", "sandbox is off")
    assert report.shows("warning", "hook.codex", "can read the gate's keys")
    user.install("claude-code", "--sandbox")
    user.install("codex", "--hide-gate")
    monkeypatch.setattr(shutil, "which", lambda program: program)  # as if bubblewrap and socat were there
    report = examine()
    assert report.shows("ok", "hook.claude-code", "hides SAYSO_HOME")
    assert report.shows("ok", "hook.codex", "hides SAYSO_HOME")


async def test_an_address_and_a_requesters_key_are_enough(gate, user, examine, sayso_home):
    (sayso_home / "url").write_text(gate.url)
    (sayso_home / "requester.key").write_text(key_of("agent"))
    user.install("codex")
    user.trust_in_codex()
    user.install("claude-code")
    await gate.ask(agent={"host": "codex", "project": "shop"}, workflow="run")
    report = await asyncio.to_thread(examine)
    assert not report.failures
    assert report.shows("ok", "hook.codex", "was last heard from on")
    assert report.shows("warning", "hook.claude-code", "has not been heard from")
    assert not report.shows("ok", "hook.codex", "separate account")  # The gate's files are merely elsewhere.

    (sayso_home / "requester.key").write_text("wrong")
    assert (await asyncio.to_thread(examine)).shows("failed", "gate", "key")


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux lists who listens on a port.")
def test_a_separate_account_is_known_by_who_listens_on_the_gates_port(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        monkeypatch.setenv("SAYSO_URL", f"http://127.0.0.1:{listener.getsockname()[1]}")
        monkeypatch.setenv("SAYSO_KEY", "key")
        assert separation() is None
        monkeypatch.setattr(os, "getuid", lambda: os.geteuid() + 1)
        assert separation() == "a separate account"
        monkeypatch.setattr(os, "getuid", lambda: 0)
        assert separation() is None
