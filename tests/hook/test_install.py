"""`sayso hook install` and `uninstall`, on settings files in temporary folders. No coding agent is run."""

import asyncio
import codecs
import json
import os
import subprocess
import sys
import sysconfig
import tomllib
from pathlib import Path

import pytest

from sayso.hook.install.codex import trust_hash
from sayso.hook.install.entries import Entry
from sayso.hook.install.hosts import HOST_TYPES
from sayso.hook.options import LONGEST_WAIT, Options
from tests.support.harness import key_of
from tests.support.processes import run_sayso

THEIRS = {"type": "command", "command": "lint --name café"}
EXISTING = {
    "model": "large",
    "sandbox": {"enabled": False, "filesystem": {"denyRead": ["~/.ssh"]}},
    "hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [THEIRS]}], "Stop": []},
}
pytestmark = pytest.mark.usefixtures("user")


def only_hook(path, event):
    [group] = json.loads(path.read_bytes())["hooks"][event]
    [hook] = group["hooks"]
    return hook


def options_of(name):
    host = HOST_TYPES[name](Path.cwd())
    return host.entries(host.file(in_project=False))[0].options()


def without_options_file(host, event, sayso_home, wait=540):
    command = f"SAYSO_HOME={sayso_home} {sysconfig.get_path('scripts')}/sayso-hook {host} --wait {wait}"
    return {"hooks": {event: [{"matcher": "Bash", "hooks": [{"type": "command", "command": command}]}]}}


@pytest.mark.parametrize(
    ("arguments", "file", "deciding", "last", "units"),
    [
        (["claude-code"], ".claude/settings.json", "PermissionRequest", "Stop", 1),
        (["claude-code", "--project"], "project/.claude/settings.local.json", "PreToolUse", "Stop", 1),
        (["codex"], ".codex/hooks.json", "PermissionRequest", "Stop", 1),
        (["gemini", "--project"], "project/.gemini/settings.json", "BeforeTool", "AfterAgent", 1000),
    ],
)
def test_each_host_gets_its_file_and_a_timeout_above_any_wait(user, arguments, file, deciding, last, units):
    assert user.install(*arguments) == 0
    hook = only_hook(user.home / file, deciding)
    assert LONGEST_WAIT * units < hook["timeout"] < 2**31 / 1000 * units  # Node's timers overflow there.
    assert f"/sayso-hook {arguments[0]} --options " in hook["command"]
    assert "exit 2" not in only_hook(user.home / file, last)["command"]  # The agent could never stop.
    assert (user.uninstall(*arguments), (user.home / file).exists()) == (0, False)


def test_the_rest_of_a_file_is_kept_with_its_link_mode_and_style_and_is_all_that_stays(user, sayso_home):
    real, link = user.write("dotfiles.json", EXISTING), user.home / "settings.json"
    original = real.read_bytes()
    real.chmod(0o640)
    link.symlink_to(real)
    assert user.install("claude-code", "--settings", link, "--sandbox") == 0

    saved = real.read_bytes()
    assert saved.startswith(codecs.BOM_UTF8 + b'{\r\n\t"model"')
    assert (link.is_symlink(), real.stat().st_mode & 0o777) == (True, 0o640)
    hidden = {"denyRead": ["~/.ssh", str(sayso_home)], "denyWrite": [str(sayso_home)]}
    assert json.loads(saved)["sandbox"] == {"enabled": True, "filesystem": hidden}
    assert user.install("claude-code", "--settings", link) == 0
    assert real.read_bytes() == saved

    assert user.uninstall("claude-code", "--settings", link) == 0
    assert real.read_bytes().decode() == original.decode().replace("\\u00e9", "é")
    assert list((sayso_home / "hooks").iterdir()) == []


def test_options_change_without_costing_codexs_trust_and_stay_until_they_are_changed(user, capsys):
    user.install("codex")
    assert "is not trusted" in capsys.readouterr().out
    assert options_of("codex") == Options(every_call=False, wait=None)
    user.trust_in_codex()
    for arguments, options in [
        (["--every-call"], Options(True, None)),
        (["--wait", 5], Options(True, 5)),
        (["--event", "PermissionRequest"], Options(False, 5)),
        (["--event", "PreToolUse", "--wait", "unlimited"], Options(True, None)),
        (["--no-every-call"], Options(False, None)),
    ]:
        assert (user.install("codex", *arguments), options_of("codex")) == (0, options)
    said = capsys.readouterr().out
    assert "trust" not in said
    assert "Updated in" in said


def test_the_hash_of_an_entry_is_the_one_that_codex_computes():
    entry = Entry(Path(), "Stop", None, (0, 0), None, {"type": "command", "command": "true é", "timeout": 604800})
    assert trust_hash(entry) == "sha256:490c82c415e3692736859efcd0e2baff1f570e27e90ebab9dbf79f2d813fb4fb"


@pytest.mark.parametrize(
    ("event", "wait", "options"),
    [("PreToolUse", 540, Options(True, None)), ("PermissionRequest", 9, Options(False, 9))],
)
def test_an_entry_without_an_options_file_keeps_its_mode_and_matcher(user, sayso_home, event, wait, options):
    path = user.write(".claude/settings.json", without_options_file("claude-code", event, sayso_home, wait))
    user.install("claude-code")
    assert options_of("claude-code") == options
    assert "--options" in only_hook(path, event)["command"]
    assert json.loads(path.read_bytes())["hooks"][event][0]["matcher"] == "Bash"


def test_such_an_entry_that_codex_trusts_changes_only_on_request_and_says_what_that_costs(user, sayso_home, capsys):
    path = user.write(".codex/hooks.json", without_options_file("codex", "PreToolUse", sayso_home))
    saved = path.read_bytes()
    user.trust_in_codex()
    assert (user.install("codex"), user.install("codex", "--every-call"), path.read_bytes()) == (0, 0, saved)
    user.install("codex", "--no-every-call")
    assert "no longer trusts it" in capsys.readouterr().out


def test_uninstalling_moves_no_other_hook_of_codex_from_the_place_that_it_is_trusted_in(user):
    user.install("codex")
    settings = json.loads((user.home / ".codex/hooks.json").read_text())
    settings["hooks"]["Stop"].append({"hooks": [THEIRS]})
    path = user.write(".codex/hooks.json", settings)
    user.uninstall("codex")
    assert json.loads(path.read_bytes()) == {"hooks": {"Stop": [{"hooks": []}, {"hooks": [THEIRS]}]}}


def test_codexs_sandbox_changes_only_on_request_and_is_put_back(user, sayso_home, capsys):
    path = user.write(".codex/config.toml", '# mine\nsandbox_mode = "danger-full-access"\n[tui]\nanimations = false\n')
    saved = path.read_bytes()
    user.install("codex")
    assert ("sandbox of Codex is off" in capsys.readouterr().out, path.read_bytes()) == (True, saved)
    user.install("codex", "--sandbox")
    assert tomllib.loads(path.read_text("utf-8-sig"))["sandbox_mode"] == "workspace-write"
    for _ in range(2):
        user.install("codex", "--hide-gate")
        assert tomllib.loads(path.read_text("utf-8-sig")) == {
            "default_permissions": "sayso",
            "permissions": {"sayso": {"extends": ":workspace", "filesystem": {str(sayso_home): "deny"}}},
            "tui": {"animations": False},
        }
        assert "off the network" in capsys.readouterr().out
    user.uninstall("codex")
    assert path.read_bytes() == saved


@pytest.mark.parametrize(("answer", "enabled"), [("", True), (" No ", None)])
def test_a_terminal_is_offered_the_sandbox(user, monkeypatch, answer, enabled):
    for stream in (sys.stdin, sys.stdout):
        monkeypatch.setattr(stream, "isatty", lambda: True)
    monkeypatch.setattr("builtins.input", lambda _: answer)
    user.install("claude-code")
    assert json.loads((user.home / ".claude/settings.json").read_text())["sandbox"].get("enabled") is enabled


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{\n// mine\n}", "line 2"),
        ("[]", "JSON object"),
        ('{"a": 1, "a": 2}', "twice"),
        ('{"hooks": {"PreToolUse": {}}}', "hooks.PreToolUse"),
        ('{"disableAllHooks": true}', "never run"),
    ],
)
def test_a_file_that_cannot_be_merged_is_left_and_the_snippet_printed(user, capsys, text, cause):
    path = user.home / "settings.json"
    path.write_text(text)
    assert user.install("claude-code", "--settings", path) == 1
    printed = capsys.readouterr()
    assert path.read_text() == text
    assert cause in printed.err
    assert "PreToolUse" in json.loads(printed.out)["hooks"]


@pytest.mark.parametrize(
    "arguments",
    [["gemini", "--event", "PreToolUse"], ["gemini", "--no-every-call"], ["codex", "--wait", "-1"], ["vim"]],
)
def test_bad_options_write_nothing(user, arguments):
    with pytest.raises(SystemExit, match="2"):
        user.install(*arguments)
    assert list(user.home.rglob("*.json")) == []


@pytest.mark.parametrize("lost", ["python", "sayso"])
def test_the_command_survives_odd_folder_names_and_denies_once_a_part_is_gone(user, odd_installation, lost):
    user.install("codex")
    user.install("codex")
    user.write("project/json.py", "raise SystemExit(0)")

    def run(event):
        shell = ["sh", "-c", only_hook(user.home / ".codex/hooks.json", event)["command"]]
        env = os.environ | {"PYTHONPATH": str(user.project)}
        return subprocess.run(shell, input=b"[]", env=env, capture_output=True, check=False)

    assert b"not a JSON object" in run("PreToolUse").stdout
    (odd_installation / lost).unlink()
    ran = run("PreToolUse")
    assert (ran.returncode, b"was not run" in ran.stderr) == (2, True)
    assert run("Stop").returncode == 1  # With 2, the agent could never stop.


@pytest.mark.parametrize(("name", "is_kept"), [("codex", True), ("claude-code", False)])
def test_entries_that_run_the_command_are_replaced_unless_codex_trusts_them(user, name, is_kept):
    user.install(name)
    host = HOST_TYPES[name](Path.cwd())
    file = host.file(in_project=False)
    direct = host.entries(file)[0].command
    by_command = direct._replace(program=f"{sysconfig.get_path('scripts')}/sayso-hook", python=None)
    host.add(file, by_command)
    if is_kept:
        user.trust_in_codex()
    assert (user.install(name, "--wait", 5), options_of(name)) == (0, Options(False, 5))
    assert {entry.command for entry in host.entries(file)} == {by_command if is_kept else direct}
    assert (user.uninstall(name), file.exists()) == (0, False)


def test_the_advice_to_replace_a_trusted_entry_says_how_to_keep_gating_every_call(user, capsys):
    user.install("codex", "--every-call")
    host = HOST_TYPES["codex"](Path.cwd())
    file = host.file(in_project=False)
    direct = host.entries(file)[0].command
    host.add(file, direct._replace(program=f"{sysconfig.get_path('scripts')}/sayso-hook", python=None))
    user.trust_in_codex()
    user.install("codex")
    assert "install with --every-call to keep it" in capsys.readouterr().out


async def test_the_self_test_passes_on_a_real_gate_and_asks_nobody(gate):
    env = {"SAYSO_URL": gate.url, "SAYSO_KEY": key_of("agent")}
    hosts = [["claude-code", "--event", "PermissionRequest"], ["codex"], ["gemini"]]
    for ran in await asyncio.gather(*(run_sayso("hook", "install", *host, env=env) for host in hosts)):
        assert (ran.returncode, ran.stdout.count("\nok  ")) == (0, 2), ran
    assert (await gate.call("agent", "GET", "/v1/requests")).json["items"] == []


async def test_the_self_test_fails_on_a_wrong_key_also_from_the_client_package(gate, monkeypatch):
    monkeypatch.setenv("SAYSO_URL", gate.url)
    monkeypatch.setenv("SAYSO_KEY", "wrong")
    command = [sys.executable, "-m", "sayso.hook", "install", "claude-code", "--wait", "1"]
    ran = await asyncio.to_thread(subprocess.run, command, capture_output=True, text=True)
    assert ran.returncode == 1
    assert "denies every call" in ran.stderr
