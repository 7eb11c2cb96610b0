"""Writes the figures as Markdown. A ratio is taken within each round, because a machine's speed drifts."""

import os
import platform
import re
import statistics
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from bench.cycles import AT_ONCE
from bench.release import BASELINE

Series = Mapping[str, Mapping[str, Sequence[float]]]  # by contender and measure: one figure a round

_NAMES = {"sayso": "Sayso", "dbos": "DBOS", "langgraph": "LangGraph", "release": f"Release {BASELINE[:7]}"}
_PEERS = ("dbos", "langgraph")


class _Row(NamedTuple):
    title: str
    measure: str
    style: str
    against: Sequence[str]  # the ratio is to whichever of these has the highest figure
    client: str = ""


_ROWS = (
    _Row(f"Cycles/s, {AT_ONCE} at once, from aiohttp", "many", ",.0f", _PEERS),
    _Row("The same, from `AsyncGate`", "many", ",.0f", _PEERS, ", AsyncGate"),
    _Row("Cycles/s, 1 at once, from aiohttp", "one", ",.0f", _PEERS),
    _Row("The same, from `AsyncGate`", "one", ",.0f", _PEERS, ", AsyncGate"),
    _Row("Decision to resumed code, {parked:,} parked, ms", "resume", ".1f", ["dbos"]),
    _Row(f"The gate's processor time for a cycle, {AT_ONCE} at once, ms", "many, processor", ".2f", ["release"]),
    _Row("The same, 1 at once", "one, processor", ".2f", ["release"]),
    _Row("Start to ready, s", "start", ".2f", ["dbos"]),
)


def table(series: Series, parked: int) -> str:
    """It has a column for each contender that took part, and a row for each measure that was taken."""
    contenders = [name for name in _NAMES if name in series]
    lines = [["Measure", *map(_NAMES.__getitem__, contenders), "Ratio"], ["---"] * (len(contenders) + 2)]
    for row in _ROWS:
        figures = {name: series[name].get(row.measure + row.client) for name in contenders}
        if any(figures.values()):
            cells = [_spread(rounds, row.style) if rounds else "" for rounds in figures.values()]
            lines.append([row.title.format(parked=parked), *cells, _ratio(series, row)])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    models = re.findall(r"model name\s*: (.+)", cpuinfo.read_text()) if cpuinfo.exists() else []
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    return (
        f"{os.cpu_count()} cores of {models[0] if models else platform.machine()}, {memory:.0f} GiB, "
        f"{platform.system()}, Python {platform.python_version()}, "
        f"DBOS {version('dbos')}, LangGraph {version('langgraph')}"
    )


def _spread(values: Sequence[float], style: str, unit: str = "") -> str:
    return f"{statistics.median(values):{style}}{unit} ({min(values):{style}} to {max(values):{style}})"


def _ratio(series: Series, row: _Row) -> str:
    rivals = {name: series[name][row.measure] for name in row.against if name in series}
    if "sayso" not in series or not rivals:
        return ""
    best = max(rivals, key=lambda name: statistics.median(rivals[name]))
    rounds = zip(series["sayso"][row.measure + row.client], rivals[best], strict=True)
    return f"{_spread([ours / theirs for ours, theirs in rounds], '.2f', '×')} of {_NAMES[best]}"
