"""The stand-in as a scenario sees it: start it, then act as the people in the workspace."""

import time
from collections.abc import Collection, Mapping
from typing import Literal, Self

from aiohttp import web

from sayso_bot.demo.standins.chat import ChatMessage, StandInChat
from sayso_bot.demo.standins.slack.api import APP_TOKEN, BOT_TOKEN, WebApi
from sayso_bot.demo.standins.slack.blocks import Json
from sayso_bot.demo.standins.slack.delivery import SIGNING_SECRET, Sockets, deliver_signed
from sayso_bot.demo.standins.slack.workspace import APP, GROUPS, TEAM, USERS, Modal, Workspace, conversation_id

_LARGEST_UPLOAD = 2**30


class StandInSlack(StandInChat):
    name = "slack"
    users = USERS
    groups = GROUPS

    def __init__(self, transport: Literal["socket", "http"] = "socket", *, enterprise: str | None = None) -> None:
        super().__init__()
        self.transport = transport
        self.workspace = Workspace(self, enterprise)
        self.sockets = Sockets(self)
        self.api = WebApi(self, self.workspace, self.sockets)
        self.events_url = ""  # known once `config` has been asked for
        app = web.Application(client_max_size=_LARGEST_UPLOAD)
        app.add_routes([*self.api.routes(), web.get("/socket/{ticket}", self.sockets.serve)])
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)

    async def __aenter__(self) -> Self:
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.workspace.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.sockets.close()
        await self._runner.cleanup()

    def config(self, gate_url: str) -> str:
        self.events_url = f"{gate_url}/slack/events"
        inbound = f'app_token = "{APP_TOKEN}"' if self.transport == "socket" else f'signing_secret = "{SIGNING_SECRET}"'
        return f'[slack]\nbot_token = "{BOT_TOKEN}"\n{inbound}\napi_url = "{self.workspace.url}/api/"\n'

    async def tap(self, message: ChatMessage, user: str, value: str) -> None:
        await self._deliver(self.tap_payload(message, user, value))

    async def answer_to_tap(self, message: ChatMessage, user: str, value: str) -> str:
        payload = self.tap_payload(message, user, value)
        await self._deliver(payload)
        return await self.until(lambda: self.workspace.answers.get(payload["response_url"]))

    async def fill_in(self, message: ChatMessage, user: str, value: str, entry: str | Mapping[str, str]) -> str:
        # Only what follows from this very tap counts, since the user may be busy with other cards too.
        tap = self.tap_payload(message, user, value)
        await self._deliver(tap)
        opened, answers = self.workspace.opened, self.workspace.answers
        await self.until(lambda: tap["trigger_id"] in opened or tap["response_url"] in answers)
        if (modal := opened.get(tap["trigger_id"])) is None:
            return answers[tap["response_url"]]
        if isinstance(entry, str):
            return " ".join(await self.submit(modal, entry))
        shown = {field["block_id"]: field.get("initial_value", "") for field in modal.surface.inputs}
        if missing := entry.keys() - shown.keys():
            raise LookupError(f"the form has no input for {', '.join(missing)}")
        return " ".join(await self.submit(modal, *{**shown, **entry}.values()))

    async def slash_command(self, chat: str, user: str, text: str) -> None:
        """Type `/sayso TEXT` in a chat. Returns when the bot has acknowledged."""
        await self._deliver(
            {
                "command": "/sayso",
                "text": text,
                "user_id": user,
                "team_id": self.workspace.home_of(user)[0],
                "channel_id": conversation_id(chat),
                "api_app_id": APP,
                "is_enterprise_install": "false",
                "response_url": self.workspace.new_response_url(user, ChatMessage(chat, "", text, {})),
                "trigger_id": self.workspace.new_trigger(user),
            }
        )

    async def write(self, user: str, text: str) -> None:
        """Write to the bot in its direct chat."""
        event = {"type": "message", "channel": conversation_id(user), "channel_type": "im", "user": user, "text": text}
        team = self.workspace.home_of(user)[0]
        await self._deliver({"type": "event_callback", "team_id": TEAM, "event": event | {"team": team}})

    async def open_form(self, message: ChatMessage, user: str, label: str) -> Modal:
        """Tap the button with exactly this label, and wait for its modal."""
        [button] = (b for b in self.workspace.surfaces[message.id].buttons if b["text"]["text"] == label)
        self.workspace.modals.pop(user, None)
        await self._deliver(self.tap_payload(message, user, button["value"]) | {"actions": [button]})
        return await self.modal(user)

    def told(self, user: str) -> list[str]:
        return [message.text for message in self.workspace.ephemerals[user]]

    def move_out(self, user: str, team: str = "T0000000999", enterprise: str | None = None) -> None:
        """Make `user` a member of another workspace, who sees the cards through a shared channel."""
        self.workspace.outsiders[user] = team, enterprise

    async def private_prompt(self, user: str) -> ChatMessage:
        """Wait for a message with buttons that only `user` sees, and return the latest."""
        return await self.until(lambda: next((m for m in self.workspace.ephemerals[user][::-1] if m.buttons), None))

    async def modal(self, user: str) -> Modal:
        return await self.until(lambda: self.workspace.modals.get(user))

    async def submit(self, modal: Modal, *texts: str, tick: Collection[str] = ()) -> list[str]:
        """Fill in the inputs in order, tick boxes by label, and submit. Returns the errors; with none, it closes."""
        values: Json = {
            field["block_id"]: {field["action_id"]: {"type": "plain_text_input", "value": text or None}}
            for field, text in zip(modal.surface.inputs, texts, strict=True)
        }
        for boxes in modal.surface.checkboxes:
            ticked = [o for o in boxes["options"] if o["text"]["text"] in tick or o in boxes.get("initial_options", ())]
            values[boxes["block_id"]] = {boxes["action_id"]: {"type": "checkboxes", "selected_options": ticked}}
        view = modal.view | {"state": {"values": values}}
        answer = await self._deliver(self._interaction("view_submission", modal.user) | {"view": view})
        if not answer.get("errors", {}).keys() <= values.keys():
            self.breaches.append("an error names no input of the modal")
        errors = list(answer.get("errors", {}).values())
        if not errors:
            self.workspace.modals.pop(modal.user, None)
        return errors

    def tap_payload(self, message: ChatMessage, user: str, value: str) -> Json:
        """A value that is on none of the message's buttons, or no longer, is sent as the Approve button's."""
        buttons = self.workspace.surfaces[message.id].buttons
        button = next((b for b in buttons if b["value"] == value), {"action_id": "approve", "block_id": "buttons"})
        channel = conversation_id(message.chat)
        private = any(message is shown for shown in self.workspace.ephemerals[user])
        return self._interaction("block_actions", user) | {
            "actions": [button | {"type": "button", "value": value, "action_ts": f"{time.time():.6f}"}],
            "container": {"type": "message", "channel_id": channel, "message_ts": message.id, "is_ephemeral": private},
            "channel": {"id": channel},
            "response_url": self.workspace.new_response_url(user, message),
        }

    def _interaction(self, kind: str, user: str) -> Json:
        # `team` and `enterprise` name the app's own even when an outsider acts.
        enterprise = self.workspace.enterprise
        return {
            "type": kind,
            "user": {"id": user, "username": user.lower(), "team_id": self.workspace.home_of(user)[0]},
            "team": {"id": TEAM, "domain": "stand-in"},
            "enterprise": {"id": enterprise} if enterprise else None,
            "is_enterprise_install": False,
            "api_app_id": APP,
            "trigger_id": self.workspace.new_trigger(user),
        }

    async def _deliver(self, payload: Json) -> Json:
        if self.transport == "socket":
            return await self.sockets.deliver(payload)
        return await deliver_signed(self.events_url, payload)
