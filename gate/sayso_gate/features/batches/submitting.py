"""Stores all items of a batch in one commit, or none. It reads once for the batch what a request reads for itself.

As in `engine.submit`, the commit checks the epoch, halts, keys and lost history, and the whole batch is judged again if
one of them does not hold. Only the totals of limits are read beforehand, since each item counts those before it.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from msgspec.structs import replace

from sayso_gate.engine.epochs import Epochs
from sayso_gate.engine.requests import MOST_ATTEMPTS, Requests
from sayso_gate.engine.rights import Rights
from sayso_gate.engine.submit import Submissions
from sayso_gate.engine.workers import offload, size_of
from sayso_gate.model.batch import MOST_ITEMS, batch_id
from sayso_gate.model.change import Change, Result
from sayso_gate.model.charge import NO_TOTALS, Totals
from sayso_gate.model.errors import Invalid, KeyReused, TooMany, contended
from sayso_gate.model.keys import Keys
from sayso_gate.model.request import OPEN, Request, Status
from sayso_gate.rules.transitions.batches import Past, charges_of_all, create_all, draft_all, naming
from sayso_gate.rules.transitions.context import Context
from sayso_gate.rules.transitions.create import REJECTION_MEMORY, Asked, new_id
from sayso_gate.rules.transitions.drafts import Draft, is_open_call, with_call_key
from sayso_gate.rules.transitions.waiters import join
from sayso_storage.db.database import Database
from sayso_storage.learning import EntryStore
from sayso_storage.requests import search


class BatchSubmissions:
    def __init__(
        self,
        database: Database,
        rights: Rights,
        epochs: Epochs,
        requests: Requests,
        submissions: Submissions,
        entries: EntryStore,
        keys: Keys,
        look_up: Callable[[str], Awaitable[None]],
    ) -> None:
        self._database = database
        self._rights = rights
        self._epochs = epochs
        self._requests = requests
        self._submissions = submissions
        self._entries = entries
        self._keys = keys
        self._look_up = look_up  # asks an MCP server for a tool that is not known yet

    async def submit(
        self,
        items: Sequence[Asked],
        summary: str | None = None,
        idempotency_key: str | None = None,
        item_keys: Sequence[str | None] = (),
    ) -> tuple[list[Request], bool]:
        """The items, and whether they are new."""
        if not 1 <= len(items) <= MOST_ITEMS:
            raise Invalid("batch_size", f"A batch has 1 to {MOST_ITEMS} items, and this one has {len(items)}.")
        requester = items[0].caller.name
        key_hashes = self._key_hashes(requester, idempotency_key, item_keys or [None] * len(items))
        size = size_of([asked.contents for asked in items])
        for tool, position in {asked.contents.action.tool: number for number, asked in enumerate(items)}.items():
            with naming(position):
                await self._look_up(tool)
        batch = batch_id(new_id(self._rights.context().now))
        items = [replace(asked, batch=batch, position=number) for number, asked in enumerate(items)]
        held = halted = False
        for _ in range(MOST_ATTEMPTS):
            totals = await self._totals(items, size)
            context = self._rights.context(replace(totals, held=held or totals.held))
            drafts = await offload(size, draft_all, context, items)
            past = await self._look_back(context, drafts)
            changes, renewals = await offload(size, create_all, context, items, drafts, past, summary, halted)
            if context.config is not self._rights.config:  # the people have changed meanwhile
                continue
            if any(is_open_call(draft.request) for draft in drafts):
                changes = [self._keyed(change, key_hashes, idempotency_key) for change in changes]
            changes = [replace(change, idempotency_hash=key) for change, key in zip(changes, key_hashes, strict=True)]
            results = await self._requests.store.commit_together(changes)
            if set(results) == {Result.LANDED}:
                for grant, renewed in renewals:
                    await self._entries.renew(grant, renewed)
                return [change.after for change in changes], True
            if Result.OUTDATED in results:
                await self._epochs.confirm()
            elif Result.REWOUND in results:
                held = await self._submissions.has_lost_history()
            elif earlier := await self._made_by_any(key_hashes, results):
                return await self._repeat(earlier, drafts, key_hashes, items[0].waiter), False
            elif Result.HALTED in results:
                halted = True
            elif Result.TOO_MANY_OPEN in results:
                with naming(results.index(Result.TOO_MANY_OPEN)):
                    cause = f"{requester} would have more than {changes[0].guards.max_open} open requests"
                    raise TooMany("too_many_open", f"{cause}, which is its max_open. No item was stored.")
        raise contended()

    def _key_hashes(self, requester: str, batch_key: str | None, item_keys: Sequence[str | None]) -> list[bytes | None]:
        """An item's key names it as it would a lone request. The batch's is kept by the first item that has none."""
        hashes = [self._submissions.key_hash(requester, key) for key in item_keys]
        for position, key in enumerate(item_keys):
            if key and key in item_keys[:position]:
                raise Invalid("bad_idempotency_key", f"items[{position}]: an earlier item has the same `key`.")
        if batch_key and None in hashes:
            hashes[hashes.index(None)] = self._keys.lookup_hash("batch idempotency", requester, batch_key)
        return hashes

    def _keyed(self, change: Change, key_hashes: Sequence[bytes | None], batch_key: str | None) -> Change:
        """A call with no key of its own is known to its service by the batch's key and its position."""
        item = change.after
        by_position = self._keys.lookup_hash("item", item.requester, batch_key, item.position) if batch_key else None
        return replace(change, after=with_call_key(item, key_hashes[item.position] or by_position))

    async def _made_by_any(self, key_hashes: Sequence[bytes | None], results: Sequence[Result]) -> Request | None:
        """A repeat may have met another obstacle first, such as a halt, so the first key is tried in any case."""
        duplicates = (key for key, result in zip(key_hashes, results, strict=True) if result is Result.DUPLICATE)
        key_hash = next(filter(None, [*duplicates, *key_hashes]), None)
        return await self._requests.store.by_idempotency(key_hash) if key_hash else None

    async def _totals(self, items: Sequence[Asked], size: int) -> Totals:
        """They may rise before the commit, which is safe: each claim is checked against them again."""
        if not self._rights.config.limits:
            return NO_TOTALS
        charges = await offload(size, charges_of_all, self._rights.context(), items)
        return await self._rights.totals(charges) if charges else NO_TOTALS

    async def _look_back(self, context: Context, drafts: Sequence[Draft]) -> Past:
        asking = [draft for draft in drafts if draft.request.status is Status.PENDING]
        in_workflows = [draft.request for draft in asking if draft.request.workflow]
        one_of_each = {request.workflow: request for request in in_workflows}
        entries, rejected, replans = await asyncio.gather(
            self._entries.look_up({key for draft in asking if draft.matched for key in draft.matched.keys}),
            search.rejected_since(self._database, in_workflows, context.now - REJECTION_MEMORY),
            asyncio.gather(*map(self._submissions.since_replan, one_of_each.values())),
        )
        rejections = {(each.workflow, each.action_hash): each for each in await self._requests.outlines(rejected)}
        return Past(entries, rejections, dict(zip(one_of_each, replans, strict=True)))

    async def _repeat(
        self, item: Request, drafts: Sequence[Draft], key_hashes: Sequence[bytes | None], waiter: str | None
    ) -> list[Request]:
        """The batch that a key has made. The caller waits for its items too, so no other can withdraw them alone."""
        earlier = await self._requests.items_of(item.batch) if item.batch else []
        if [item.first_action_hash for item in earlier] != [draft.request.first_action_hash for draft in drafts]:
            raise KeyReused(None)
        store = self._requests.store
        for key_hash, each in zip(key_hashes, earlier, strict=True):
            # An equal action under a new key is another call, and must not get this one's answer.
            if key_hash and not ((named := await store.by_idempotency(key_hash)) and named.id == each.id):
                raise KeyReused(None)
        await self._requests.apply_each(
            (each.id for each in earlier if each.status in OPEN), partial(join, name=waiter)
        )
        return earlier
