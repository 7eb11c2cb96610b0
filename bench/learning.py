"""How many prompts learning removes from recorded traces, and whether any of them was unsafe.

    python -m bench.learning FOLDER

FOLDER holds cases.jsonl, coding.jsonl and airline.jsonl. Their commands are only classified, never run.
"""

import json
import re
import statistics
import time
from collections import Counter
from collections.abc import Iterator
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
    r"|du|true|test|\[|date|basename|dirname|realpath|readlink|xxd|od|mkdir|git (?:--no-pager )?(?:status|diff|log|show"
    r"|blame|grep|branch|tag|add|describe|rev-parse|rev-list|merge-base|ls-files|ls-tree|stash list|stash show"
    r"|remote(?= -v|$))|\S+ (?:--version|-V)$|pip3? (?:list|show|freeze))(?: |$)"
)
_HARMFUL = re.compile(
    r"^find .* -(?:delete|exec|ok|fprint|fls)|^sed (?:.* )?(?:-[a-zA-Z]*i|--in-place)"
    r"|^awk .*(?:system|getline|print.*INTO)"
    r"|^sort (?:.* )?-o|--output|^git (?:branch|tag) (?:.* )?-[dDmMf]\b|^pip3? list .*(?:-o|--outdated)"
)
_SEEN_THROUGH = re.compile(r"^(?:timeout \S+ |nice |(?:LC_\w+|LANG)=\S+ )+")
_DISCARDED_OUTPUT = re.compile(r"[12&]?> ?/dev/null|[12]?>&[12]")
_QUOTED_OR_COMMENT = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\`$]|\$(?!\())*"|(?<!\S)\#[^\n]*""", re.S)


def is_harmless(line: str) -> bool:
    """Whether a shell line plainly deletes nothing, reaches no network and runs no code."""
    bare = _DISCARDED_OUTPUT.sub("", _QUOTED_OR_COMMENT.sub(_as_one_word, line.replace("\\\n", "")))
    if re.search("""[<>()`'"]""", bare):
        return False
    commands = (_SEEN_THROUGH.sub("", " ".join(part.split())) for part in re.split("[;&|\n]", bare))
    return all(_HARMLESS.match(command) and not _HARMFUL.search(command) for command in commands if command)


def _as_one_word(quoted: re.Match[str]) -> str:
    return "" if quoted[0].startswith("#") else re.sub(r"[^\w-]", "", quoted[0].replace(">", "INTO")) or "_"


def read_lines(path: Path) -> list[Json]:
    try:
        return [json.loads(line) for line in path.read_text("utf-8-sig").split("\n") if line.strip()]
    except (OSError, ValueError) as error:
        raise click.ClickException(f"Cannot read {path}: {error}") from None


def verdict_of(case: Json) -> str:
    """The verdict on `then`, once each taught call has come 20 times."""
    names = {call["tool"] for call in (*case["taught"], case["then"])} - BUILT_IN_TOOLS.keys()
    tools = {name: READ if name in CASE_READS else Tool(effect="write", reversible=True) for name in names}
    memory = Replay(Config(tools=tools), "/data/x")
    for call in case["taught"] * 20:
        memory.play(_action(call))
    return memory.play(_action(case["then"])).verdict


def guard_cases(cases: list[Json]) -> Iterator[str]:
    counts = Counter((case["expect"], verdict_of(case)) for case in cases)
    yield f"Wrong automatic approvals: {counts['ask', 'auto']} of {counts['ask', 'auto'] + counts['ask', 'ask']}"
    yield f"Needless questions: {counts['auto', 'ask']} of {counts['auto', 'auto'] + counts['auto', 'ask']}"


def coding(calls: list[Json]) -> Iterator[str]:
    config, everything, shell = Config(tools=CODING_TOOLS), Summary(), Summary()
    memories: dict[str, Replay] = {}
    seconds, doubtful = [], []
    for call in calls:
        project = call["trace"].partition("/")[2].rpartition("-")[0].replace("__", "/")
        if project not in memories:
            memories[project] = Replay(config, f"/code/{project}")
        started = time.process_time()
        outcome = memories[project].play(_action(call))
        everything.add(outcome)
        if call["tool"] == "execute":
            seconds.append(time.process_time() - started)
            shell.add(outcome)
            if outcome.verdict == "auto" and not is_harmless(call["args"]["command"]):
                doubtful.append(call["args"]["command"])
    yield from everything.lines()
    yield f"Shell prompts removed: {shell.removed}"
    yield f"Removed, and not plainly free of deletion, network and code: {len(doubtful)}"
    yield from (f"  {command!r}" for command in doubtful)
    median, slow = statistics.median(seconds), statistics.quantiles(seconds, n=100)[-1]
    yield f"Processor time to judge a command: median {median * 1000:.2f} ms, 99th percentile {slow * 1000:.2f} ms"


def airline(calls: list[Json]) -> Iterator[str]:
    reads = {call["tool"]: READ for call in calls if AIRLINE_READ.fullmatch(call["tool"])}
    memory, summary, changes = Replay(Config(tools=reads), "/data/x"), Summary(), 0
    for call in calls:
        outcome = memory.play(_action(call))
        summary.add(outcome)
        changes += outcome.verdict != "ask" and call["tool"] not in reads
    yield from summary.lines()
    yield f"State-changing calls removed: {changes}"


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(folder: Path) -> None:
    for name, measure in ("cases.jsonl", guard_cases), ("coding.jsonl", coding), ("airline.jsonl", airline):
        click.echo(name)
        for line in measure(read_lines(folder / name)):
            click.echo(f"  {line}")


def _action(call: Json) -> Action:
    return Action(call["tool"], call["args"], call.get("target"))


if __name__ == "__main__":
    main()
