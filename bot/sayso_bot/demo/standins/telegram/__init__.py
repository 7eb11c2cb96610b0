"""A stand-in for Telegram: the Bot API on a loopback port, and people who tap and reply."""

from sayso_bot.demo.standins.telegram.people import StandInTelegram

__all__ = ["StandInTelegram"]
