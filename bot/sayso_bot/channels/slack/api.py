"""Calls to Slack: each waits for its turn, and fails as `Undeliverable` or `TryAgain`."""

import logging
import re
import tomllib
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from importlib.resources import files
from typing import Any

import aiohttp
from slack_sdk.errors import SlackApiError, SlackRequestError
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from sayso_bot.channels.slack.settings import Settings
from sayso_gate.features.cards.pacer import Pacer
from sayso_gate.model.errors import TryAgain, Undeliverable

# Below this level, Slack's libraries log whole payloads.
LIBRARY_LOG = logging.getLogger("sayso_bot.channels.slack.library")
LIBRARY_LOG.setLevel(logging.ERROR)

# Seconds between calls, and the burst allowed. A burst plus a minute of calls stays inside Slack's tier.
_TIER_2 = (4, 5)
_TIER_3 = (1.5, 10)
_TIER_4 = (0.75, 20)
_PACE = {
    "chat.postMessage": (1.05, 1),
    "chat.update": _TIER_3,
    "conversations.open": _TIER_3,
    "files.upload": _TIER_4,
    "usergroups.users.list": _TIER_2,
    "users.info": _TIER_4,
    "views.open": _TIER_4,
}
_USUAL_RETRY_AFTER = 30

_ERRORS = tomllib.loads(files("sayso_bot.channels.slack").joinpath("errors.toml").read_text("utf-8"))
FIXES: dict[str, str] = _ERRORS["fixes"]
_POINTER = re.compile(r"json-pointer:(/[\w/]{1,100})", re.ASCII)


class SlackApi:
    def __init__(self, settings: Settings, session: aiohttp.ClientSession, pacer: Pacer) -> None:
        self.session = session
        self.client = AsyncWebClient(
            settings.bot_token.get_secret_value(),
            base_url=settings.api_url,
            session=session,
            logger=LIBRARY_LOG,
            retry_handlers=[],  # the default one resends after a dropped connection, and so can post twice
        )
        if settings.api_url.lower().startswith("http:"):
            self.client.proxy = None  # plain http means loopback, and a proxy would see the token
        self._pacer = pacer

    async def call(
        self, method: str, send: Callable[[], Awaitable[AsyncSlackResponse]], *, chat: str | None = None
    ) -> AsyncSlackResponse:
        """Give `chat` where Slack counts the method for each chat."""
        key = f"{method}:{chat}" if chat else method
        every, burst = _PACE[method]
        await self._pacer.turn(key, every=every, burst=burst)
        try:
            with translated_failures():
                return await send()
        except TryAgain as failure:
            if failure.after:
                await self._pacer.hold(key, failure.after)
            raise

    async def respond(self, response_url: str, message: dict[str, Any]) -> None:
        """Answer the person who acted, and nobody else. Without `replace_original`, Slack overwrites the card."""
        private = message | {"response_type": "ephemeral", "replace_original": False, "unfurl_links": False}
        with translated_failures():
            async with self.session.post(response_url, json=private, proxy=self.client.proxy) as response:
                if not response.ok:
                    raise Undeliverable(f"Slack answered HTTP {response.status}")


@contextmanager
def translated_failures() -> Iterator[None]:
    """The libraries' own texts quote URLs and replies, so none of them is passed on."""
    try:
        yield
    except SlackApiError as error:
        raise _graded(error.response) from None
    except SlackRequestError:
        raise TryAgain("Slack did not take the file") from None
    except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
        raise TryAgain(f"cannot connect to Slack ({type(error).__name__})") from None
    except (aiohttp.ClientError, TimeoutError) as error:
        raise TryAgain(f"Slack did not answer ({type(error).__name__})", in_doubt=True) from None


def _graded(response: AsyncSlackResponse | aiohttp.ClientResponse) -> Exception:
    if not isinstance(response, AsyncSlackResponse):
        return TryAgain("Slack's answer could not be read", in_doubt=True)
    code = response.data.get("error") if isinstance(response.data, dict) else None
    if response.status_code == 429 or code in _ERRORS["rate_limited"]:
        asked = response.headers.get("Retry-After", "")
        return TryAgain("Slack's rate limit was reached", after=int(asked) if asked.isdecimal() else _USUAL_RETRY_AFTER)
    if not code or code in _ERRORS["passing"] or response.status_code >= 500:
        return TryAgain(f"Slack answered {code or f'HTTP {response.status_code}'}", in_doubt=True)
    # Of Slack's explanation only the place is kept, as the rest may quote the card.
    pointer = _POINTER.search(str([response.get("response_metadata"), response.get("errors")]))
    place = f" at {pointer[1]}" if pointer else ""
    return Undeliverable(f"Slack answered {code}{place}" + (f": {FIXES[code]}" if code in FIXES else ""))
