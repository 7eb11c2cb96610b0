"""Receives Slack's signed POSTs."""

import logging
import time
from contextlib import suppress

import msgspec
from aiohttp import web
from slack_bolt.adapter.aiohttp import to_aiohttp_response, to_bolt_request
from slack_bolt.async_app import AsyncApp
from slack_sdk.signature import SignatureVerifier

from sayso_bot.channels.slack.payloads import SlashCommand, Submission, Tap
from sayso_gate.model.errors import Malformed, Unauthenticated

log = logging.getLogger(__name__)

_WARN_EVERY = 60  # anyone can send a bad signature, and must not be able to fill the log


def add_events_route(router: web.UrlDispatcher, app: AsyncApp, signing_secret: str) -> None:
    verifier = SignatureVerifier(signing_secret)
    quiet_until = time.monotonic()

    async def receive(request: web.Request) -> web.Response:
        nonlocal quiet_until
        try:
            is_signed = verifier.is_valid_request(await request.read(), request.headers)
        except OverflowError:  # a timestamp with hundreds of digits
            is_signed = False
        if not is_signed:
            if time.monotonic() >= quiet_until:
                quiet_until = time.monotonic() + _WARN_EVERY
                log.warning("A POST to /slack/events had a wrong or old signature; check signing_secret and the clock")
            raise Unauthenticated("bad_signature", "Slack's signature is missing, wrong or over five minutes old.")
        try:
            interaction = await to_bolt_request(request)
        except (ValueError, LookupError, RecursionError, TypeError, AttributeError):  # Bolt trusts the payload's shape
            raise _not_a_payload() from None
        answer = await app.async_dispatch(interaction)
        if answer.status == 500 and not _has_a_known_shape(interaction.body):
            raise _not_a_payload()
        return await to_aiohttp_response(answer)

    router.add_post("/slack/events", receive)


def _has_a_known_shape(payload: object) -> bool:
    for model in (Tap, Submission, SlashCommand):
        with suppress(msgspec.ValidationError):
            msgspec.convert(payload, model)
            return True
    return False


def _not_a_payload() -> Malformed:
    return Malformed("bad_payload", "The body is not a Slack payload.")
