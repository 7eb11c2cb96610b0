"""Tells an approver that what they approved has failed. A redrawn card makes no sound, so this is a new message."""

from collections.abc import Mapping

from sayso_gate.engine.requests import Requests
from sayso_gate.engine.rights import Rights
from sayso_gate.features.cards.channel import Channel, Notice, destination_of, is_for_its_reviewer
from sayso_gate.model.change import Job
from sayso_gate.model.request import Status

_FAILED = "❗ An action that you approved has failed"


async def announce_failure(rights: Rights, requests: Requests, channels: Mapping[str, Channel], job: Job) -> None:
    channel, chat = destination_of(job, channels)
    found = await requests.outlines([job.payload["request_id"]])
    if found and is_for_its_reviewer(job, rights.config):
        [request] = found
        if request.status is Status.SUCCEEDED:  # its outcome was unknown for a moment only
            return
        unknown = request.execution.cause if request.execution and request.status is Status.CLAIMED else None
        heading = "❓ An action that you approved may or may not have happened" if unknown else _FAILED
        lines = (
            request.brief.gist or request.brief.tool,
            unknown or request.failure,
            f"{request.requester} · {request.id}",
        )
        masked = tuple(rights.masker.text(line) for line in lines if line)
        await channel.notify(chat, Notice(heading, masked))
