"""Tells an approver that what they approved has failed. A redrawn card makes no sound, so this is a new message."""

from collections.abc import Mapping

from sayso_gate.engine.requests import Requests
from sayso_gate.engine.rights import Rights
from sayso_gate.features.cards.channel import Channel, Notice, destination_of, is_for_its_reviewer
from sayso_gate.model.change import Job


async def announce_failure(rights: Rights, requests: Requests, channels: Mapping[str, Channel], job: Job) -> None:
    channel, chat = destination_of(job, channels)
    found = await requests.outlines([job.payload["request_id"]])
    if found and is_for_its_reviewer(job, rights.config):
        [request] = found
        lines = (request.brief.gist or request.brief.tool, request.failure, f"{request.requester} · {request.id}")
        masked = tuple(rights.masker.text(line) for line in lines if line)
        await channel.notify(chat, Notice("❗ An action that you approved has failed", masked))
