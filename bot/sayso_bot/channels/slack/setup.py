"""Slack's part in `sayso init`: the app's manifest, its two tokens, and finding people by e-mail."""

import re
import textwrap
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from importlib.resources import files
from urllib.parse import quote

import aiohttp
from slack_sdk.web.async_client import AsyncWebClient

from sayso_bot.channels.cards.text import visible_line
from sayso_bot.channels.slack.api import SlackApi, translated_failures
from sayso_bot.channels.slack.settings import Settings
from sayso_bot.cli.init.platform import Account, Platform, SetupError, Unpaced
from sayso_gate.model.errors import Undeliverable

_CALL_TIMEOUT = aiohttp.ClientTimeout(total=15)
_INSTRUCTIONS = """\
Sayso needs a Slack app with this manifest:

{manifest}
1. Open this link, which fills the manifest in, and create the app:

{link}

2. Under Install App, install it to your workspace, and copy the bot token.
3. Under Basic Information, generate an app-level token with the scope connections:write."""


class Setup(Platform[Settings]):
    name = "slack"
    tokens = {"bot_token": "Bot token, xoxb-…", "app_token": "App-level token, xapp-…"}
    who_help = "an e-mail address or a member ID"
    who_prompt = "Reviewers' e-mail addresses, yours first"

    @classmethod
    def instructions(cls) -> str:
        manifest = files("sayso_bot.channels.slack").joinpath("manifest.yaml").read_text("utf-8")
        link = f"https://api.slack.com/apps?new_app=1&manifest_yaml={quote(manifest, safe='')}"
        return _INSTRUCTIONS.format(manifest=textwrap.indent(manifest, "    "), link=link)

    @property
    def needs_public_url(self) -> bool:
        return self.settings.app_token is None

    async def connect(self) -> str:
        async with self._client() as client:
            with _blaming("The bot token"):
                identity = await client.auth_test()
            if not identity["bot_id"]:
                raise SetupError("The bot token is not a bot's. Use the one that starts with xoxb-.")
            if self.settings.app_token:
                with _blaming("The app-level token"):
                    await client.apps_connections_open(app_token=self.settings.app_token.get_secret_value())
        return f"the Slack workspace {visible_line(str(identity['team']))}"

    async def find(self, who: str, *, seconds: float, gate_listens: bool) -> Account:
        if re.fullmatch(Settings.user_pattern, who):
            return Account(who)
        if not re.fullmatch(r"[^@\s]+@[^@\s]+", who):
            raise SetupError(f"Slack finds nobody by name. Give {self.who_help}.")
        async with self._client() as client:
            try:
                with translated_failures():
                    user = (await client.users_lookupByEmail(email=who.lower()))["user"]
            except Undeliverable as refusal:
                if "users_not_found" in str(refusal):
                    raise SetupError(f"Nobody in the workspace has the address {who}. Check their profile.") from None
                raise
        return Account(user["id"], user.get("name", ""), user.get("real_name", ""))

    @asynccontextmanager
    async def _client(self) -> AsyncIterator[AsyncWebClient]:
        async with aiohttp.ClientSession(timeout=_CALL_TIMEOUT) as session:
            yield SlackApi(self.settings, session, Unpaced()).client


@contextmanager
def _blaming(token: str) -> Iterator[None]:
    try:
        with translated_failures():
            yield
    except Undeliverable as refusal:
        raise SetupError(f"{token} was refused. {refusal}.") from None
