"""The trail as flat rows, each of which can be read without the others, written as JSON Lines or CSV.

Users' tools read these fields. A request's last row says in its `status` what came of it.

- `id`, `at`, `kind`: the event. `position` is its place in the chain, and null until it is sealed.
- `request_id`, `revision`, `digest`, `status`: the request after the event; for a refusal, as it stood then.
- `requester`, `on_behalf_of`, `workflow`: who asked. `address_of` lists the reviewers whose e-mail address
  `on_behalf_of` was. `risk` is the requester's own view, if it gave one.
- `tool`, `target`, `args`, `summary`, `evidence`, `impact`: that revision's action, shortened and masked. `conceals`
  is true if a part was left out, and `conceals_target` if the whole target was.
- `action_digest`: the action's hash, salted if the trail conceals any of the action.
- `keep`: whether the revision is kept in full. Its `kept` event then has all of it in `full`.
- `rule`, `reasons`, `dangers`, `limits`: the rule that matched, what the card said, and the limits it would go over.
- `policy`: the hash of the policy in force, keyed if the policy holds a masked value or an MCP server.
- `route`, `stage`, `could_answer`, `quorum`, `expires_at`: who could answer, how many had to agree, and by when.
  Stages count from 0.
- `reviewer`, `platform_id`, `channel`, `comment`: who answered, and where.
- `approvers`: from the approval on, who gave it: reviewers, `policy` or `learned`. A claim says in `decided_by` whose
  approval it spent.
- `grounds`: for a learned approval, each `pattern`, the `reviewer` on whose record it passed, and any kind of `grant`.
- `reason`, `cause`: why a request ended, or an attempt was refused.
- `erased`: true if the event's content is gone. `redacted`: true if only a comment or a name is.

Some kinds of event have fields of their own:

- `escalated`: `passed_over` has each `stage` that was not asked, and its `reason`, `outside_hours` or
  `nobody_available`.
- A question's `created` has `is_question`. Its `answered` has the `choices`, and any text as the `comment`.
- The `claimed`, `succeeded` and `failed` of the gate's own call have `called_by: gate`. The service's status is
  the `answer`.
- `refusals_left_out` has the `count` and `causes` of refusals past the limit on recording them.
- `signed_in` has its `method`, and `rights_changed` its `changes`. `revealed` never holds the value.
- `erased` names the `events`, and says `why` and whom it was `ordered_by`: the `gate`, or else the `operator` or a
  `reviewer`, with the id of the `order`.

CSV is UTF-8, with lists and objects as JSON. Fields that have no column are gathered in the last one, `other`. A cell
that a spreadsheet would run as a formula gets an apostrophe in front.
"""

import csv
from collections.abc import AsyncGenerator, AsyncIterable
from dataclasses import dataclass
from datetime import datetime
from typing import TextIO

from sayso_gate.model.json import Json, to_json
from sayso_gate.model.request import Status
from sayso_storage.audit.snapshot import StoredEvent, snapshot
from sayso_storage.db.database import Database

_PEOPLE = ("reviewer", "platform_id", "on_behalf_of", "requester", "auditor")


_WHEN = ("id", "position", "at", "kind", "request_id", "revision", "status")

_WHO = ("reviewer", "platform_id", "channel", "decided_by", "requester", "on_behalf_of", "workflow")

_WHAT = ("tool", "target", "args", "summary", "evidence", "impact")

_WHY = ("comment", "reason", "cause", "rule", "policy", "digest")

_TERMS = ("action_digest", "reasons", "dangers", "limits", "route", "expires_at")

_ANSWERERS = ("stage", "could_answer", "quorum", "approvers")

COLUMNS = (*_WHEN, *_WHO, *_WHAT, *_WHY, *_TERMS, *_ANSWERERS, "full")

_OF_REVISION = (*_TERMS, "keep", "grounds")
_OF_STANDING = (*_ANSWERERS, "grounds")

_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


@dataclass(frozen=True, kw_only=True)
class Filter:
    """`since` is included and `until` is not. Names match in any letter case."""

    since: datetime | None = None
    until: datetime | None = None
    tool: str | None = None
    person: str | None = None
    workflow: str | None = None

    def admits(self, row: Json) -> bool:
        on_record_of = (justification["reviewer"] for justification in row.get("grounds", ()))
        return (
            _among(self.tool, row.get("tool"))
            and _among(self.workflow, row.get("workflow"))
            and _among(
                self.person,
                *map(row.get, _PEOPLE),
                *row.get("decided_by", ()),
                *row.get("address_of", ()),
                *on_record_of,
            )
        )


async def export(database: Database, wanted: Filter) -> AsyncGenerator[Json, None]:
    """Oldest first."""
    async with snapshot(database) as trail:
        async for event in trail.events(wanted.since, wanted.until):
            if wanted.admits(row := row_of(event)):
                yield row


def row_of(event: StoredEvent) -> Json:
    row: Json = {
        "id": event.id,
        "position": event.position,
        "at": event.at,
        "kind": event.kind,
        "request_id": event.request_id,
    }
    content, revision = event.content, event.latest_revision
    if content is None:
        return row | {"erased": True}
    content.pop("brief", None)
    row |= content | row
    for fact in ("on_behalf_of", "address_of"):
        if value := event.first_revision.get(fact):
            row[fact] = value
    if "risk" in event.first_revision:
        row["risk"] = event.first_revision["risk"]
    if "brief" in revision and revision.get("digest") == content.get("digest"):
        row |= revision["brief"]
        row |= row.pop("texts", {})
        row |= {name: fact for name, fact in _carried(event).items() if name not in content}
    return row


def _carried(event: StoredEvent) -> Json:
    """What earlier events of its revision have said, and still holds."""
    revision, standing = event.latest_revision, event.standing
    facts = {name: revision[name] for name in _OF_REVISION if name in revision}
    if standing is None or (standing and standing.get("digest") != revision["digest"]):
        standing = revision
    # An erased event leaves a gap: the people of an earlier stage would be the wrong answer.
    facts |= {name: standing[name] for name in _OF_STANDING if name in standing}
    if revision.get("status") == Status.APPROVED:  # with nobody asked
        facts["approvers"] = revision.get("decided_by")
    return facts


def _among(wanted: str | None, *names: str | None) -> bool:
    return wanted is None or wanted.strip().casefold() in (name.casefold() for name in names if name)


async def write_jsonl(rows: AsyncIterable[Json], out: TextIO) -> None:
    async for row in rows:
        out.write(to_json(row) + "\n")


async def write_csv(rows: AsyncIterable[Json], out: TextIO) -> None:
    """Fields that have no column of their own go into the last one, as JSON."""
    writer = csv.writer(out, quoting=csv.QUOTE_ALL)
    writer.writerow((*COLUMNS, "other"))
    async for row in rows:
        cells = [cell(row.pop(column, None)) for column in COLUMNS]
        writer.writerow((*cells, cell(row or None)))


def cell(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, str):  # after an apostrophe, a spreadsheet takes a formula for text
        return f"'{value}" if value.lstrip().startswith(_FORMULA_STARTS) else value
    return value.isoformat() if isinstance(value, datetime) else to_json(value)
