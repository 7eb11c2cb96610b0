"""Writes a pack from one snapshot of the trail, which it verifies first. Each file is streamed into the zip."""

import csv
import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from hashlib import sha256
from typing import BinaryIO
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import msgspec
from msgspec.structs import replace
from nacl.signing import SigningKey

from sayso_gate.features.audit.chain import Signer
from sayso_gate.features.audit.pack import layout, report
from sayso_gate.features.audit.pack.layout import Batch, File, Link, Manifest, PackedEvent, PackError, Period, Progress
from sayso_gate.features.audit.pack.reader import CHUNK_BYTES, archive_message
from sayso_gate.features.audit.pack.story import COLUMNS, Story
from sayso_gate.model.amounts import amount_of
from sayso_gate.model.json import Json
from sayso_gate.model.keys import Keys
from sayso_gate.rules.config import Config
from sayso_gate.rules.receipts import signing_pair
from sayso_storage.audit import policies
from sayso_storage.audit.chain import Seal
from sayso_storage.audit.content import SALT_BYTES
from sayso_storage.audit.period import Extent, OpenedEvent, PeriodView
from sayso_storage.db.database import Database

_PROGRESS_EVERY = 1000

_encode = msgspec.json.encode
_decode = msgspec.json.Decoder(Json).decode


class PackWriter:
    """For one pack, of a snapshot that has been verified."""

    def __init__(
        self, database: Database, keys: Keys, config: Config, period: Period, now: datetime, progress: Progress
    ) -> None:
        self._database = database
        self._signer = Signer(keys)
        self._private, self._public = signing_pair(keys)
        self._config = config
        self._period = period
        self._now = now
        self._progress = progress
        self._findings = report.Findings()
        self._amount_args: dict[tuple[str | None, str], str | None] = {}  # by policy and tool

    async def write(self, view: PeriodView, out: BinaryIO) -> Manifest:
        extent, findings = await view.extent(), self._findings
        with ZipFile(out, "w") as zipped:
            archive = _Archive(zipped, self._now)
            with archive.file(layout.EVENTS) as write:
                first, last = await self._write_events(view, extent, write)
            seal_before = await view.seal_before(first)
            with archive.file(layout.CHAIN) as write:
                await self._write_chain(view, seal_before, last, write)
            with archive.file(layout.POLICIES) as write:
                await self._write_policies(write)
            with archive.file(layout.REQUESTS) as write:
                await self._write_requests(view, write)
            manifest = Manifest(
                format=layout.FORMAT,
                kid=self._public.kid,
                made_at=self._now,
                period=self._period,
                requests=findings.outcomes.total(),
                events=findings.events,
                erased=findings.erased,
                unsealed=extent.unsealed,
                gaps=findings.gaps.count,
                trail_end=extent.trail_end,
                seal_before=seal_before,
                seal_keys=self._signer.public_keys,
                files={},
            )
            archive.put(layout.REPORT, report.render(manifest, findings).encode())
            manifest = replace(manifest, files=dict(archive.files))
            text = msgspec.json.format(_encode(manifest)) + b"\n"
            archive.put(layout.MANIFEST, text)
            archive.put(layout.SIGNATURE, _signature(self._private, layout.MANIFEST_DOMAIN + text))
            zipped.comment = bytes(layout.SIGNATURE_BYTES)  # room for the signature over all that precedes it
        out.write(_signature(self._private, archive_message(out)))
        return manifest

    async def _write_events(self, view: PeriodView, extent: Extent, write: Callable[[bytes], None]) -> tuple[int, int]:
        """Returns the first and last position that the chain must cover."""
        first, last, findings = extent.before, extent.after, self._findings
        async for event in view.events(report.LATER_KINDS):
            if event.position is None:
                raise PackError("An erasure is not sealed yet. Start the gate, or let it finish, and try again.")
            first, last, at = min(first, event.position), max(last, event.position), layout.time_of(event.at)
            salt, content = event.salted[:SALT_BYTES], msgspec.Raw(event.salted[SALT_BYTES:])
            place = event.position, event.id, at, event.kind, event.request_id
            packed = PackedEvent(*place, erased_by=event.erased_by, accounts_for=event.accounts_for)
            write(_encode(replace(packed, content=content, salt=salt) if salt else packed) + b"\n")
            findings.note(event.id, event.kind, at, _content(event) or {}, len(event.accounts_for))
            if self._period.holds(at):
                findings.events += 1
                findings.erased += event.erased_by is not None
                if findings.events % _PROGRESS_EVERY == 0:
                    self._progress(f"Writing events: {findings.events:,}")
        return first, last

    async def _write_chain(
        self, view: PeriodView, seal_before: Seal | None, last: int, write: Callable[[bytes], None]
    ) -> None:
        self._progress("Writing the proof")
        position = seal_before.position if seal_before else 0
        links = view.links(position)
        async for seal in view.seals(position):
            count = seal.position - position if position < last else 0
            write(_encode(Batch(seal, [Link(*await anext(links)) for _ in range(count)])) + b"\n")
            position = seal.position
            if position >= last and self._signer.trusts(seal):  # earlier ones may be of a key that has been dropped
                return

    async def _write_policies(self, write: Callable[[bytes], None]) -> None:
        for name in sorted(self._findings.policies):
            policy = await policies.read(self._database, name)
            write(_encode({"hash": name, "policy": policy}) + b"\n")
            self._findings.policies_missing += policy is None
            for tool, declared in (policy or {}).get("tools", {}).items():
                self._amount_args[name, tool] = declared.get("amount_arg")

    def _amount_arg(self, policy: str | None, tool: str) -> str:
        """As the policy of that time had it. Today's stands in where that was not kept."""
        return self._amount_args.get((policy, tool), self._config.tool(tool).amount_arg) or "amount"

    async def _write_requests(self, view: PeriodView, write: Callable[[bytes], None]) -> None:
        rows, outcomes = csv.writer(_Text(write), quoting=csv.QUOTE_ALL), self._findings.outcomes
        rows.writerow(COLUMNS)
        events = view.by_request()
        event = await anext(events, None)
        while event:
            story = Story(event.request_id or "", self._period)
            while event and event.request_id == story.request_id:
                story.add(event.kind, layout.time_of(event.at), _content(event))
                event = await anext(events, None)
            cells = story.cells(self._amount_arg)
            rows.writerow(cells)
            amount = cells[COLUMNS.index("amount")]
            self._findings.amounts_in_words += bool(amount) and amount_of(amount) is None
            outcomes[story.ran] += 1
            if outcomes.total() % _PROGRESS_EVERY == 0:
                self._progress(f"Writing requests: {outcomes.total():,}")


def _content(event: OpenedEvent) -> Json | None:
    return _decode(event.salted[SALT_BYTES:]) if event.salted else None


def _signature(key: SigningKey, message: bytes) -> bytes:
    return key.sign(message).signature.hex().encode()


class _Text:
    def __init__(self, write: Callable[[bytes], None]) -> None:
        self._write = write

    def write(self, text: str) -> None:
        self._write(text.encode())


class _Archive:
    """Notes the size and hash of each file as it is written."""

    def __init__(self, zipped: ZipFile, now: datetime) -> None:
        self._zipped = zipped
        self._now = now
        self.files: dict[str, File] = {}

    @contextmanager
    def file(self, name: str) -> Iterator[Callable[[bytes], None]]:
        entry, found = ZipInfo(name, self._now.timetuple()[:6]), sha256()
        entry.compress_type = ZIP_DEFLATED
        with self._zipped.open(entry, "w", force_zip64=True) as member, io.BufferedWriter(member, CHUNK_BYTES) as out:

            def write(data: bytes) -> None:
                found.update(data)
                out.write(data)

            yield write
        self.files[name] = File(entry.file_size, found.hexdigest())

    def put(self, name: str, data: bytes) -> None:
        with self.file(name) as write:
            write(data)
