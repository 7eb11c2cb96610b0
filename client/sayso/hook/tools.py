"""Turns a host's tool call into one of the gate's built-in tools, and a reviewer's edit back into the host's input."""

import os

from sayso.hook.gemini_paths import path_used, searches_ignored_files
from sayso.hook.large_numbers import as_numbers, as_text
from sayso.records import Json

_PLACES = ("path", "cwd")
_OURS_TO_SAY = ("names_only", "skips_ignored")  # The gate asks less on their account.


class _Tool:
    """`names` maps the host's arguments to the gate's, and `fixed` are added. All others pass as they are."""

    def __init__(self, name: str, names: dict[str, str], *, in_cwd: str | None = None, **fixed: object) -> None:
        self.name = name
        self.names = names
        self.in_cwd = in_cwd  # the argument that is the current folder, unless it is given
        self.fixed = fixed


def _search(names: dict[str, str], **fixed: object) -> _Tool:
    return _Tool("read_file", names, in_cwd="path", **fixed)


_FILE = {"file_path": "path"}
_FOLDER = {"dir_path": "path"}
# `recursive` has the disk check look at every file beneath the path. The gate checks any `glob` as a path.
_GEMINI_GREP = _search(_FOLDER | {"include": "glob", "include_pattern": "glob"}, recursive=True, skips_ignored=True)
_OPENCODE_PATCH = _Tool("apply_patch", {"patchText": "patch"})
_TOOLS = {
    "claude-code": {
        "Bash": _Tool("execute", {}, in_cwd="cwd"),
        "Monitor": _Tool("execute", {}, in_cwd="cwd"),
        "PowerShell": _Tool("execute", {}, in_cwd="cwd", shell="powershell"),
        "Read": _Tool("read_file", _FILE),
        "Grep": _search({"path": "path"}, recursive=True, skips_ignored=True),
        "Glob": _search({"path": "path", "pattern": "glob"}, names_only=True),
        "LS": _search({"path": "path"}, names_only=True),
        "Write": _Tool("write_file", _FILE),
        "Edit": _Tool("edit_file", _FILE),
        "MultiEdit": _Tool("edit_file", _FILE),
        "NotebookEdit": _Tool("edit_file", {"notebook_path": "path"}),
        "WebFetch": _Tool("call_service", {}, service="web_fetch"),
        "WebSearch": _Tool("call_service", {}, service="web_search"),
    },
    "codex": {
        "Bash": _Tool("execute", {"workdir": "cwd"}, in_cwd="cwd"),
        "apply_patch": _Tool("apply_patch", {"command": "patch"}),
        "view_image": _Tool("read_file", {"path": "path"}),
    },
    "gemini": {
        "run_shell_command": _Tool("execute", {"dir_path": "cwd"}, in_cwd="cwd"),
        "read_file": _Tool("read_file", _FILE | {"absolute_path": "path"}),
        "read_many_files": _search({"include": "glob"}, recursive=True),
        "grep_search": _GEMINI_GREP,
        "search_file_content": _GEMINI_GREP,
        "glob": _search(_FOLDER | {"pattern": "glob"}, names_only=True),
        "list_directory": _search(_FOLDER, names_only=True),
        "write_file": _Tool("write_file", _FILE),
        "replace": _Tool("edit_file", _FILE),
        "web_fetch": _Tool("call_service", {}, service="web_fetch"),
        "google_web_search": _Tool("call_service", {}, service="web_search"),
    },
    "opencode": {
        "bash": _Tool("execute", {"workdir": "cwd"}, in_cwd="cwd"),
        "read": _Tool("read_file", {"filePath": "path"}),
        "grep": _search({"path": "path", "include": "glob"}, recursive=True),
        "glob": _search({"path": "path", "pattern": "glob"}, names_only=True),
        "list": _search({"path": "path"}, names_only=True),
        "write": _Tool("write_file", {"filePath": "path"}),
        "edit": _Tool(
            "edit_file",
            {"filePath": "path", "oldString": "old_string", "newString": "new_string", "replaceAll": "replace_all"},
        ),
        "apply_patch": _OPENCODE_PATCH,
        "patch": _OPENCODE_PATCH,
        "webfetch": _Tool("call_service", {}, service="web_fetch"),
        "websearch": _Tool("call_service", {}, service="web_search"),
    },
}
# These only keep notes, wait, or talk to the user or to a subagent.
_BOOKKEEPING = {
    "claude-code": "TodoWrite TaskCreate TaskUpdate TaskGet TaskList TaskOutput BashOutput Sleep ToolSearch "
    "AskUserQuestion EnterPlanMode ExitPlanMode",
    "codex": "update_plan clocksleep clockcurr_time tool_search request_user_input send_message_to_user_async "
    "list_agent_models wait_agent list_agents close_agent collaborationwait_agent collaborationlist_agents "
    "collaborationclose_agent collaborationinterrupt_agent",
    "gemini": "write_todos ask_user update_topic complete_task list_background_processes read_background_output",
    "opencode": "todowrite todoread question plan_enter plan_exit invalid",
}
# These hand work to a subagent, whose own calls come to the hook. Only a rule objects to them.
_DELEGATION = {
    "claude-code": "Task Agent",
    "codex": "spawn_agent send_input resume_agent collaborationspawn_agent collaborationsend_message "
    "collaborationfollowup_task",
    "gemini": "invoke_agent",
    "opencode": "task",
}
_OFF_BY_DEFAULT = ("run_in_background", "is_background", "dangerouslyDisableSandbox")


def host_tool_names() -> dict[str, str]:
    """Each host's own name for a tool, with the gate's."""
    return {name: tool.name for tools in _TOOLS.values() for name, tool in tools.items()}


class HostCall:
    """One tool call: `tool` and `args` are the gate's view of it. Unknown tools keep their name and input."""

    def __init__(self, host: str, host_tool: str, host_input: Json, cwd: str, implied: Json | None = None) -> None:
        """`implied` are arguments that the call has, though the host leaves them out of its input."""
        self._implied = implied or {}
        self._host, self._host_tool, self._input, self._cwd = host, host_tool, host_input, cwd
        self._known = _TOOLS[host].get(host_tool)
        self.tool = self._known.name if self._known else host_tool
        self.args: Json = self._implied | as_text(self._mapped(self._known) if self._known else host_input)
        self.is_bookkeeping = host_tool in _BOOKKEEPING.get(host, "").split()
        self.is_delegation = host_tool in _DELEGATION.get(host, "").split()
        self.description: str | None = None
        self.patched_paths: list[str] = []
        if self._known and self.tool == "execute":
            self._drop_what_has_no_effect()
        if self._known and self.tool == "apply_patch":
            self._name_patched_files()

    def edited(self, args: Json) -> "tuple[HostCall, Json] | None":
        """The call with these arguments, and the complete input that makes it. None if the host has no such input."""
        names = self._known.names if self._known else {}
        # Where the host has two names for an argument, the one that it used comes last, and wins.
        host_names = {names[name]: name for name in sorted(names, key=self._input.__contains__)}
        removed = {host_names.get(name, name) for name in self.args.keys() - args.keys()}
        host_input = {name: value for name, value in self._input.items() if name not in removed}
        for name, value in args.items():
            if name not in self.args or repr(self.args[name]) != repr(value):  # `==` takes 1 for true
                if name in self._implied:
                    return None
                host_name = host_names.get(name, name)
                host_input[host_name] = as_numbers(value, self._input.get(host_name))
        try:
            call = HostCall(self._host, self._host_tool, host_input, self._cwd, self._implied)
        except ValueError:
            return None
        is_same = call.tool == self.tool and call.args == as_text(args)
        return (call, host_input) if is_same else None

    def _mapped(self, tool: _Tool) -> Json:
        args = dict(tool.fixed)
        for host_name, value in self._input.items():
            name = tool.names.get(host_name, host_name)
            # The host would ignore it, while the reviewer took it for what the call does, or where.
            is_ignored = host_name not in tool.names and name in (*_PLACES, *_OURS_TO_SAY, *tool.names.values())
            if name in args or is_ignored:
                raise ValueError(f"{self._host_tool} takes no argument {host_name!r} here")
            if name not in _PLACES:
                args[name] = value
            elif value not in (None, ""):
                args[name] = self._absolute(value)
        if tool.in_cwd:
            args.setdefault(tool.in_cwd, self._cwd)
        if self._host == "gemini" and "skips_ignored" in args and searches_ignored_files(self._cwd):
            del args["skips_ignored"]
        return args

    def _absolute(self, path: object) -> str:
        if not isinstance(path, str) or path != path.strip():  # Some hosts trim it, and then it is another path.
            raise ValueError(f"a path given to {self._host_tool} is not text, or has spaces around it")
        if self._host == "opencode" and path.startswith("~"):  # To some of its tools, that is a folder's name.
            raise ValueError(f"a path given to {self._host_tool} starts with `~`; give it in full")
        if self._host == "gemini":
            path = path_used(self._host_tool, path, self._cwd)
        return os.path.join(self._cwd, os.path.expanduser(path))

    def _drop_what_has_no_effect(self) -> None:
        """A model words the description afresh when it repeats a call, and the repeat must be an equal request."""
        for name in ("description", "justification"):
            if isinstance(self.args.get(name), str):
                self.description = self.args.pop(name)
        for name in _OFF_BY_DEFAULT:
            if self.args.get(name) is False:
                del self.args[name]

    def _name_patched_files(self) -> None:
        """Only a patch that adds or updates a single file is an `edit_file`: that tool has one path."""
        if not isinstance(self.args.get("patch"), str):
            raise ValueError("apply_patch has no patch in `command`")
        from sayso.hook.changes import patched_files  # Slow to import, and most calls are no patch.

        files = patched_files(self.args["patch"])
        self.patched_paths = [self._absolute(path) for _, path in files]
        if len(files) == 1 and files[0][0] in ("Add File", "Update File"):
            self.tool, self.args["path"] = "edit_file", self.patched_paths[0]
        else:
            self.args["paths"] = self.patched_paths
