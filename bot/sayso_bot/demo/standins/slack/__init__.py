"""A Slack on loopback that is as strict as the real one."""

from sayso_bot.demo.standins.slack.server import StandInSlack

__all__ = ["StandInSlack"]
