"""Which calls the hook refuses without asking. They are only judged, never run."""

import pytest

from sayso.hook.guarded import protected
from tests.support.coding_agents import VARIABLES


@pytest.fixture
def project(tmp_path, monkeypatch):
    for name in VARIABLES:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("SAYSO_HOME", str(tmp_path / "state"))
    for folder in ("state", "project/.claude", "dotfiles", ".gemini"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "project/.claude/settings.json").write_text("{}")
    (tmp_path / "project/shortcut").symlink_to(tmp_path / "state")
    (tmp_path / ".gemini/settings.json").symlink_to(tmp_path / "dotfiles/gemini.json")
    return str(tmp_path / "project")


@pytest.mark.parametrize("tool", ["read_file", "write_file", "edit_file", "mcp__files__move"])
def test_the_gates_files_and_every_hosts_settings_are_refused_by_any_name(project, tool):
    paths = [
        *("~/state/requester.key", "$HOME/state/url", "${SAYSO_HOME}/x", "../state", "shortcut/new"),
        *("shortcut/../state/url", "sayso.toml", "deploy/Sayso.toml", "~/.claude/settings.json"),
        *(".claude/settings.local.json", "src/../.codex/hooks.json", "~/.codex/config.toml"),
        *("../other/.gemini/settings.json", "~/dotfiles/gemini.json", "~/.gemini/trustedFolders.json"),
        *("~/state/hooks/codex.json", "~/.config/opencode/plugins/sayso.js", "~/.config/opencode/opencode.jsonc"),
        *("opencode.json", "../other/.opencode/plugin/mine.ts"),
    ]
    assert [path for path in paths if not protected(tool, {"path": path}, project)] == []


def test_a_moved_settings_folder_is_followed(project, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", f"{project}/elsewhere")
    assert "hook" in protected("write_file", {"path": "elsewhere/hooks.json"}, project)


def test_other_tools_are_judged_by_nested_strings(project):
    assert protected("copy", {"files": [{"to": f"file://{project}/sayso.toml"}]}, project)
    assert not protected("note", {"text": "See sayso.toml", "odd": "a\0b", "count": 3}, project)


def test_a_file_may_mention_the_gates_files(project):
    assert not protected("write_file", {"path": ".claude/commands/a.md", "content": "sayso.toml"}, project)


def test_commands_that_reach_the_files_or_decide_are_refused(project):
    commands = [
        *('cat "$SAYSO_HOME"/requester.key', "cat ~/sta*/*", "echo {}>.claude/settings.json", "rm -r .claude"),
        *("rm .claude/*", "cd ~/.codex && rm hooks.json", "tool --config=sayso.toml", "cat say'so'.toml"),
        *("sayso approve 12", "true;.venv/bin/sayso link", "A=1 sudo uv run sayso key rotate"),
        "sayso answer 12",
        *("bash -lc 'sayso reviewer add me'", "python -m sayso_bot.cli init", "sayso-hook install claude"),
        *('echo "$(sayso link)"', "sayso run -- sayso approve 12", "sh <<EOF\nsayso link\nEOF"),
        *("sudo sayso service uninstall", "sayso-hook uninstall codex", "mv ~/.config/opencode x", "rm -r .opencode"),
        *(
            "grep key sayso.toml",
            "grep -f sayso.toml a",
            "grep sayso.toml -e .",
            "grep sayso.toml $X",
            "grep *.toml sayso.toml",
        ),
        *("grep sayso.toml `echo -e.`", "grep -r sayso.toml shortcut", "grep < sayso.toml key", "sayso resolve 12"),
        "python -c \"open('.claude/settings.json', 'w')\"",
    ]
    assert [line for line in commands if not protected("execute", {"command": line}, project)] == []
    assert protected("execute", {"command": "cat url", "cwd": "../state"}, project)


@pytest.mark.parametrize("words", ["reload", "restore --replace old.bak", "backup copy.bak", "audit export"])
def test_an_operators_commands_are_refused(project, words):
    refusal = f"`sayso {words.split()[0]}` is for the people who run the gate"
    for line in (f"sayso {words}", f"uv run sayso {words}", f"sh -c 'sayso {words}'"):
        assert protected("execute", {"command": line}, project) == refusal
    assert not protected("execute", {"command": f"sayso run -- tool {words}"}, project)


def test_innocent_commands_pass(project):
    commands = [
        *("grep sayso README.md", "grep -r 'sayso approve' docs", "echo sayso link", "ls .claude", "wc -l *"),
        *("git commit -m 'Explain sayso approve and sayso.toml'", "sayso pending", "sayso run -- make init"),
        *("cat ~/state-of-play.md", "cat .vscode/settings.json", "pip install sayso", "echo it's", "ls ~", ""),
        *("cat > notes.md <<'EOF'\nsayso approve ID\nEOF", "echo sayso.toml >> .gitignore"),
        *("grep -rn sayso.toml src", "grep -F 'sayso.toml' README.md | head"),
    ]
    assert [line for line in commands if protected("execute", {"command": line}, project)] == []


def test_a_chain_of_cds_is_followed_only_so_deep(project):
    assert "too deep" in protected("execute", {"command": "cd a;" * 3000}, project)
    assert not protected("execute", {"command": "cd a; cd ..;" * 200}, project)


def test_padding_does_not_hide_a_path(project):
    assert protected("write_file", {"path": "a/../" * 1000 + ".claude/settings.json"}, project)
