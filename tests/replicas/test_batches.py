"""A batch is bounded, so that no statement outgrows its deadline."""

import asyncio

import pytest

from sayso_storage.db.batcher import LARGEST_BATCH, LARGEST_BATCH_BYTES, Batcher


@pytest.mark.parametrize(
    ("count", "size", "lengths"),
    [(LARGEST_BATCH + 1, 1, [LARGEST_BATCH, 1]), (5, LARGEST_BATCH_BYTES // 2, [2, 2, 1]), (2, 2**30, [1, 1])],
)
async def test_a_batch_ends_at_its_count_or_its_bytes(count, size, lengths):
    batches = []

    async def run(items):
        batches.append(len(items))
        return items

    batcher = Batcher(run)
    assert await asyncio.gather(*(batcher.submit(item, size) for item in range(count))) == list(range(count))
    assert batches == lengths
