"""Tells a command that goes on taking input. No hook sees what an agent types into a running program."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from itertools import pairwise

_SHELL = re.compile(r"(?:ba|z|da|k|c|tc|fi|a|xon|pw)?sh|nu|powershell|cmd")
_REPL = re.compile(
    r"(?:i?python|pypy|lua|php|perl)[0-9.]*|node|deno|bun|ts-node|tsx|ruby|irb|R|julia|ghci|iex|erl|jshell"
)
# Each takes input unless it is given its work by one of these flags.
_CLIENTS = {
    "psql": "-c --command -f --file -l --list",
    "mysql": "-e --execute",
    "mariadb": "-e --execute",
    "mongosh": "--eval -f --file",
    "gdb": "-batch --batch",
    "lldb": "-b --batch",
    "su": "-c --command",
    **dict.fromkeys(("sftp", "ftp", "telnet", "nc", "mosh", "tmux", "screen", "vi", "vim", "nvim"), ""),
}
# Each takes input unless it has more operands than this; and these of its flags take a value.
_REMOTES = {"ssh": (1, "BbcDEeFIiJLlmOoPpRSWw"), "sqlite3": (1, ""), "duckdb": (1, ""), "redis-cli": (0, "hpanu")}
# These run the command that is somewhere among their words.
_LAUNCHERS = re.compile(
    r"sudo|doas|env|exec|command|nice|nohup|time|timeout|stdbuf|rlwrap|chroot"
    r"|docker|podman|kubectl|uv|poetry|pipenv|npx|bundle"
)
_CONSOLES = re.compile(r"(?:rails (?:c|console)|manage\.py (?:db)?shell|(?:poetry|pipenv|nix) shell|sudo -[is])\Z")
_ONLY_PRINTS = frozenset({"--version", "-V", "--help", "-version"})
_SETTING = re.compile(r"\w+=")
_LONGEST_LINE = 4096
_LONGEST_INNER = 200  # of a line within a line
_MOST_WORDS = 16


def opens_live_shell(line: str) -> bool:
    """A warning for the card, read loosely. Nothing is let through on its word."""
    return any(map(_takes_input, _commands_on_the_terminal(line[:_LONGEST_LINE])))


def _commands_on_the_terminal(line: str) -> Iterator[list[str]]:
    """Leaves out those whose input comes from a pipe or a file."""
    tokens = shlex.shlex(line.partition("<<")[0] + "<" * ("<<" in line), posix=True, punctuation_chars=";&|()<\n")
    tokens.whitespace, tokens.whitespace_split, tokens.commenters = " \t\r", True, ""
    words: list[str] = []
    is_fed = False
    try:
        for token in (*tokens, ";"):
            if not token or token.strip(tokens.punctuation_chars):
                words.append(token)
            elif "<" in token:
                is_fed = True
            else:
                if not is_fed:
                    yield words[:_MOST_WORDS]
                words, is_fed = [], token.strip() in ("|", "|&")
    except ValueError:  # a quote is left open
        return


def _takes_input(words: Sequence[str]) -> bool:
    while words and _SETTING.match(words[0]):
        words = words[1:]
    if not words or _ONLY_PRINTS.intersection(words):
        return False
    if _CONSOLES.search(" ".join(words)):
        return True
    if not _LAUNCHERS.fullmatch(posixpath.basename(words[0])):
        return _program_takes_input(words)
    start = next((at for at, word in enumerate(words) if _is_known(posixpath.basename(word))), None)
    only_names_it = words[1:2] in (["-v"], ["pull"], ["install"], ["add"])
    return start is not None and not only_names_it and _program_takes_input(words[start:])


def _is_known(program: str) -> bool:
    return bool(_SHELL.fullmatch(program) or _REPL.fullmatch(program)) or program in _CLIENTS or program in _REMOTES


def _program_takes_input(words: Sequence[str]) -> bool:
    program, rest = posixpath.basename(words[0]), words[1:]
    flags = [word.partition("=")[0] for word in rest if word.startswith("-")]
    if _SHELL.fullmatch(program):
        for flag, text in pairwise(rest):
            if re.fullmatch(r"-[a-z]*c", flag):
                return len(text) < _LONGEST_INNER and opens_live_shell(text)
        return len(flags) == len(rest) or rest[0] == "-s"
    if _REPL.fullmatch(program):
        return (len(flags) == len(rest) and not {"-v", "--test"}.intersection(flags)) or (
            rest[0] == "-i" and "python" in program
        )
    if program in _CLIENTS:
        return not set(_CLIENTS[program].split()).intersection(
            [*flags, *(f"-{flag[-1]}" for flag in flags if flag[1:2] != "-")]
        )
    if program in _REMOTES:
        most, with_value = _REMOTES[program]
        operands = _operands(rest, with_value)
        return len(operands) <= most or (program == "ssh" and opens_live_shell(" ".join(operands[1:])))
    return False


def _operands(words: Sequence[str], with_value: str) -> list[str]:
    """From the first word that is neither a flag nor a flag's value."""
    at = 0
    while at < len(words) and words[at].startswith("-"):
        at += 2 if len(words[at]) == 2 and words[at][1] in with_value else 1
    return list(words[at:])
