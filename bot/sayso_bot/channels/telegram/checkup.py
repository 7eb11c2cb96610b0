"""Telegram's part of `sayso doctor`. It never asks for updates, which would end a running gate's poll."""

import asyncio
from functools import partial
from urllib.parse import urlsplit

from telegram import ChatMember, ChatMemberRestricted, WebhookInfo
from telegram.constants import ChatAction

from sayso_bot.channels.telegram.addresses import Address
from sayso_bot.channels.telegram.api import Api, ChatMoved, open_api
from sayso_bot.channels.telegram.settings import Settings
from sayso_bot.cli.doctor.chats import CALL_SECONDS, Visit, cause_of
from sayso_bot.cli.doctor.findings import Finding, Level, Subject
from sayso_bot.cli.init.platform import Unpaced
from sayso_gate.model.errors import TryAgain, Undeliverable
from sayso_gate.model.plural import plural

_TOKEN, _WEBHOOK = Subject("telegram.token"), Subject("telegram webhook")


async def check(settings: Settings, visit: Visit) -> list[Finding]:
    async with open_api(settings, Unpaced()) as api:
        try:
            async with asyncio.timeout(CALL_SECONDS):
                me = await api.me()
        except Undeliverable as refusal:
            return [_TOKEN.failed(str(refusal), "copy the current token from @BotFather")]
        except (TryAgain, TimeoutError) as failure:
            return [_TOKEN.failed(cause_of(failure), "check the network, and telegram.api_url")]
        webhook, chats = await asyncio.gather(
            _webhook(api, settings.webhook_url, visit.gate_running), visit.probe_each(partial(_reach, api))
        )
        return [_TOKEN.ok(f"is accepted, for @{me.username}"), webhook, *chats]


async def _webhook(api: Api, wanted: str | None, gate_running: bool) -> Finding:
    try:
        async with asyncio.timeout(CALL_SECONDS):
            state = await api.call(lambda bot: bot.get_webhook_info())
    except (Undeliverable, TryAgain, TimeoutError) as failure:
        return _WEBHOOK.unchecked(cause_of(failure), "run this again in a minute")
    return _judge_webhook(state, wanted or "", gate_running)


def _judge_webhook(state: WebhookInfo, wanted: str, gate_running: bool) -> Finding:
    report = _WEBHOOK.failed if gate_running else _WEBHOOK.warning
    if state.url and state.url != wanted:  # only its host is shown, since many programs put the token in the path
        return report(
            f"taps go to another webhook, at {urlsplit(state.url).hostname}",
            "if another program uses this token, give Sayso a bot of its own; then start the gate anew",
        )
    if not wanted:
        return _WEBHOOK.ok("none is set, as long polling needs")
    if not state.url:
        return report("none is registered, so no tap arrives", "start the gate anew, which registers it")
    if state.pending_update_count and state.last_error_message:  # the last error stays after deliveries recover
        return report(
            f"has {plural(state.pending_update_count, 'update')} waiting, "
            f"and Telegram last met: {state.last_error_message}",
            "see that the gate runs, and that telegram.webhook_url leads to it from the internet",
        )
    return _WEBHOOK.ok("is registered")


async def _reach(api: Api, subject: Subject, chat: str) -> Finding:
    address = Address.parse(chat)
    return await (_person if address.chat > 0 else _group)(api, subject, address)


async def _person(api: Api, subject: Subject, address: Address) -> Finding:
    try:
        # `getChat` succeeds even for someone who has blocked the bot. "Typing…" is refused as a message would be.
        await api.call(lambda bot: bot.send_chat_action(address.chat, ChatAction.TYPING))
    except Undeliverable as refusal:
        link = f"https://t.me/{(await api.me()).username}"
        if "blocked" in str(refusal):
            return subject.failed("has blocked the bot", f"ask them to open {link} and unblock it")
        if "deactivated" in str(refusal):
            return subject.failed("the account is deleted", "replace this reviewer, or their id")
        fix = f"check the id, and ask them to open {link} and press Start"
        return subject.failed(f"has never written to the bot, or the id is wrong ({refusal})", fix)
    return subject.ok("can be reached")


async def _group(api: Api, subject: Subject, address: Address) -> Finding:
    me = await api.me()
    add = f"check the id, and add @{me.username} to the group"
    try:
        if address.is_basic_group:  # only a call that writes is told that it has moved
            await api.call(lambda bot: bot.send_chat_action(address.chat, ChatAction.TYPING))
        chat = await api.call(lambda bot: bot.get_chat(address.chat))
        member = await api.call(lambda bot: bot.get_chat_member(address.chat, me.id))
    except ChatMoved as moved:
        new = Address(moved.new_chat, address.topic)
        there = await _group(api, subject, new)
        return subject.warning(str(moved), f'write "telegram:{new}" in `notify`') if there.level is Level.OK else there
    except Undeliverable as refusal:
        return subject.failed(str(refusal), add)
    if member.status in (ChatMember.LEFT, ChatMember.BANNED):
        return subject.failed("the bot is not in the group", add)
    if not _may_write(member, chat.permissions is None or chat.permissions.can_send_messages is not False):
        return subject.failed("the bot may not write here", "let it send messages, or make it an administrator")
    if address.topic and not chat.is_forum:
        return subject.failed("the group has no topics", f'write "telegram:{address.chat}" in `notify`')
    return subject.ok("the bot is in the group")


def _may_write(member: ChatMember, members_may: bool) -> bool:
    if isinstance(member, ChatMemberRestricted):
        return member.is_member and member.can_send_messages
    return members_may or member.status != ChatMember.MEMBER
