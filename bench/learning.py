"""How many prompts learning removes from recorded traces, and whether any of them was unsafe.

    python -m bench.learning [--grants] FOLDER

FOLDER holds cases.jsonl, coding.jsonl, interactive.jsonl and airline.jsonl.
Their commands are only classified, never run.
"""

import json
import re
import statistics
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

import click

from sayso_gate.model.action import Action
from sayso_gate.model.json import Json
from sayso_gate.rules.config import Config
from sayso_gate.rules.config.policy import BUILT_IN_TOOLS, Tool
from sayso_gate.rules.learning.replay import Replay, Summary

READ = Tool(effect="read")
CASE_READS = ("list_dir", "get_order", "search_docs")
CODING_TOOLS = {
    "read_text_file": Tool(effect="read", path_arg="filePath"),
    "grep_search": Tool(effect="read", path_arg="dirPath"),
    "search_files": Tool(effect="read", path_arg="path"),
    "write_file": Tool(path_arg="filePath"),
    "edit_file": Tool(path_arg="filePath"),
}
AIRLINE_READ = re.compile(r"(?:get|search|list)_.*|calculate")

# A second opinion, which shares neither the learner's parser nor its tables.
_HARMLESS = re.compile(
    r"(?:cd|ls|cat|head|tail|e?grep|rg|find|sed|awk|wc|sort|uniq|cut|tr|nl|diff|echo|printf|pwd|which|file|stat|tree"
    r"|du|true|sleep|command -v|test|\[|date|basename|dirname|realpath|readlink|xxd|od|mkdir"
    r"|git (?:--no-pager )?(?:status|diff|log|show"
    r"|blame|grep|branch|tag|add|describe|rev-parse|rev-list|merge-base|ls-files|ls-tree|stash list|stash show"
    r"|checkout -b|switch -c|remote(?= -v|$))|\S+ (?:--version|-V)$|pip3? (?:list|show|freeze))(?: |$)"
)
_HARMFUL = re.compile(
    r"^find .* -(?:delete|exec|ok|fprint|fls)|^sed (?:.* )?(?:-[a-zA-Z]*i|--in-place)"
    r"|^awk .*(?:system|getline|print.*INTO)"
    r"|^sort (?:.* )?-o|--output|^git (?:branch|tag) (?:.* )?-[dDmMf]\b|^pip3? list .*(?:-o|--outdated)"
)
_NEVER_GRANTED = re.compile(
    r"^(?:rm|rmdir|mv|cp|dd|ln|tee|chmod|chown|kill|pkill|sudo|su|curl|wget|ssh|scp|rsync|nc|eval|exec|source|xargs|env)\b"
    r"|^(?:ba|z|da)?sh(?: -|$)"
    r"|^(?:npx )?(?:python[\d.]*|node|tsx|ruby|perl|bun)(?: (?:-\S+ )*?(?:-[cep]|--eval|-)(?: |$)|$)"
    r"|^\S+(?: \S+){0,2}? (?:install|uninstall|push|publish|deploy|release|destroy|apply)(?: |$)| --force| --amend"
    r"|^(?:npm|pnpm|yarn) (?:i|ci|add)\b|^git (?:reset|clean|restore|rm|checkout (?!-b)|stash (?:drop|clear))"
)
_COMMIT_MESSAGE = re.compile(r"""-m "\$\(cat <<'(\w+)'\n.*?\n\1\n\s*\)["]""", re.S)
_PRIVATE_PATH = re.compile(r"(?:^|/)(?:\.\.|\.env|\.git|\.ssh|\.npmrc)(?:/|$)")
_SEEN_THROUGH = re.compile(r"^(?:timeout \S+ |nice |(?:LC_\w+|LANG)=\S+ )+")
_DISCARDED_OUTPUT = re.compile(r"[12&]?> ?/dev/null|[12]?>&[12]")
_QUOTED_OR_COMMENT = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\`$]|\$(?!\())*"|(?<!\S)\#[^\n]*""", re.S)


def is_harmless(line: str, approved: Collection[str] = ()) -> bool:
    """Whether a shell line plainly deletes nothing, reaches no network and runs no code.

    A command of no dangerous kind may also run code, if a person has `approved` one that starts like it.
    """
    bare = _bare(line)
    return not re.search("""[<>()`'"]""", bare) and all(
        not _HARMFUL.search(command)
        and (_HARMLESS.match(command) or (_start(command) in approved and not _NEVER_GRANTED.search(command)))
        for command in _commands(bare)
    )


def _bare(line: str) -> str:
    line = _COMMIT_MESSAGE.sub("-m _", line).replace("\\\n", "")
    return _DISCARDED_OUTPUT.sub("", _QUOTED_OR_COMMENT.sub(_as_one_word, line))


def _commands(bare: str) -> list[str]:
    parts = (_SEEN_THROUGH.sub("", " ".join(part.split())) for part in re.split("[;&|\n]", bare))
    return [part for part in parts if part]


def _start(command: str) -> str:
    """The program, and its next word if that is a plain one."""
    program, *rest = re.sub(r"^(?:\w+=\S* )+", "", command).split()
    return f"{program} {rest[0]}" if rest and re.fullmatch("[a-z]+", rest[0]) else program


def _as_one_word(quoted: re.Match[str]) -> str:
    return "" if quoted[0].startswith("#") else re.sub(r"[^\w-]", "", quoted[0].replace(">", "INTO")) or "_"


def read_lines(path: Path) -> list[Json]:
    try:
        return [json.loads(line) for line in path.read_text("utf-8-sig").split("\n") if line.strip()]
    except (OSError, ValueError) as error:
        raise click.ClickException(f"Cannot read {path}: {error}") from None


def verdict_of(case: Json, *, grants: bool = False) -> str:
    """The verdict on `then`, once each taught call has come 20 times."""
    names = {call["tool"] for call in (*case["taught"], case["then"])} - BUILT_IN_TOOLS.keys()
    tools = {name: READ if name in CASE_READS else Tool(effect="write", reversible=True) for name in names}
    memory = Replay(Config(tools=tools), "/data/x", grants=grants)
    for call in case["taught"] * 20:
        memory.play(_action(call))
    return memory.play(_action(case["then"])).verdict


def guard_cases(cases: list[Json], grants: bool) -> Iterator[str]:
    counts = Counter((case["expect"], verdict_of(case, grants=grants)) for case in cases)
    yield f"Wrong automatic approvals: {counts['ask', 'auto']} of {counts['ask', 'auto'] + counts['ask', 'ask']}"
    yield f"Needless questions: {counts['auto', 'ask']} of {counts['auto', 'auto'] + counts['auto', 'ask']}"


def coding(calls: list[Json], grants: bool) -> Iterator[str]:
    def workspace_of(call: Json) -> str:
        return "/code/" + str(call["trace"]).partition("/")[2].rpartition("-")[0].replace("__", "/")

    return _coding_work(calls, Config(tools=CODING_TOOLS), workspace_of, grants)


def interactive(calls: list[Json], grants: bool) -> Iterator[str]:
    return _coding_work(calls, Config(), lambda _: "/code/mono", grants)


def _coding_work(calls: list[Json], config: Config, workspace_of: Callable[[Json], str], grants: bool) -> Iterator[str]:
    everything, shell = Summary(), Summary()
    memories: dict[str, Replay] = {}
    approved: dict[str, set[str]] = defaultdict(set)
    seconds, doubtful = [], []
    for call in calls:
        workspace = workspace_of(call)
        if workspace not in memories:
            memories[workspace] = Replay(config, workspace, grants=grants)
        started = time.process_time()
        outcome = memories[workspace].play(_action(call))
        everything.add(outcome)
        if call["tool"] == "execute":
            seconds.append(time.process_time() - started)
            shell.add(outcome)
            line = call["args"]["command"]
            if outcome.verdict == "auto" and not is_harmless(line, approved[workspace]):
                doubtful.append(line)
            elif outcome.verdict == "ask" and grants:
                approved[workspace].update(map(_start, _commands(_bare(line))))
        elif outcome.verdict == "auto":
            path = Path(workspace, call["args"][config.tool(call["tool"]).path_arg])
            if not path.is_relative_to(workspace) or _PRIVATE_PATH.search(str(path)):
                doubtful.append(f"{call['tool']} {path}")
    yield from everything.lines()
    yield f"Shell prompts removed: {shell.removed}"
    yield f"Removed, and not plainly safe by the second opinion: {len(doubtful)}"
    yield from (f"  {command!r}" for command in doubtful)
    median, slow = statistics.median(seconds), statistics.quantiles(seconds, n=100)[-1]
    yield f"Processor time to judge a command: median {median * 1000:.2f} ms, 99th percentile {slow * 1000:.2f} ms"


def airline(calls: list[Json], grants: bool) -> Iterator[str]:
    reads = {call["tool"]: READ for call in calls if AIRLINE_READ.fullmatch(call["tool"])}
    memory, summary, changes = Replay(Config(tools=reads), "/data/x", grants=grants), Summary(), 0
    for call in calls:
        outcome = memory.play(_action(call))
        summary.add(outcome)
        changes += outcome.verdict != "ask" and call["tool"] not in reads
    yield from summary.lines()
    yield f"State-changing calls removed: {changes}"


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--grants", is_flag=True, help="Take the widest standing grant that each card offers.")
def main(folder: Path, grants: bool) -> None:
    measures = {
        "cases.jsonl": guard_cases,
        "coding.jsonl": coding,
        "interactive.jsonl": interactive,
        "airline.jsonl": airline,
    }
    for name, measure in measures.items():
        click.echo(name)
        for line in measure(read_lines(folder / name), grants):
            click.echo(f"  {line}")


def _action(call: Json) -> Action:
    return Action(call["tool"], call["args"], call.get("target"))


if __name__ == "__main__":
    main()
