"""The time and peak memory of writing and verifying an audit pack: `python -m bench.pack --events 1000000`."""

import asyncio
import sys
import tempfile
from collections.abc import Iterator, Sequence
from itertools import count, islice
from pathlib import Path

import aiohttp
import asyncpg
import click
import msgspec

from bench.interfaces.setting import Setting
from bench.scale.site import Site, open_site
from sayso import AsyncGate
from sayso_gate.model.change import Event
from sayso_gate.model.keys import DataKey
from sayso_gate.rules.receipts import key_set
from sayso_storage.audit import chain
from sayso_storage.audit.content import decode_content, encode_content

MOST_MIB = 100
_MIB = 2**20
_COLUMNS = ("at", "kind", "request_id", "content")


async def _fill(site: Site, events: int) -> None:
    """With copies of the events of one refund, which the running gate seals."""
    url, database = site.gate.url, site.services.database
    async with AsyncGate(url, "bench-requester-key") as requester, AsyncGate(url, "bench-reviewer-key") as reviewer:
        request = await requester.submit("refund", {"order": "A-1", "amount": 1200}, summary="The parcel never came.")
        await reviewer.decide(request, "approve", digest=request.digest)
    originals = await database.fetch(f"SELECT {', '.join(_COLUMNS)} FROM audit_events WHERE request_id IS NOT NULL")
    copies = islice(_copies(database.data_key, originals), max(events - len(originals), 0))
    async with database.connection(seconds=None) as connection:
        await connection.copy_records_to_table("audit_events", records=copies, columns=_COLUMNS)
        await connection.execute("ANALYZE audit_events")
    while (await chain.progress(database))[1]:  # noqa: ASYNC110 - the sealer is in another process
        await asyncio.sleep(0.5)


def _copies(key: DataKey, originals: Sequence[asyncpg.Record]) -> Iterator[tuple[object, ...]]:
    told = [(at, kind, decode_content(key, kind, request_id, content)) for at, kind, request_id, content in originals]
    for number in count():
        request_id = f"{number:020x}"
        for at, kind, content in told:
            yield at, kind, request_id, encode_content(key, Event(kind, request_id, content or {}))


async def measure(folder: Path, events: int) -> bool:
    """True if both commands stayed under the limit."""
    pack, jwks = folder / "pack.zip", folder / "jwks.json"
    async with open_site(folder) as site, aiohttp.ClientSession() as http:
        click.echo(f"Storing and sealing {events:,} events.", err=True)
        await _fill(site, events)
        jwks.write_bytes(msgspec.json.encode(key_set(site.services.keys)))
        setting = Setting(site.gate, folder, runs=1, characters=0, history=0, http=http)
        costs = {
            "pack": await setting.as_operator("audit", "pack", f"--out={pack}"),
            "verify --pack": await setting.sayso("audit", "verify", f"--pack={pack}", f"--jwks={jwks}"),
        }
    click.echo(f"{setting.output.read_text().strip()} The zip has {pack.stat().st_size / _MIB:.0f} MiB.\n")
    click.echo("| Command | Seconds | Processor, seconds | Peak memory, MiB |\n|---|---|---|---|")
    peaks = {name: (cost.peak_bytes or 0) / _MIB for name, cost in costs.items()}
    for name, cost in costs.items():
        click.echo(f"| `sayso audit {name}` | {cost.seconds:.1f} | {cost.processor_seconds:.1f} | {peaks[name]:.0f} |")
    return max(peaks.values()) < MOST_MIB


@click.command()
@click.option("--events", type=click.IntRange(min=1), default=1_000_000, show_default=True)
def main(events: int) -> None:
    """Write and verify a pack. Exits 1 if either takes 100 MiB or more."""
    with tempfile.TemporaryDirectory(prefix="sayso-pack-") as folder:
        sys.exit(0 if asyncio.run(measure(Path(folder), events)) else 1)


if __name__ == "__main__":
    main()
