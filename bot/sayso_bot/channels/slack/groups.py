"""Reads the members of Slack's user groups."""

from sayso_bot.channels.slack.outbound import SlackChannel


class SlackChannelWithGroups(SlackChannel):
    """Also a `sayso_gate.features.people.groups.Directory`."""

    async def users_in(self, group: str) -> list[str]:
        # Without `include_disabled`, a group that has been switched off gives nobody a right.
        listed = await self._api.call(
            "usergroups.users.list", lambda: self._client.usergroups_users_list(usergroup=group)
        )
        return list(listed["users"])
