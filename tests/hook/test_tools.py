"""The hosts' tools as the gate sees them, and edits on their way back."""

import os

import pytest

from sayso.hook.changes import diff_attachment, overwrite_attachment
from sayso.hook.tools import HostCall

ONE_FILE = "*** Begin Patch\n*** Update File: a.py\n@@\n-x\n+y\n*** End Patch"
MOVED = ONE_FILE.replace("@@", "  *** Move to: /etc/b\r\n@@")
DELETED = "*** Begin Patch\n*** Delete File: a.py\n*** End Patch"


@pytest.mark.parametrize(
    ("called", "host_input", "tool", "args"),
    [
        ("claude-code Bash", {"description": "x", "run_in_background": False}, "execute", {"cwd": "/p"}),
        ("claude-code Bash", {"run_in_background": True}, "execute", {"cwd": "/p", "run_in_background": True}),
        ("claude-code Read", {"file_path": "/p/a", "limit": 5}, "read_file", {"path": "/p/a", "limit": 5}),
        ("claude-code Write", {"file_path": "l/../a"}, "write_file", {"path": "/p/l/../a"}),
        (
            "claude-code Grep",
            {"pattern": "x"},
            "read_file",
            {"path": "/p", "pattern": "x", "recursive": True, "skips_ignored": True},
        ),
        ("claude-code Glob", {"pattern": "../*"}, "read_file", {"path": "/p", "glob": "../*", "names_only": True}),
        ("claude-code WebFetch", {"url": "u"}, "call_service", {"service": "web_fetch", "url": "u"}),
        ("claude-code mcp__db__drop", {"path": "a"}, "mcp__db__drop", {"path": "a"}),
        ("gemini run_shell_command", {"dir_path": "sub"}, "execute", {"cwd": "/p/sub"}),
        ("gemini replace", {"file_path": "a", "old_string": "x"}, "edit_file", {"path": "/p/a", "old_string": "x"}),
        ("opencode bash", {"command": "ls", "workdir": "sub"}, "execute", {"command": "ls", "cwd": "/p/sub"}),
        ("opencode edit", {"filePath": "a", "oldString": "x"}, "edit_file", {"path": "/p/a", "old_string": "x"}),
        ("opencode grep", {"include": ".env"}, "read_file", {"path": "/p", "glob": ".env", "recursive": True}),
        ("opencode list", {}, "read_file", {"path": "/p", "names_only": True}),
        ("opencode apply_patch", {"patchText": DELETED}, "apply_patch", {"paths": ["/p/a.py"], "patch": DELETED}),
        ("codex apply_patch", {"command": ONE_FILE}, "edit_file", {"path": "/p/a.py", "patch": ONE_FILE}),
        ("codex apply_patch", {"command": MOVED}, "apply_patch", {"paths": ["/p/a.py", "/etc/b"], "patch": MOVED}),
        ("codex apply_patch", {"command": DELETED}, "apply_patch", {"paths": ["/p/a.py"], "patch": DELETED}),
    ],
)
def test_a_hosts_tool_is_mapped_with_all_that_changes_its_effect(called, host_input, tool, args):
    call = HostCall(*called.split(), host_input, "/p")
    assert (call.tool, call.args) == (tool, args)


@pytest.mark.parametrize("host_input", [{"file_path": "/etc/a", "path": "a"}, {"file_path": " /a"}, {"file_path": 1}])
def test_a_path_that_could_be_read_in_two_ways_is_refused(host_input):
    with pytest.raises(ValueError, match="Read"):
        HostCall("claude-code", "Read", host_input, "/p")


@pytest.mark.parametrize(
    ("tool", "host_input"),
    [
        ("read", {"filePath": ".env", "names_only": True}),
        ("grep", {"pattern": "x", "glob": "*.py"}),
        ("write", {"filePath": "~/../p/a"}),
    ],
)
def test_input_that_opencode_and_the_gate_would_read_differently_is_refused(tool, host_input):
    with pytest.raises(ValueError, match=tool):
        HostCall("opencode", tool, host_input, "/p")


def test_an_edited_path_goes_back_under_the_name_that_the_host_used():
    call = HostCall("gemini", "read_file", {"file_path": "a", "limit": 5}, "/p")
    assert call.edited({"path": "/p/b", "limit": 5})[1] == {"file_path": "/p/b", "limit": 5}
    assert call.edited({"path": "b", "limit": 5}) is None  # The gate and the host would start from different folders.


def test_an_edit_that_the_host_would_ignore_has_no_input():
    assert HostCall("claude-code", "Bash", {"command": "ls"}, "/p").edited({"command": "ls", "cwd": "/q"}) is None
    assert (
        HostCall("codex", "apply_patch", {"command": ONE_FILE}, "/p").edited({"patch": ONE_FILE, "path": "/q"}) is None
    )


def test_an_edit_is_shown_as_a_diff():
    args = {"path": "a", "old_string": "1\n2\n3", "new_string": "1\nx\ny\n3"}
    assert diff_attachment(args) == {"edit.diff": "--- a\n+++ a\n@@\n 1\n-2\n+x\n+y\n 3\n"}


def test_a_stray_list_of_edits_does_not_hide_the_real_one():
    args = {"path": "a", "old_string": "x", "new_string": "real", "edits": [{"old_string": "x", "new_string": "y"}]}
    assert "+real" in diff_attachment(args)["edit.diff"]


def test_only_a_plain_file_of_the_workspace_is_read_for_a_diff(tmp_path):
    project = tmp_path / "project"
    project.mkdir()
    for name in ("a.py", ".env", "secrets.json", "../outside", "../other"):
        (project / name).write_text("old")
    (project / "to-env").symlink_to(".env")
    (project / "to-outside").symlink_to("../outside")
    (project / "twin").hardlink_to(tmp_path / "other")
    (project / "binary").write_bytes(b"\xff")
    (project / "large").write_text("x" * 200_000)
    os.mkfifo(project / "pipe")
    names = [*(file.name for file in project.iterdir()), "../outside", "new", "."]
    shown = [n for n in names if overwrite_attachment({"path": f"{project}/{n}", "content": "new"}, str(project))]
    assert shown == ["a.py"]


@pytest.fixture
def gemini_project(tmp_path):
    for name in (".github/workflows/ci.yml", "a/same.py", "b/same.py", "@scope/x"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).touch()
    return tmp_path


@pytest.mark.parametrize(
    ("tool", "given", "used"),
    [
        ("read_file", "@secrets.json", "secrets.json"),
        ("write_file", "@.gemini/settings.json", ".gemini/settings.json"),
        ("write_file", "%2egemini/settings.json", ".gemini/settings.json"),
        ("replace", "ci.yml", ".github/workflows/ci.yml"),
        ("replace", "a/same.py", "a/same.py"),
        ("replace", "new.py", "new.py"),
        ("write_file", "ci.yml", "ci.yml"),
        ("read_file", "lib/@scope/100%.txt", "lib/@scope/100%.txt"),
    ],
)
def test_a_path_is_judged_as_gemini_will_use_it(gemini_project, tool, given, used):
    assert (
        HostCall("gemini", tool, {"file_path": given}, str(gemini_project)).args["path"] == f"{gemini_project}/{used}"
    )


@pytest.mark.parametrize("given", ["same.py", "@scope/x", "@/etc/hosts", "%252egemini/a", "@@a"])
def test_a_path_that_gemini_could_take_in_two_ways_is_refused(gemini_project, given):
    with pytest.raises(ValueError, match="full"):
        HostCall("gemini", "replace", {"file_path": given}, str(gemini_project))
