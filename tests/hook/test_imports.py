"""What an approved call imports. Every tool call of a coding agent pays for each module."""

import asyncio
import json
import os
import re
import subprocess

from sayso.hook.options import Options, write_options
from tests.support.coding_agents import HOOK
from tests.support.harness import PEOPLE, key_of

CONFIG = PEOPLE + '[[rules]]\nname = "all"\nwhen = \'tool in ["read_file", "write_file", "execute"]\'\nthen = "allow"'
NEEDED = (
    "import __future__, collections.abc, contextlib, fnmatch, gc, hashlib, io, json, math, os, select, signal,"
    " threading, typing, urllib.parse, _socket\n"
    "class Record(typing.NamedTuple): field: int"  # From Python 3.14, this imports more.
)
ONLY_FOR_WRITES = {"sayso.disk", "sayso.secret_paths", "sayso.hook.changes", "sayso.hook.overwrite"}
NEVER = {"sayso.api", "sayso.blocking", "sayso.hook.questions"}


def run(*arguments, **options):
    """What Python printed, and the modules that it imported."""
    command = [*HOOK[:-1], "-X", "importtime", *arguments]
    ran = subprocess.run(command, capture_output=True, text=True, check=True, **options)
    return ran.stdout, set(re.findall(r"\d \| +(\S+)$", ran.stderr, re.M))


async def test_an_approved_call_imports_nothing_slow(open_gate, tmp_path):
    gate = await open_gate(CONFIG)
    env = os.environ | {"SAYSO_URL": gate.url, "SAYSO_KEY": key_of("agent")}
    (project := tmp_path / "project").mkdir()
    (file := project / "main.py").write_text("old\n")
    read, shell = {"file_path": str(file)}, {"command": "cat 'main.py' | wc"}
    needed, for_writes = run("-c", NEEDED)[1], run("-c", "import copy, datetime")[1]
    for host, name, tool, given, every_call, is_allowed in [
        ("claude-code", "PreToolUse", "Bash", shell, False, False),
        ("claude-code", "PostToolUse", "Bash", shell, False, False),
        ("claude-code", "PreToolUse", "Read", read, True, True),
        ("claude-code", "PostToolUse", "Read", read, True, False),
        ("codex", "PreToolUse", "Bash", shell, True, False),
        ("gemini", "BeforeTool", "write_file", read | {"content": "new\n"}, True, True),
    ]:
        write_options(options := tmp_path / "options.json", Options(every_call))
        event = {"hook_event_name": name, "session_id": "run", "cwd": str(project), "tool_use_id": tool}
        text = json.dumps(event | {"tool_name": tool, "tool_input": given})
        said, modules = await asyncio.to_thread(run, HOOK[-1], host, "--options", options, input=text, env=env)
        assert '"allow"' in said if is_allowed else not said
        others = modules - needed - (for_writes if tool == "write_file" else set())
        assert {module for module in others if not module.startswith("sayso")} <= {"mmap"}
        if (name, every_call) == ("PostToolUse", False):  # There is nothing to report.
            assert not modules & {"sayso.link", "urllib.parse", "_socket"}
        assert not modules & (NEVER if tool == "write_file" else NEVER | ONLY_FOR_WRITES)
    assert len((await gate.call("agent", "GET", "/v1/requests?status=succeeded")).json["items"]) == 1
