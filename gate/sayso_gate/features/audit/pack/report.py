"""The pack's report, for a reader who is no engineer. It is gathered as the events stream by, in bounded memory."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from sayso_gate.features.audit.pack.layout import Manifest, clock_time
from sayso_gate.features.audit.verify import GAPS
from sayso_gate.model.json import Json
from sayso_gate.model.learning import EVERYONE
from sayso_storage.audit.chain import ERASURE
from sayso_storage.erasure import HISTORY_ERASED

LATER_KINDS = [HISTORY_ERASED, *GAPS]  # even after the period, these bear on what is left of it
MOST_LINES = 500

_ERASED_BY = {
    "retention": "erased by the gate, on reaching the configured retention",
    "restored": "erased again by the gate, after a restore",
}


@dataclass
class Line:
    at: datetime
    text: str
    events: int = 0


@dataclass
class Diary:
    """The first lines, and a count of them all."""

    lines: list[Line] = field(default_factory=list)
    count: int = 0

    def add(self, line: Line) -> None:
        if line.events and self.count == len(self.lines) > 0 and self.lines[-1].text == line.text:
            self.lines[-1].events += line.events  # one erasure is recorded in many parts
            return
        self.count += 1
        if self.count <= MOST_LINES:
            self.lines.append(line)


@dataclass
class Findings:
    outcomes: Counter[str] = field(default_factory=Counter)  # requests, by their `ran`
    amounts_in_words: int = 0  # rows that a filter by size would miss
    erasures: Diary = field(default_factory=Diary)
    gaps: Diary = field(default_factory=Diary)
    policies: set[str] = field(default_factory=set)
    policies_missing: int = 0
    events: int = 0
    erased: int = 0
    _reviewers: dict[int, str | None] = field(default_factory=dict)  # whom each order is about, by its event

    def note(self, event_id: int, kind: str, at: datetime, content: Json, erased_events: int) -> None:
        if "policy" in content:
            self.policies.add(content["policy"])
        if kind == HISTORY_ERASED:
            self._reviewers[event_id] = content.get("reviewer")
            self.erasures.add(Line(at, _order(content)))
        elif kind == ERASURE and erased_events:
            self.erasures.add(Line(at, self._erased_by(content), erased_events))
        elif kind in GAPS:
            backup = f" The backup was taken at {taken}." if (taken := content.get("backup_taken_at")) else ""
            comment = f" Their note: {note}" if (note := content.get("comment")) else ""
            self.gaps.add(Line(at, f"{GAPS[kind].capitalize()}.{backup}{comment}"))

    def _erased_by(self, record: Json) -> str:
        match record.get("ordered_by"):
            case "operator":
                return "erased by order of the operator"
            case "reviewer":
                name = self._reviewers.get(record["order"])
                return f"erased by order of the reviewer {name}" if name else "erased by order of a reviewer"
        return _ERASED_BY.get(record.get("why", ""), "erased by order")


def _order(content: Json) -> str:
    reviewer = content.get("reviewer")
    if reviewer is None:
        return "An erasure was ordered. Who ordered it has since been erased too."
    if reviewer == EVERYONE:
        return "The operator ordered the erasure of all history."
    if content.get("by_operator"):
        return f"The operator ordered the erasure of the name and comments of {reviewer}."
    return f"The reviewer {reviewer} ordered the erasure of their own comments."


def render(manifest: Manifest, findings: Findings) -> str:
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters |= {"time": clock_time, "number": "{:,}".format}
    template = Path(__file__).with_name("report.html").read_text("utf-8")
    return environment.from_string(template).render(pack=manifest, findings=findings)
