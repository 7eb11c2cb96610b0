"""Tells an approver that what they approved has failed. A redrawn card makes no sound, so this is a new message."""

from collections.abc import Mapping
from datetime import datetime, timedelta

from sayso_gate.engine.requests import Requests
from sayso_gate.engine.rights import Rights
from sayso_gate.features.cards.channel import Channel, Notice, destination_of, is_for_its_reviewer
from sayso_gate.model.batch import item_ids
from sayso_gate.model.change import Job
from sayso_gate.model.request import Status
from sayso_storage import outbox
from sayso_storage.chats import ChannelMemory
from sayso_storage.db.database import Database

_QUIET = timedelta(minutes=10)
_MORE_MAY_FAIL = "If more of this batch fail in the next 10 minutes, they show only on its card and in the inbox."


async def announce_failure(
    database: Database, rights: Rights, requests: Requests, channels: Mapping[str, Channel], job: Job
) -> None:
    channel, chat = destination_of(job, channels)
    found = await requests.outlines([job.payload["request_id"]])
    if not (found and is_for_its_reviewer(job, rights.config)):
        return
    [request] = found
    title = "❗ An action that you approved has failed"
    lines = [request.brief.gist or request.brief.tool, request.failure, f"{request.requester} · {request.id}"]
    memory, key = ChannelMemory(database, job.lane.partition(":")[0]), f"failure:{request.batch}:{chat}"
    now = rights.context().now
    if request.batch:  # items that fail together, or one after another, are told together
        ids = item_ids(request.batch)
        await outbox.take_over(database, job, (job.payload | {"request_id": each} for each in ids))
        if (told_at := await memory.get(key)) and now < datetime.fromisoformat(told_at) + _QUIET:
            return
        approved = [item for item in await requests.outlines(ids) if job.payload["reviewer"] in item.decided_by]
        if (failed := sum(item.status is Status.FAILED for item in approved)) > 1:
            title = f"❗ {failed} actions that you approved in one batch have failed, such as this"
        if any(item.status in (Status.APPROVED, Status.CLAIMED) for item in approved):
            lines.append(_MORE_MAY_FAIL)
    await channel.notify(chat, Notice(title, tuple(rights.masker.text(line) for line in lines if line)))
    if _MORE_MAY_FAIL in lines:
        await memory.set(key, now.isoformat())
