"""Reads bot commands, and answers them in their sender's direct chat."""

import logging
import re
from collections.abc import Awaitable

import telegram

from sayso_bot.channels.commands.menu import MENU, Commands
from sayso_bot.channels.telegram.addresses import Address
from sayso_bot.channels.telegram.answers import Answers
from sayso_bot.channels.telegram.api import NO_PREVIEW, Api
from sayso_bot.channels.telegram.render import notice_keyboard, notice_text
from sayso_gate.features.cards.channel import Notice
from sayso_gate.model.errors import Refusal, TryAgain, Undeliverable

log = logging.getLogger(__name__)

_COMMAND = re.compile(r"\s*/(?P<word>\w+)(?:@(?P<bot>\w+))?(?P<rest>\s.*)?", re.DOTALL)
_OWN_WORDS = {*MENU, "sayso", "start"}
_HOW_TO_DECIDE = "To answer a request, tap a button on its card, or reply to the card itself with “yes” or “no”."
_ANONYMOUS = "Sayso cannot tell who you are. Send the command from your own account."
_UNREACHABLE = "Sayso answers in private, and cannot write to you. Open its direct chat and press Start."


async def publish_menu(api: Api) -> None:
    """Commands work without the menu, so a failure waits for the next start."""
    menu = [telegram.BotCommand(word, entry.purpose) for word, entry in MENU.items()]
    try:
        await api.call(lambda bot: bot.set_my_commands(menu))
    except (TryAgain, Undeliverable) as failure:
        log.warning("cannot set the bot's menu of commands: %s", failure)


class BotCommands:
    def __init__(self, api: Api, commands: Commands, answers: Answers) -> None:
        self._api = api
        self._commands = commands
        self._answers = answers

    async def handle(self, message: telegram.Message, user: int) -> bool:
        """False if the message is no command for this bot."""
        command = _COMMAND.fullmatch(message.text or "")
        if command is None or not await self._is_ours(command, message):
            return False
        word = command["word"].lower()
        if word == "start":
            where = "" if message.chat.id > 0 else f" This chat's address is telegram:{Address.of(message)}"
            self._answers.to_message(message, f"Your Telegram id is {user}.{where}")
        elif message.sender_chat:
            self._answers.to_message(message, _ANONYMOUS)
        else:
            word = "" if word == "sayso" else word
            await self._tell(
                message, user, self._commands.answer(str(user), word + (command["rest"] or ""), prefix="/")
            )
        return True

    async def explain(self, message: telegram.Message, user: int) -> None:
        """Answer what meant nothing to the bot, but only in a direct chat: in a group, people talk to each other."""
        if message.chat.id == user and (message.text or message.effective_attachment):
            await self._tell(message, user, self._commands.explain(str(user), _HOW_TO_DECIDE, prefix="/"))

    async def _is_ours(self, command: re.Match[str], message: telegram.Message) -> bool:
        if command["bot"]:
            return command["bot"].lower() == str((await self._api.me()).username).lower()
        # In a group an unknown word may be another bot's, and in a reply it may be feedback: "/tmp is wrong".
        return command["word"].lower() in _OWN_WORDS or (message.chat.id > 0 and not message.reply_to_message)

    async def _tell(self, message: telegram.Message, user: int, answer: Awaitable[Notice]) -> None:
        try:
            notice = await answer
        except Refusal as refusal:
            self._answers.to_message(message, str(refusal))
        else:
            self._answers.to_chat(user, lambda bot: self._send(bot, message, user, notice))

    async def _send(self, bot: telegram.Bot, asked: telegram.Message, user: int, notice: Notice) -> None:
        text, in_private = notice_text(notice), asked.chat.id == user
        reply = telegram.ReplyParameters(asked.message_id, allow_sending_without_reply=True)
        try:
            await bot.send_message(
                user,
                str(text),
                entities=text.entities,
                reply_markup=notice_keyboard(notice),
                reply_parameters=reply if in_private else None,
                link_preview_options=NO_PREVIEW,
            )
        except telegram.error.Forbidden:
            if not in_private:
                self._answers.to_message(asked, _UNREACHABLE)
            raise
