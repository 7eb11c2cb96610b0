"""One row of `requests.csv`: a request's events, folded into what an auditor asks about it.

A row tells the request's whole story until the pack was made, and describes its last revision. Columns that share a
name with the export's fields mean the same. The others are:

- `amount`: the tool's `amount_arg`, or else its argument `amount`. Any currency is in `args`.
- `approved_by`, `approved_at`: the reviewers, or `policy` or `learned`. `answers` lists each person's answer with its
  time, where `voted` is a yes short of the quorum.
- `ran`: `yes` or `failed`, as reported; `no`; `not yet` while the request is open; or `unknown` if it was claimed with
  no outcome, ended by a restore, or erased.
- `why_asked`: why people were asked. `note` and `ended_at`, with `status` and `reason`, say how it ended.
- `began_before_period`, `continued_after_period`: some of its events lie outside the period.
- `kept_in_full`: the whole action is in the request's last `kept` event.
- `concealed`, `erased`: history left something out, or it was erased, so an amount or a name may be missing. A name
  erased only from `could_answer` does not count.
"""

from collections.abc import Callable
from datetime import datetime

from sayso_gate.features.audit.export import cell
from sayso_gate.features.audit.pack.layout import Period
from sayso_gate.model.amounts import amount_of, plain_digits
from sayso_gate.model.change import KEPT
from sayso_gate.model.json import Json
from sayso_gate.model.lifecycle import QUESTION_TRANSITIONS, TRANSITIONS, Move
from sayso_gate.model.request import ERASED, HISTORY_LOST, OPEN, Status

_OF_REQUEST = ("requester", "on_behalf_of", "workflow", "tool")
_OF_REVISION = ("revision", "rule", "reasons", "dangers", "limits", "route", "digest", "action_digest")
_OF_ASKING = ("could_answer", "quorum", "expires_at", "policy")
COLUMNS = (
    *("request_id", "asked_at", "tool", "amount", "approved_by", "approved_at", "ran", "status", "ended_at"),
    *("requester", "on_behalf_of", "workflow", "target", "args", "summary", "concealed", "kept_in_full", "why_asked"),
    *("route", "could_answer", "quorum", "expires_at", "answers", "on_record_of", "claimed_at", "reason", "note"),
    *("began_before_period", "continued_after_period", "erased", "revision", "digest", "action_digest", "policy"),
)

_REVISIONS = frozenset({"created", Move.EDIT, Move.REVISE})
_APPROVALS = frozenset({Move.VOTE, Move.APPROVE})
_OTHER_ANSWERS = {Move.REJECT, Move.REPLAN, Move.REVOKE, Move.EDIT, Move.ANSWER, Move.DECLINE, "outcome_recorded"}
_ONLOOKERS = frozenset({"refused", "revealed"})  # these tell how the request stood, perhaps a moment earlier
_LEADS_TO: dict[str, Status] = {
    move: status
    for moves in (*TRANSITIONS.values(), *QUESTION_TRANSITIONS.values())
    for move, status in moves.items()
    if move is not Move.CORRECT  # its kind alone does not say whether it changed the status
}
_RAN: dict[Status | None, str] = {
    Status.SUCCEEDED: "yes",
    Status.FAILED: "failed",
    Status.CLAIMED: "unknown",
    None: "unknown",
    **dict.fromkeys(OPEN, "not yet"),
}

AmountArg = Callable[[str | None, str], str]  # by policy and tool


class Story:
    def __init__(self, request_id: str, period: Period) -> None:
        self.request_id = request_id
        self._period = period
        self._facts: Json = {}
        self._votes: list[str] = []
        self._answers: list[str] = []

    def add(self, kind: str, at: datetime, content: Json | None) -> None:
        """`content` is none once erased. The kind alone then still tells what became of the request."""
        facts, told = self._facts, content or {}
        facts["began_before_period"] = facts.get("began_before_period") or self._period.starts_after(at)
        facts["continued_after_period"] = facts.get("continued_after_period") or self._period.is_over_at(at)
        facts["erased"] = facts.get("erased") or _lost_something(content)
        self._take(told, *(name for name in _OF_REQUEST if name not in facts))
        if kind in _ONLOOKERS:
            return
        if kind == KEPT and "full" in told:
            facts |= {"kept_in_full": True, "full_args": told["full"]["action"].get("args", {})}
        if kind == "created":
            facts["asked_at"] = at
        if kind in _REVISIONS:
            self._begin_revision(told)
        if "approved_at" not in facts:  # afterwards, the row keeps the terms of the approval
            self._take(told, *_OF_ASKING)
        if kind in _APPROVALS or kind in _OTHER_ANSWERS:
            self._answer(kind, at, content)
        if kind == Move.APPROVE or (kind == "created" and told.get("status") == Status.APPROVED):
            approvers = told.get("approvers") or told.get("decided_by") or self._votes
            facts |= {"approved_at": at, "approved_by": list(approvers)}
            facts["on_record_of"] = sorted({justification["reviewer"] for justification in told.get("grounds", ())})
        if kind == Move.CLAIM:
            facts["claimed_at"] = at
            facts["approved_by"] = told.get("decided_by") or facts.get("approved_by")
        self._take(told, "note")
        status = told.get("status") or _LEADS_TO.get(kind)
        if status and status != facts.get("status"):
            is_over = status not in OPEN and status != Status.CLAIMED
            facts |= {"status": status, "reason": told.get("reason"), "ended_at": at if is_over else None}

    def _take(self, told: Json, *names: str) -> None:
        self._facts.update((name, told[name]) for name in names if name in told)

    def _begin_revision(self, told: Json) -> None:
        """An approval covers one revision, so those of an earlier one do not count."""
        self._votes = []
        for name in ("approved_at", "approved_by", "on_record_of", "brief", "kept_in_full", "full_args", *_OF_REVISION):
            self._facts.pop(name, None)
        self._take(told, "brief", *_OF_REVISION)
        self._facts["was_asked"] = told.get("status") == Status.PENDING

    def _answer(self, kind: str, at: datetime, content: Json | None) -> None:
        if reviewer := ERASED if content is None else content.get("reviewer"):
            comment = f": {content['comment']}" if content and "comment" in content else ""
            self._answers.append(f"{reviewer} {kind} at {at.isoformat()}{comment}")
            if kind in _APPROVALS:
                self._votes.append(reviewer)

    @property
    def ran(self) -> str:
        """A request that a restore ended may have run in the history that was lost."""
        if self._facts.get("reason") == HISTORY_LOST and self._facts["status"] == Status.EXPIRED:
            return "unknown"
        return _RAN.get(self._facts.get("status"), "no")

    def cells(self, amount_arg: AmountArg) -> list[str]:
        facts, brief = self._facts, self._facts.get("brief", {})
        row = facts | {
            "request_id": self.request_id,
            "ran": self.ran,
            "target": brief.get("target"),
            "args": brief.get("args"),
            "summary": brief.get("texts", {}).get("summary"),
            "concealed": brief.get("conceals"),
            "why_asked": self._why_asked() if facts.get("was_asked") else None,
            "answers": self._answers,
        }
        cells = {column: cell(_in_words(row.get(column))) for column in COLUMNS}
        args = facts.get("full_args") or brief.get("args", {})  # the brief may have left the amount out
        written = args.get(amount_arg(facts.get("policy"), facts.get("tool", "")))
        amount = amount_of(written)
        cells["amount"] = cell(written) if amount is None else plain_digits(amount)  # digits are no formula
        return list(cells.values())

    def _why_asked(self) -> list[object]:
        """The reasons on the card, and then the dangers, limits and rule that those do not name."""
        facts = self._facts
        reasons = facts.get("reasons", ())
        said = {reason.partition(" (")[0] for reason in reasons}
        dangers = (danger.replace("_", " ") for danger in facts.get("dangers", ()))
        named = [f"Limit: {name}" for name in facts.get("limits", ())]
        named += [f"Rule: {facts['rule']}"] if "rule" in facts else []
        return [
            *reasons,
            *(one for one in dangers if f"It {one}" not in said),
            *(one for one in named if one not in said),
        ]


def _lost_something(content: Json | None) -> bool:
    """Erasing one reviewer touches every request that they could have answered, which alone would flag every row."""
    if content is None:
        return True
    if ERASED not in content.get("could_answer", ()):
        return "redacted" in content
    others = (value for name, value in content.items() if name != "could_answer")
    return any(value == ERASED or (isinstance(value, list) and ERASED in value) for value in others)


def _in_words(value: object) -> object:
    if isinstance(value, bool):
        return "yes" if value else None
    if isinstance(value, list):
        return "; ".join(item if isinstance(item, str) else cell(item) for item in value)
    return value
