"""Who is who in the Slack tests."""

from sayso_bot.demo.standins.slack import StandInSlack
from tests.support.harness import REQUESTERS

FIRST, SECOND, BYSTANDER = StandInSlack.users[:3]
CHANNEL = StandInSlack.groups[0]

DIRECT = f"""{REQUESTERS}
[reviewers.first]
slack = "{FIRST}"
"""
CONFIG = f"""{DIRECT}
[reviewers.second]
slack = "{SECOND}"
[routes.default]
stages = [{{ reviewers = ["first", "second"], notify = ["slack:{CHANNEL}"] }}]
"""


async def asked(gate, slack, **fields):
    """A new request and its card."""
    request = await gate.ask(**fields)
    return request, await slack.card(request["id"])


async def answer_to(slack, card, user, word="Approve"):
    """Tap a button and return the private answer."""
    before = len(slack.told(user))
    await slack.tap(card, user, card.button(word))
    return (await slack.until(lambda: slack.told(user)[before:]))[0]
