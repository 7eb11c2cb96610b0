"""Writes exported rows as JSON Lines or CSV."""

import csv
from collections.abc import AsyncIterable
from datetime import datetime
from typing import TextIO

from sayso_storage.records import Json
from sayso_storage.request_rows import to_json

_WHEN = ("id", "position", "at", "kind", "request_id", "revision", "status")
_WHO = ("reviewer", "platform_id", "channel", "decided_by", "requester", "on_behalf_of", "workflow")
_WHAT = ("tool", "target", "args", "summary", "evidence", "impact")
_WHY = ("comment", "reason", "cause", "rule", "policy", "digest")
COLUMNS = (*_WHEN, *_WHO, *_WHAT, *_WHY)

_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


async def write_jsonl(rows: AsyncIterable[Json], out: TextIO) -> None:
    async for row in rows:
        out.write(to_json(row) + "\n")


async def write_csv(rows: AsyncIterable[Json], out: TextIO) -> None:
    """Fields that have no column of their own go into the last one, as JSON."""
    writer = csv.writer(out, quoting=csv.QUOTE_ALL)
    writer.writerow((*COLUMNS, "other"))
    async for row in rows:
        cells = [_cell(row.pop(column, None)) for column in COLUMNS]
        writer.writerow((*cells, _cell(row or None)))


def _cell(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, str):  # after an apostrophe, a spreadsheet takes a formula for text
        return f"'{value}" if value.lstrip().startswith(_FORMULA_STARTS) else value
    return value.isoformat() if isinstance(value, datetime) else to_json(value)
