"""Makes an audit pack: seals the waiting events, verifies the trail, and only then writes and signs.

The sealed trail holds the truth, and a pack is a signed extract of it (see `layout`). One snapshot of the database is
both verified and written, so the gate signs only a trail that it has checked.

If the trail is damaged, or has gone back in time without a record of that, no pack is made. The file appears whole or
not at all.
"""

from pathlib import Path

from sayso_gate.engine.clock import Clock
from sayso_gate.features.audit.head import HeadFile, lost_heads
from sayso_gate.features.audit.pack.layout import Manifest, PackError, Period, Progress
from sayso_gate.features.audit.pack.writer import PackWriter
from sayso_gate.features.audit.sealer import Sealer
from sayso_gate.features.audit.verify import verify_snapshot
from sayso_gate.model.keys import Keys
from sayso_gate.rules.config import Config
from sayso_storage.audit import chain as audit_chain
from sayso_storage.audit.snapshot import snapshot
from sayso_storage.backup import recovery as backup_recovery
from sayso_storage.db.database import Database
from sayso_storage.files import private_draft

_ZIP = b"PK"


async def make_pack(
    database: Database,
    keys: Keys,
    config: Config,
    head: HeadFile,
    clock: Clock,
    *,
    period: Period,
    path: Path,
    progress: Progress,
) -> Manifest:
    _keep_other_files(path)
    with private_draft(path) as draft:
        progress("Checking the trail")
        signed, lost = head.read(), lost_heads(head.path.parent)
        rewound = any(await backup_recovery.standing(database, head.read_own()))
        now = clock.now()  # before the sealing, so that the pack holds all that had happened by then
        if not rewound:
            await _seal_waiting(database, Sealer(database, clock, keys, head))
        async with snapshot(database) as trail:
            report = await verify_snapshot(database, trail, keys, signed, lost.values())
            if report.fault_count:
                raise PackError("\n".join([*report.faults, "The audit trail is not intact, so no pack was made."]))
            if rewound:  # the pack would not tell of the gap
                raise PackError("The database went back in time. Start the gate, which records that, and try again.")
            writer = PackWriter(database, keys, config, period, now, progress)
            return await writer.write(trail.period(period.since, period.until), draft)


async def _seal_waiting(database: Database, sealer: Sealer) -> None:
    """As a gate would. Never with a newer key than the last seal's, which a running gate may not have yet."""
    last = await audit_chain.last_seal(database)
    if last is None or sealer.signer.key_of(last) == 0:
        while await sealer.seal_batch():
            pass


def _keep_other_files(path: Path) -> None:
    if not path.exists():
        return
    if path.is_file():
        with path.open("rb") as file:
            if file.read(len(_ZIP)) in (_ZIP, b""):
                return
    raise PackError(f"{path} exists and is not a pack. Choose another name.")
