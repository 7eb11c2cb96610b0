"""Slack's part of `sayso doctor`. It uses only calls that change nothing, within the scopes that the app has."""

import asyncio
from functools import partial

import aiohttp
from slack_sdk.web.async_client import AsyncWebClient

from sayso_bot.channels.slack.api import SlackApi, translated_failures
from sayso_bot.channels.slack.scopes import BOT_SCOPES, FOR_LEAVERS
from sayso_bot.channels.slack.settings import Settings
from sayso_bot.cli.doctor.chats import CALL_SECONDS, Visit
from sayso_bot.cli.doctor.findings import Finding, Subject
from sayso_bot.cli.init.platform import Unpaced
from sayso_gate.model.errors import TryAgain, Undeliverable
from sayso_gate.model.plural import plural

_BOT_TOKEN, _APP_TOKEN, _SCOPES = map(Subject, ("slack.bot_token", "slack.app_token", "slack scopes"))
_FOR_CARDS = "chat:write"
_NETWORK = "check the network, slack.api_url and Slack's status"
_INVITE = "invite the bot with /invite @Sayso in that channel"


async def check(settings: Settings, visit: Visit) -> list[Finding]:
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=CALL_SECONDS)) as session:
        client = SlackApi(settings, session, Unpaced()).client
        bot, taps = await asyncio.gather(_bot(client, visit), _taps(client, settings))
        return [taps, *bot]


async def _bot(client: AsyncWebClient, visit: Visit) -> list[Finding]:
    try:
        with translated_failures():
            identity = await client.auth_test()
    except Undeliverable as refusal:
        return [_BOT_TOKEN.failed(str(refusal), "copy the xoxb- token from the app's OAuth & Permissions")]
    except TryAgain as failure:
        return [_BOT_TOKEN.failed(str(failure), _NETWORK)]
    if not identity["team_id"]:
        return [_BOT_TOKEN.failed("belongs to no workspace", "use the token that starts with xoxb-")]
    return [
        _BOT_TOKEN.ok(f"is accepted by the workspace {identity['team'] or identity['team_id']}"),
        _scopes(identity.headers.get("x-oauth-scopes")),
        *await visit.probe_each(partial(_reach, client, identity["team_id"], identity["enterprise_id"])),
        *await asyncio.gather(*(_user_group(client, *named) for named in visit.user_groups.items())),
    ]


async def _taps(client: AsyncWebClient, settings: Settings) -> Finding:
    if settings.app_token is None:
        return Subject("slack.signing_secret").unchecked(
            "Slack offers no way to check it, or the Request URL", "tap a card; a wrong secret shows as a 401 in Slack"
        )
    try:
        with translated_failures():
            # The address is left unused: a socket opened here would take taps from the gate.
            await client.apps_connections_open(app_token=settings.app_token.get_secret_value())
    except Undeliverable as refusal:
        fix = "under the app's Basic Information, make an app-level token with the scope connections:write"
        return _APP_TOKEN.failed(str(refusal), fix)
    except TryAgain as failure:
        return _APP_TOKEN.failed(str(failure), _NETWORK)
    return _APP_TOKEN.ok("is accepted for Socket Mode")


def _scopes(header: str | None) -> Finding:
    if header is None:
        return _SCOPES.unchecked("Slack did not list them", f"see that the app has {', '.join(BOT_SCOPES)}")
    granted = {scope.strip() for scope in header.split(",")}
    if missing := [scope for scope in BOT_SCOPES if scope not in granted]:
        report = _SCOPES.failed if _FOR_CARDS in missing else _SCOPES.warning
        risk = f"; without {FOR_LEAVERS}, deactivated reviewers keep their rights" if FOR_LEAVERS in missing else ""
        return report(
            f"the app lacks {', '.join(missing)}{risk}", "add them under OAuth & Permissions, and reinstall it"
        )
    return _SCOPES.ok("the app has all that Sayso uses")


async def _user_group(client: AsyncWebClient, subject: Subject, group: str) -> Finding:
    try:
        with translated_failures():
            members = (await client.usergroups_users_list(usergroup=group))["users"]
    except Undeliverable as refusal:
        return subject.failed(str(refusal), "check the group's id, and that the app has the scope usergroups:read")
    except TryAgain as failure:
        return subject.unchecked(str(failure), "run this again in a minute")
    if not members:
        return subject.warning("the user group is empty", "add reviewers to it in Slack")
    return subject.ok(f"has {plural(len(members), 'member')} in Slack")


async def _reach(client: AsyncWebClient, team: str, enterprise: str | None, subject: Subject, chat: str) -> Finding:
    is_person = chat.startswith(("U", "W"))
    try:
        if is_person:
            return await _person(client, team, enterprise, subject, chat)
        return await _channel(client, subject, chat)
    except Undeliverable as refusal:
        if "missing_scope" not in str(refusal):
            return subject.failed(str(refusal), Settings.user_hint if is_person else f"check the id, or {_INVITE}")
        fix = "see in Slack that the account is active" if is_person else f"if it is not there, {_INVITE}"
        return subject.unchecked(f"cannot check {chat} with the app's scopes", fix)


async def _person(client: AsyncWebClient, team: str, enterprise: str | None, subject: Subject, user: str) -> Finding:
    with translated_failures():
        profile = (await client.users_info(user=user))["user"]
    if profile.get("deleted"):
        return subject.failed("the account is deactivated", "have it reactivated, or replace this reviewer")
    if profile.get("is_bot"):
        return subject.failed("this is a bot's id", Settings.user_hint)
    same_organisation = enterprise and profile.get("enterprise_user", {}).get("enterprise_id") == enterprise
    if profile.get("team_id") not in (team, None) and not same_organisation:
        return subject.failed("belongs to another workspace, so their taps are refused", "use an account in this one")
    return subject.ok("can be reached")


async def _channel(client: AsyncWebClient, subject: Subject, chat: str) -> Finding:
    with translated_failures():
        channel = (await client.conversations_info(channel=chat))["channel"]
    if channel.get("is_archived"):
        return subject.failed("the channel is archived", "unarchive it, or name another in `notify`")
    if channel.get("is_member") is False:  # a direct conversation has no such field
        return subject.failed("the bot is not in the channel", _INVITE)
    return subject.ok("the bot is in the channel")
