"""Recognises a tool call by which an agent could approve its own requests or switch the hook off.

It reads the call's text, so it stops the plain attempt. It is no sandbox: a program can compute any path.

A possessive group ends in `|(?!)`, which matches nothing: without it, Python before 3.11.5 can end the match in the
wrong place.
"""

import os
import re
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from itertools import pairwise

from sayso.home import home_folder

# For each host: the variable that moves its user folder, the folder's path below that, and what in it bears on hooks.
_HOSTS = {
    "claude": ("CLAUDE_CONFIG_DIR", "", ("settings.json", "settings.local.json")),
    "codex": ("CODEX_HOME", "", ("hooks.json", "config.toml")),
    "gemini": ("GEMINI_CLI_HOME", ".gemini", ("settings.json", "trustedFolders.json")),
    # A plugin can undo what another decides, so all of them are guarded.
    "opencode": (
        "XDG_CONFIG_HOME",
        "opencode",
        ("opencode.json", "opencode.jsonc", "config.json", "plugin", "plugins"),
    ),
}
_USUAL_FOLDERS = {"opencode": "~/.config/opencode"}
_SETTINGS_ANYWHERE = (
    *(f"/.{host}/{name.lower()}/" for host, (_, _, names) in _HOSTS.items() for name in names),
    *("/opencode.json/", "/opencode.jsonc/"),
)
_GATE = "holds the gate's own keys or policy"
_SETTINGS = "holds the settings of the approval hook"
_LONGEST_PATH = 4096
_DEEPEST_FOLDER = 100  # Each word costs a look at every folder above it, so a chain of `cd`s must not grow freely.

_SAYSO = {"sayso", "sayso-hook", "sayso_bot.cli", "sayso.hook"}
_DECIDING = {
    *(
        "approve",
        "reject",
        "revoke",
        "edit",
        "replan",
        "resolve",
        "answer",
        "halt",
        "resume",
        "link",
        "key",
        "reviewer",
        "requester",
    ),
    *("init", "serve", "service", "hook", "install", "uninstall", "learned", "history"),
    # These read the gate's configuration and database themselves, so no protected path shows in the command.
    *("reload", "restore", "backup", "audit"),
}
_PRINTERS = {"echo", "printf", "grep", "egrep", "rg", "man", "which"}
_LOOKERS = {*_PRINTERS, "ls", "cd", "pushd", "mkdir", "tree", "stat", "test", "["}
_INTERPRETERS = {"sh", "bash", "zsh", "dash", "ksh", "fish", "eval", "su", "watch", "node", "perl", "ruby"}
_TOKEN = r"""[;&|()`\n<>]|(?:[^\s;&|()`<>'"\\]++|\\.|'[^']*+'|"(?:[^"\\]++|\\.|(?!))*+"|(?!))++"""
_HERE_DOCUMENT = r"""(?<!<)<<-?[ \t]*['"]?(\w++)['"]?([^\n]*+)\n.*?(?:^\t*\1$|\Z)"""
_DEEPEST_SCRIPT = 3
# A grep whose first operand can only be its pattern: no flag takes a value, and the shell expands no word.
_PLAIN_GREP = r"""(grep(?: -[EFHILRchilnqrsvwx]+)*) (['"]?)[\w.][\w./-]*\2((?: [\w./][\w./-]*)*)"""


def protected(tool: str, args: Mapping[str, object], cwd: str) -> str | None:
    """Why the call is refused, or None. `cwd` is the folder that relative paths start from."""
    places = _Places(cwd)
    command, path = args.get("command"), args.get("path")
    if tool == "execute" and isinstance(command, str):
        folder = _absolute(str(args.get("cwd") or "."), cwd)
        return places.refusal(folder, cwd, folders=False) or _script_refusal(command, folder, places)
    if tool in ("read_file", "write_file", "edit_file") and isinstance(path, str):
        return places.refusal(path, cwd, folders=False)
    refusals = (places.refusal(text.removeprefix("file://"), cwd, folders=False) for text in _strings(args))
    return next(filter(None, refusals), None)


def user_settings_folder(host: str) -> str:
    variable, below, _ = _HOSTS[host]
    moved = os.environ.get(variable)
    usual = os.path.expanduser(_USUAL_FOLDERS.get(host, f"~/.{host}"))
    return os.path.abspath(os.path.join(moved, below) if moved else usual)


class _Places:
    """The protected paths as seen from one folder, both as they are named and where their links lead."""

    def __init__(self, cwd: str) -> None:
        gate = home_folder()
        named = dict.fromkeys([os.path.abspath(gate), os.path.realpath(gate), os.path.join(cwd, "sayso.toml")], _GATE)
        for host, (_, _, names) in _HOSTS.items():
            for folder in (user_settings_folder(host), os.path.join(cwd, f".{host}")):
                named |= {os.path.join(folder, name): _SETTINGS for name in names}
        self._known = {form.lower(): (form, why) for path, why in named.items() for form in _forms(path)}
        self._folders = {os.path.dirname(path) for path, why in named.items() if why == _SETTINGS}

    def refusal(self, word: str, cwd: str, *, folders: bool) -> str | None:
        """With `folders`, a settings folder as a whole counts too, since moving it removes the hook."""
        if len(word) > _LONGEST_PATH:
            word = os.path.normpath(word)  # Too long for the system, but a host may tidy it first.
        if len(word) > _LONGEST_PATH or "\0" in word:
            return None
        for path in _forms(_absolute(word, cwd)):
            if why := self._why(path.lower()) or (_SETTINGS if folders and path in self._folders else None):
                return f"{word} {why}"
        return None

    def _why(self, path: str) -> str | None:
        # Paths come in lower case, because some disks ignore case.
        if path.endswith("/sayso.toml"):
            return _GATE
        if any(steps in f"{path}/" for steps in _SETTINGS_ANYWHERE):
            return _SETTINGS
        is_pattern = any(mark in path for mark in "*?[")
        for lowered, (known, why) in self._known.items():
            if f"{path}/".startswith(f"{lowered}/") or (
                is_pattern and _covers(path, lowered) and os.path.exists(known)
            ):
                return why
        return None


def _covers(pattern: str, path: str) -> bool:
    """Whether a shell pattern reaches the path or something below it. A wildcard skips hidden names."""
    wanted, steps = pattern.split("/"), path.split("/")
    return len(wanted) >= len(steps) and all(
        fnmatchcase(step, want) and step.startswith(".") <= want.startswith(".")
        for want, step in zip(wanted, steps, strict=False)
    )


def _absolute(word: str, cwd: str) -> str:
    return os.path.join(cwd, os.path.expanduser(os.path.expandvars(word.replace("$PWD", cwd))))


def _forms(path: str) -> tuple[str, str]:
    return os.path.normpath(path), os.path.realpath(path)


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _strings(item)


def _simple_commands(script: str) -> list[list[str]]:
    commands: list[list[str]] = [[]]
    for token in re.findall(_TOKEN, script.replace("\\\n", ""), re.S):
        if token in ";&|()`\n":
            commands.append([])
        else:
            commands[-1].append(token)
    return [words for words in commands if words]


def _unquoted(token: str) -> str:
    if not any(mark in token for mark in "'\"\\"):
        return token
    return re.sub(
        r"""'([^']*)'|"((?:[^"\\]|\\.|(?!))*+)"|\\(.)""", lambda m: m[1] or m[2] or m[3] or "", token, flags=re.S
    )


def _script_refusal(script: str, cwd: str, places: _Places, depth: int = 0) -> str | None:
    commands = _simple_commands(re.sub(_HERE_DOCUMENT, r"\2", script, flags=re.S | re.M) if "<<" in script else script)
    # Quoted text and here-documents are data, unless something on the line can run them.
    runs_text = any(_is_interpreter(os.path.basename(token)) for tokens in commands for token in tokens)
    for tokens in _simple_commands(script) if runs_text else commands:
        is_search = tokens[0] == "grep" and not runs_text and "`" not in script
        if is_search and (search := re.fullmatch(_PLAIN_GREP, " ".join(tokens))):
            tokens = f"{search[1]}{search[3]}".split()
        words = [_unquoted(token) for token in tokens]
        program = os.path.basename(words[0])
        if (runs_text or program not in _PRINTERS) and (why := _sayso_refusal(words)):
            return why
        for before, token, word in zip(["", *tokens], tokens, words, strict=False):
            if program in ("echo", "printf") and not runs_text and before not in ("<", ">") and "$(" not in token:
                continue
            for name in {word, word.partition("=")[2], word.strip("@,")} - {""}:
                if why := places.refusal(name, cwd, folders=program not in _LOOKERS):
                    return why
            is_script = token != word and (runs_text or (token[0] != "'" and "$(" in word))
            if is_script and depth < _DEEPEST_SCRIPT and (why := _script_refusal(word, cwd, places, depth + 1)):
                return why
        if program in ("cd", "pushd"):
            cwd = os.path.normpath(_absolute(words[-1] if words[1:] else "~", cwd))
            if cwd.count("/") > _DEEPEST_FOLDER or len(cwd) > _LONGEST_PATH:
                return f"its `{program}` commands lead too deep to be checked"
    return None


def _is_interpreter(program: str) -> bool:
    return program in _INTERPRETERS or program.rstrip("0123456789.") == "python"


def _sayso_refusal(words: list[str]) -> str | None:
    """Looks at every word, because wrappers such as sudo, env and `uv run` come first."""
    for program, verb in pairwise(words):
        if os.path.basename(program) in _SAYSO and verb in _DECIDING:
            return f"`{os.path.basename(program)} {verb}` is for the people who run the gate"
    return None
