"""Telegram's part in `sayso init`: the token, and pairing by a one-time link."""

import asyncio
import re
import secrets

from sayso_bot.channels.telegram.api import Api, RawUpdate, TokenRejected, open_api
from sayso_bot.channels.telegram.settings import Settings
from sayso_bot.cli.init import console
from sayso_bot.cli.init.platform import Account, Platform, SetupError, Unpaced
from sayso_gate.model.errors import TryAgain

_LONG_POLL = 25
_USE_AN_ID = "have the person send /start to the bot while the gate runs, and give the id that it answers with"


class Setup(Platform[Settings]):
    name = "telegram"
    tokens = {"token": "Bot token"}
    who_help = "a numeric id, or nothing for a pairing link"

    @classmethod
    def instructions(cls) -> str:
        return "Send /newbot to https://t.me/BotFather, answer its two questions, and copy the token."

    @property
    def needs_public_url(self) -> bool:
        return self.settings.webhook_url is not None

    async def connect(self) -> str:
        async with open_api(self.settings, Unpaced()) as api:
            try:
                return f"Telegram as @{(await api.me()).username}"
            except TokenRejected as refusal:
                raise SetupError(f"{refusal}. Copy the current one from @BotFather.") from None

    async def find(self, who: str, *, seconds: float, gate_listens: bool) -> Account:
        if who:
            if not re.fullmatch(Settings.user_pattern, who):
                raise SetupError(f"Telegram finds nobody by name. Give {self.who_help}.")
            return Account(who)
        if self.needs_public_url:
            raise SetupError(f"Pairing cannot work with webhook_url. Instead, {_USE_AN_ID}.")
        if gate_listens:
            raise SetupError(f"The running gate takes the bot's messages. Stop it to pair, or {_USE_AN_ID}.")
        async with open_api(self.settings, Unpaced()) as api:
            return await _pair(api, seconds)


async def _pair(api: Api, seconds: float) -> Account:
    code = secrets.token_urlsafe(16)
    console.tell("\nOpen this link and tap Start. It works once, and whoever opens it becomes a reviewer.")
    console.show_link(f"https://t.me/{(await api.me()).username}?start={code}")
    try:
        async with asyncio.timeout(seconds):
            update = await _wait_for(api, code)
    except TimeoutError:
        raise SetupError(f"Nobody opened the link in {seconds:g} s. Run the command again for a new one.") from None
    await api.updates(update["update_id"] + 1, 0)  # confirms it, or the gate would answer it too
    sender = update["message"]["from"]
    full_name = " ".join(filter(None, [sender.get("first_name"), sender.get("last_name")]))
    await api.call(lambda bot: bot.send_message(sender["id"], "Paired. Sayso will ask for your approval here."))
    return Account(str(sender["id"]), sender.get("username", ""), full_name)


async def _wait_for(api: Api, code: str) -> RawUpdate:
    offset = None
    while True:
        try:
            updates = await api.updates(offset, _LONG_POLL)
        except TryAgain as failure:
            if "webhook is active" in str(failure) or "other getUpdates" in str(failure):
                raise SetupError("Another program takes this bot's messages. Stop it, or make a new bot.") from None
            raise
        for update in updates:
            if _opens_link(update, code):
                return update
            offset = update["update_id"] + 1


def _opens_link(update: RawUpdate, code: str) -> bool:
    """Only a person's own words, in their own chat with the bot."""
    message = update.get("message", {})
    return (
        secrets.compare_digest(message.get("text", "").encode(errors="replace"), f"/start {code}".encode())
        and message["chat"]["type"] == "private"
        and not message.keys() & {"forward_origin", "via_bot"}
    )
