"""Tells the bot's own people from outsiders, who can tap a card in a shared channel."""

from typing import NamedTuple

from sayso_bot.channels.slack.api import SlackApi, translated_failures
from sayso_gate.model.errors import Undeliverable


class Home(NamedTuple):
    team: str
    enterprise: str | None


class Membership:
    def __init__(self, api: SlackApi) -> None:
        self._api = api
        self._home: Home | None = None

    async def home(self) -> Home:
        """Where the bot is installed. Slack is asked until it has answered once."""
        if self._home is None:
            with translated_failures():
                identity = await self._api.client.auth_test()
            if not identity["team_id"]:
                raise Undeliverable("this token belongs to no workspace; use the one that starts with xoxb-")
            self._home = Home(identity["team_id"], identity["enterprise_id"])
        return self._home

    async def includes(self, user: str, team: str | None) -> bool:
        """`team` is the user's own. A payload's `team` and `enterprise` can be the app's, whoever tapped."""
        home = await self.home()
        if team and team in (home.team, home.enterprise):
            return True
        if not home.enterprise:
            return False
        profile = await self._api.call("users.info", lambda: self._api.client.users_info(user=user))
        return bool(profile["user"].get("enterprise_user", {}).get("enterprise_id") == home.enterprise)
