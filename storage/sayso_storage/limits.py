"""The totals of limits. Only the commit adds to them; here they are read, swept, and put on hold.

The table `charges` holds the truth. A claim's charges land in its own commit, under a lock for each limit, so two
claims cannot both take the last of a total. What is read here may be out of date, and the commit checks it again. After
a rewind charges may be missing, so a hold makes every limit count as reached.
"""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

from sayso_gate.model.change import Change, Event
from sayso_gate.model.charge import Charge, CounterUse, Totals
from sayso_gate.model.keys import DataKey
from sayso_storage.audit.content import encode_content
from sayso_storage.db.database import Database

_SWEPT_AT_ONCE = 2000  # charges; claims under their limit wait meanwhile


def charge_writes(key: DataKey, change: Change) -> list[tuple[object, ...]]:
    """Its `charge_write` rows."""
    guards, rows = change.guards, list[tuple[object, ...]]()
    must_fit = {charge.limit for charge in guards.must_fit}
    for charge in guards.spends or guards.must_fit:
        counter = _counter(key, charge)
        is_labelled = guards.spends and charge.per_as_sent
        label = key.encrypt(charge.per_as_sent.encode(), _context(counter)) if is_labelled else None
        bound = charge.max if charge.limit in must_fit else None
        total = counter, charge.limit, charge.counts_calls, label
        rows.append((change.after.id, *total, charge.amount, charge.window, bound, bool(guards.spends)))
    return rows


async def totals(database: Database, charges: Sequence[Charge], now: datetime) -> Totals:
    """What has been used of the totals that these charges go to."""
    [(used, held)] = await database.fetch(
        """SELECT ARRAY(SELECT used FROM unnest($1::bytea[], $2::timestamptz[]) WITH ORDINALITY c (counter, since, n),
                                         used_since(counter, since) ORDER BY n),
                  EXISTS (SELECT FROM limits_hold)""",
        [_counter(database.data_key, charge) for charge in charges],
        [now - charge.window for charge in charges],
    )
    return Totals(dict(zip((charge.counter for charge in charges), used, strict=True)), held)


async def fullest(
    database: Database, limit: str, *, counts_calls: bool, has_per: bool, since: datetime, most: int
) -> tuple[list[CounterUse], int]:
    """A limit's highest totals, and how many it has that are not empty."""
    key = database.data_key
    rows = await database.fetch(
        """SELECT counter, label, used, count(*) OVER () AS in_use FROM counters, used_since(counter, $2)
           WHERE limit_name = $1 AND counts_calls = $3 AND (counter <> $4) = $5 AND used > 0
           ORDER BY used DESC, counter LIMIT $6""",
        limit,
        since,
        counts_calls,
        key.blind_index("limit", limit, counts_calls, ""),
        has_per,
        most,
    )
    uses = []
    for counter, label, used, _ in rows:
        per = label and key.decrypt(label, _context(counter))
        uses.append(CounterUse(per.decode() if per else None if has_per else "", used))
    return uses, rows[0]["in_use"] if rows else 0


async def sweep(database: Database, windows: Mapping[str, timedelta], cutoff: datetime) -> bool:
    """Delete some of the charges that had left their window by `cutoff`. False once there are none."""
    sql = "SELECT sweep_charges($1, $2, $3, $4)"
    return bool(await database.value(sql, list(windows), list(windows.values()), cutoff, _SWEPT_AT_ONCE))


async def drop_labels_before(database: Database, moment: datetime) -> None:
    """For erasure: a total that has not been charged since then stays, but no longer says whose it is."""
    await database.fetch(
        """UPDATE counters c SET label = NULL WHERE label IS NOT NULL AND rolls_at - span < $1
           AND NOT EXISTS (SELECT FROM charges WHERE counter = c.counter AND at >= $1)""",
        moment,
    )


async def hold(database: Database, *, even_if_unused: bool) -> None:
    await database.fetch(
        "INSERT INTO limits_hold SELECT true WHERE $1 OR EXISTS (SELECT FROM counters) ON CONFLICT DO NOTHING",
        even_if_unused,
    )


async def is_held(database: Database) -> bool:
    return bool(await database.value("SELECT held FROM limits_hold"))


async def drop_hold(database: Database, event: Event, now: datetime) -> bool:
    """False if there was none; the event is then not recorded."""
    sql = """WITH dropped AS (DELETE FROM limits_hold RETURNING 1)
             INSERT INTO audit_events (at, kind, content) SELECT $1, $2, $3 FROM dropped RETURNING true"""
    return bool(await database.value(sql, now, event.kind, encode_content(database.data_key, event)))


def _counter(key: DataKey, charge: Charge) -> bytes:
    return key.blind_index("limit", *charge.counter)


def _context(counter: bytes) -> str:
    return f"counter {counter.hex()}"
