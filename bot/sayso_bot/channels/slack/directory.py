"""Reads the members of Slack's user groups, and whether an account is active."""

from sayso_bot.channels.slack.outbound import SlackChannel
from sayso_bot.channels.slack.scopes import FOR_LEAVERS
from sayso_gate.model.errors import TryAgain, Undeliverable


class SlackChannelWithDirectory(SlackChannel):
    """Also the `Directory` and the `Accounts` of `sayso_gate.features.people`."""

    async def users_in(self, group: str) -> list[str]:
        # Without `include_disabled`, a group that has been switched off gives nobody a right.
        listed = await self._api.call(
            "usergroups.users.list", lambda: self._client.usergroups_users_list(usergroup=group)
        )
        return list(listed["users"])

    async def is_active(self, user: str) -> bool:
        try:
            answer = await self._api.call("users.info", lambda: self._client.users_info(user=user))
        except Undeliverable as refusal:
            if "missing_scope" in str(refusal):
                raise Undeliverable(f"add the scope {FOR_LEAVERS} to the Slack app, and reinstall it") from None
            raise
        profile = answer.get("user")
        if not (isinstance(profile, dict) and profile.get("id")):
            raise TryAgain("Slack's answer named no user")
        return not profile.get("deleted")  # Slack may leave the field out for an active user
