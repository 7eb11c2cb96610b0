"""Turns taps, modal submissions and slash commands into calls on the gate.

Slack never resends an interaction, so each handler commits before it acknowledges. Slack also waits only three
seconds, so whatever is said to the reviewer follows in the background.
"""

import asyncio
import logging
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager
from functools import partial

import msgspec
from slack_bolt.async_app import AsyncAck, AsyncApp
from slack_bolt.authorization import AuthorizeResult
from slack_sdk.web.async_client import AsyncWebClient

from sayso_bot.channels.cards.batch_wording import answer_to
from sayso_bot.channels.cards.wording import FAILED, TRY_AGAIN, headline
from sayso_bot.channels.opening import ChannelServices
from sayso_bot.channels.slack.api import LIBRARY_LOG, SlackApi
from sayso_bot.channels.slack.drafts import Drafts
from sayso_bot.channels.slack.membership import Membership
from sayso_bot.channels.slack.modals import COMMENT, modal_for
from sayso_bot.channels.slack.payloads import CardButton, SlashCommand, Submission, Tap, User, View, Written
from sayso_bot.channels.slack.question_form import QUESTION_FORM, WORDS, question_form
from sayso_bot.channels.slack.render import ADD_REASON, WITH_REASON, Json, notice_message, private_answer
from sayso_gate.engine.tasks import spawn
from sayso_gate.features.cards.buttons import read_button
from sayso_gate.features.cards.interactions import Answered
from sayso_gate.features.cards.notice_buttons import is_notice_button
from sayso_gate.features.cards.question_buttons import Key, Use, read_question_button
from sayso_gate.model.errors import Conflict, Forbidden, Invalid, Refusal, TryAgain, Undeliverable
from sayso_gate.model.request import Verb
from sayso_storage.chats import Message
from sayso_storage.db.errors import DatabaseUnavailable

log = logging.getLogger(__name__)

_Check = Callable[[str, Message, str], Awaitable[Answered]]

_OUTSIDER = "Only members of the Slack workspace that this gate belongs to can answer."
_NO_MODAL = "Slack did not open the form. Tap the button again."
_HOW_TO_DECIDE = "To answer a request, tap a button on its card. In Slack, a message never approves or rejects."
_DRAFT_KEPT = "What you typed is kept: it will be in this form on the newest card."
_PARTING_SECONDS = 3


class _NotDone(Exception):
    """The text is the private answer."""

    def __init__(self, text: str, field: str | None = None) -> None:
        super().__init__(text)
        self.field = field


class Inbound:
    def __init__(self, api: SlackApi, membership: Membership, services: ChannelServices) -> None:
        self._api = api
        self._membership = membership
        self._interactions = services.interactions
        self._commands = services.commands
        self._drafts = Drafts(services.form_state)
        self._answers: set[asyncio.Task[object]] = set()
        self.app = AsyncApp(
            name=LIBRARY_LOG.name,
            logger=LIBRARY_LOG,
            client=AsyncWebClient(),  # no token: every call goes through `SlackApi`
            authorize=_authorize,
            process_before_response=True,
            request_verification_enabled=False,  # `signed_http` does it, before the body is parsed
        )
        self.app.block_action(ADD_REASON)(self._on_add_reason)
        self.app.block_action(WITH_REASON)(self._on_form_button)
        self.app.block_action(re.compile(""))(self._on_button)  # the token says which verb, not the action's id
        self.app.view_submission(QUESTION_FORM)(self._on_answer_form)
        self.app.view_submission(re.compile(""))(self._on_submission)
        self.app.event("message")(self._on_message)
        self.app.command(re.compile(""))(self._on_command)  # whatever name the workspace gave it

    async def close(self) -> None:
        """Let the last answers go out."""
        if self._answers:
            await asyncio.wait(self._answers, timeout=_PARTING_SECONDS)
        for answer in self._answers:
            answer.cancel()

    async def _on_button(self, body: Json, ack: AsyncAck) -> None:
        tap = msgspec.convert(body, Tap)
        button, of_question = read_button(tap.value), read_question_button(tap.value)
        if button and (button.verb in (Verb.EDIT, Verb.REPLAN) or button.verb.resolves):
            await self._on_form_button(body, ack)
            return
        if of_question and of_question.key.use not in (Use.CHOOSE, Use.DECLINE):
            self._afterwards(self._open(tap, partial(self._question_form, tap, of_question.key)))
        else:
            self._afterwards(self._tell(tap, await self._answer_for(tap.user, partial(self._press, tap))))
        await ack()

    async def _on_form_button(self, body: Json, ack: AsyncAck) -> None:
        tap = msgspec.convert(body, Tap)
        self._afterwards(self._open_modal(tap, CardButton(tap.message, tap.value).pack(), self._interactions.begin))
        await ack()

    async def _press(self, tap: Tap) -> Json:
        """Press a button that needs no form, and return the private answer."""
        user, message, token = tap.user.id, tap.message, tap.value
        if read_question_button(token):
            return private_answer(headline(await self._interactions.questions.answer(user, message, token)))
        if is_notice_button(token):
            return private_answer(await self._interactions.press_notice(user, message, token))
        answered = await self._interactions.press(user, message, token)
        invites_reason = answered.verb is Verb.REJECT and not (answered.request.comment or answered.items)
        return private_answer(
            answer_to(answered), add_reason=CardButton(message, token).pack() if invites_reason else None
        )

    async def _question_form(self, tap: Tap, key: Key) -> Json:
        _, question = await self._interactions.questions.begin(tap.user.id, tap.message, tap.value)
        return question_form(question, key, CardButton(tap.message, tap.value).pack())

    async def _on_answer_form(self, body: Json, ack: AsyncAck) -> None:
        form = msgspec.convert(body, Submission)
        try:
            async with self._acting_as(form.user):
                pressed, ticked = CardButton.unpack(form.view.private_metadata), list(map(int, form.view.ticked))
                words = form.view.typed.get(WORDS)
                await self._interactions.questions.answer(form.user.id, pressed.message, pressed.token, ticked, words)
        except _NotDone as cause:
            await ack(response_action="errors", errors={next(iter(form.view.typed), WORDS): str(cause)})
        else:
            await ack()

    async def _on_command(self, body: Json, ack: AsyncAck) -> None:
        typed = msgspec.convert(body, SlashCommand)

        async def run() -> Json:
            return notice_message(await self._commands.answer(typed.user_id, typed.text, prefix=f"{typed.command} "))

        self._afterwards(self._tell(typed, await self._answer_for(typed.user, run)))
        await ack()

    async def _on_message(self, body: Json) -> None:
        written = msgspec.convert(body["event"], Written)
        if written.channel_type == "im" and written.user and not (written.subtype or written.bot_id):
            self._afterwards(self._explain(User(written.user, written.team or body.get("team_id")), written.channel))

    async def _explain(self, user: User, chat: str) -> None:
        async def explain() -> Json:
            return notice_message(await self._commands.explain(user.id, _HOW_TO_DECIDE, prefix="/sayso "))

        answer = await self._answer_for(user, explain)
        try:
            await self._api.call(
                "chat.postMessage", lambda: self._api.client.chat_postMessage(channel=chat, **answer), chat=user.id
            )
        except (TryAgain, Undeliverable, DatabaseUnavailable) as failure:
            log.warning("A direct message was not answered: %s", failure)

    async def _on_add_reason(self, body: Json, ack: AsyncAck) -> None:
        tap = msgspec.convert(body, Tap)
        self._afterwards(self._open_modal(tap, tap.value, self._interactions.inspect))
        await ack()

    async def _open_modal(self, tap: Tap, packed: str, check: _Check) -> None:
        async def draw() -> Json:
            button = CardButton.unpack(packed)
            checked = await check(tap.user.id, button.message, button.token)
            draft = await self._drafts.recall(tap.user.id, checked.request.id, checked.verb)
            return modal_for(checked.verb, checked.request, packed, draft)

        await self._open(tap, draw)

    async def _open(self, tap: Tap, draw: Callable[[], Awaitable[Json]]) -> None:
        try:
            async with self._acting_as(tap.user):
                modal = await draw()
            await self._api.call(
                "views.open", lambda: self._api.client.views_open(trigger_id=tap.trigger_id, view=modal)
            )
        except _NotDone as cause:
            await self._tell(tap, private_answer(str(cause)))
        except (TryAgain, Undeliverable, DatabaseUnavailable) as failure:
            log.warning("A modal did not open: %s", failure)
            await self._tell(tap, private_answer(_NO_MODAL))

    async def _on_submission(self, body: Json, ack: AsyncAck) -> None:
        form = msgspec.convert(body, Submission)
        typed = form.view.typed
        try:
            async with self._acting_as(form.user):
                await self._submit_or_keep(form.user, form.view)
        except _NotDone as cause:
            # The modal stays open with what was typed, and shows the cause under the input that it names.
            field = cause.field if cause.field in typed else next(iter(typed), COMMENT)
            await ack(response_action="errors", errors={field: str(cause)})
        else:
            await ack()

    async def _submit_or_keep(self, user: User, view: View) -> None:
        pressed = CardButton.unpack(view.private_metadata)
        try:
            answered = await self._submit(user, pressed, view.typed)
        except Conflict as conflict:
            if conflict.code != "wrong_digest":
                raise
            outdated = await self._interactions.inspect(user.id, pressed.message, pressed.token)
            await self._drafts.add(user.id, outdated.request.id, outdated.verb, view.changed)
            raise Conflict(conflict.code, f"{conflict} {_DRAFT_KEPT}") from None
        await self._drafts.drop(user.id, answered.request.id, answered.verb)

    async def _submit(self, user: User, pressed: CardButton, typed: dict[str, str]) -> Answered:
        button = read_button(pressed.token)
        filled = {name: text for name, text in typed.items() if text.strip()}
        if button and button.verb is Verb.EDIT:
            return await self._interactions.press(user.id, pressed.message, pressed.token, edits=filled)
        if COMMENT in filled:
            return await self._interactions.press(user.id, pressed.message, pressed.token, comment=filled[COMMENT])
        raise Invalid("no_comment", "Write a few words first.")

    async def _answer_for(self, user: User, work: Callable[[], Awaitable[Json]]) -> Json:
        """The private answer that `work` gives, or else the reason why it was not done."""
        try:
            async with self._acting_as(user):
                return await work()
        except _NotDone as cause:
            return private_answer(str(cause))

    @asynccontextmanager
    async def _acting_as(self, user: User) -> AsyncIterator[None]:
        """Keep outsiders out of the block, and turn whatever stops it into words for the user."""
        try:
            if not await self._membership.includes(user.id, user.team_id):
                refusal = Forbidden("foreign_workspace", f"{_OUTSIDER} Your id here is {user.id}.")
                await self._interactions.refuse(user.id, refusal)
                raise refusal
            yield
        except Refusal as refusal:
            raise _NotDone(str(refusal), refusal.field) from None
        except (TryAgain, Undeliverable) as failure:
            raise _NotDone(f"Your answer did not count, as your workspace could not be checked: {failure}.") from None
        except DatabaseUnavailable:
            raise _NotDone(TRY_AGAIN) from None
        except Exception:
            log.exception("an answer in Slack could not be handled")
            raise _NotDone(FAILED) from None

    async def _tell(self, asked: Tap | SlashCommand, answer: Json) -> None:
        try:
            if asked.response_url:
                await self._api.respond(asked.response_url, answer)
        except (TryAgain, Undeliverable) as failure:
            log.warning("A private answer was not delivered: %s", failure)

    def _afterwards(self, answer: Coroutine[None, None, None]) -> None:
        task = spawn(answer)
        self._answers.add(task)
        task.add_done_callback(self._answers.discard)


async def _authorize(enterprise_id: str | None, team_id: str | None) -> AuthorizeResult:
    """Bolt's own would spend the tap's three seconds on `auth.test`, and check nobody. `Membership` checks."""
    return AuthorizeResult(enterprise_id=enterprise_id, team_id=team_id)
