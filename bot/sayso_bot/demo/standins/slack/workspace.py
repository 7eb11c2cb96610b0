"""The stand-in workspace: its people and messages, and what each Web API method does to them."""

import itertools
import json
import secrets
import time
from collections import defaultdict
from dataclasses import dataclass

from sayso_bot.channels.slack.scopes import BOT_SCOPES
from sayso_bot.demo.standins.chat import ChatFile, ChatMessage, StandInChat
from sayso_bot.demo.standins.slack.blocks import FILES_URL, Breach, Json, Surface, read_message, read_modal

TEAM = "T0000000001"
APP = "A0000000001"
USERS = tuple(f"U000000000{number}" for number in range(1, 7))
GROUPS = tuple(f"C000000000{number}" for number in range(1, 7))

_TRIGGER_SECONDS = 20  # Slack allows 3 s, but a busy test machine is not a fault of the bot
_RESPONSES_PER_URL = 5


class Refused(Exception):
    """Slack's `ok: false`. The text is the error's code."""


@dataclass(frozen=True)
class Modal:
    user: str
    view: Json
    surface: Surface


@dataclass
class _ResponseUrl:
    user: str
    message: ChatMessage
    uses: int = 0


@dataclass
class _Upload:
    name: str
    length: int
    content: bytes | None = None


def conversation_id(chat: str) -> str:
    """A direct message has an id of its own, which the stand-in derives from the user's."""
    return "D" + chat[1:] if chat in USERS else chat


def configured_name(conversation: str) -> str:
    return next((user for user in USERS if conversation_id(user) == conversation), conversation)


class Workspace:
    def __init__(self, chat: StandInChat, enterprise: str | None) -> None:
        self.url = ""  # known once the server listens
        self.enterprise = enterprise
        self.outsiders: dict[str, tuple[str, str | None]] = {}  # user id to their own workspace and organisation
        self.scopes = set(BOT_SCOPES)  # as if installed from the manifest
        self.deactivated: set[str] = set()
        self.archived: set[str] = set()
        self.without_bot: set[str] = set()  # channels that the bot was never invited to
        self.ephemerals: defaultdict[str, list[ChatMessage]] = defaultdict(list)
        self.answers: dict[str, str] = {}  # the latest private answer through each response URL
        self.user_groups: dict[str, list[str]] = {}  # their members, by id
        self.modals: dict[str, Modal] = {}  # the one that each user has open
        self.opened: dict[str, Modal] = {}  # by the trigger of the tap that asked for it
        self.surfaces: dict[str, Surface] = {}  # by message id
        self.scanning = False  # while set, uploaded files stay out of their chats
        self._unshared: list[ChatFile] = []
        self._chat = chat
        self._numbers = itertools.count(1)
        self._posted: dict[tuple[str, str], ChatMessage] = {}
        self._triggers: dict[str, tuple[str, float]] = {}
        self._response_urls: dict[str, _ResponseUrl] = {}
        self._uploads: dict[str, _Upload] = {}

    def home_of(self, user: str) -> tuple[str, str | None]:
        return self.outsiders.get(user, (TEAM, self.enterprise))

    def new_trigger(self, user: str) -> str:
        trigger = secrets.token_hex(8)
        self._triggers[trigger] = user, time.monotonic() + _TRIGGER_SECONDS
        return trigger

    def new_response_url(self, user: str, message: ChatMessage) -> str:
        key = secrets.token_hex(8)
        self._response_urls[key] = _ResponseUrl(user, message)
        return f"{self.url}/respond/{key}"

    def chat_of_response_url(self, key: str) -> str:
        return self._response_urls[key].message.chat

    def auth_test(self, _: Json) -> Json:
        identity = {"team_id": TEAM, "team": "Stand-in", "user_id": "U0000000B07", "bot_id": "B0000000001"}
        return identity | ({"enterprise_id": self.enterprise} if self.enterprise else {})

    def user_group_members(self, call: Json) -> Json:
        if call.get("usergroup") not in self.user_groups:
            raise Refused("no_such_subteam")
        return {"users": self.user_groups[call["usergroup"]]}

    def users_info(self, call: Json) -> Json:
        if call["user"] not in USERS and call["user"] not in self.outsiders:
            raise Refused("user_not_found")
        team, enterprise = self.home_of(call["user"])
        membership = {"enterprise_user": {"enterprise_id": enterprise}} if enterprise else {}
        state = {"deleted": True} if call["user"] in self.deactivated else {}  # Slack may leave a false one out
        return {"user": {"id": call["user"], "team_id": team} | state | membership}

    def conversations_info(self, call: Json) -> Json:
        chat = self._known_conversation(call["channel"])
        state = {"is_member": chat not in self.without_bot, "is_archived": chat in self.archived}
        return {"channel": {"id": call["channel"]} | state}

    def look_up_by_email(self, call: Json) -> Json:
        """The first user is member1@example.com, and so on."""
        for number, user in enumerate(USERS, 1):
            if call["email"] == f"member{number}@example.com":
                return {"user": {"id": user, "name": f"member{number}", "real_name": f"Member {number}"}}
        raise Refused("users_not_found")

    def open_conversation(self, call: Json) -> Json:
        if call["users"] not in USERS:
            raise Refused("user_not_found")
        return {"channel": {"id": conversation_id(call["users"])}}

    def post_message(self, call: Json) -> Json:
        if call["channel"] in self.archived | self.without_bot:
            raise Refused("is_archived" if call["channel"] in self.archived else "not_in_channel")
        message = self._new_message(self._known_chat(call["channel"]), call)
        self._chat.messages.append(message)
        self._posted[conversation_id(message.chat), message.id] = message
        if not self.scanning:
            self.share_files()
        return {"channel": conversation_id(message.chat), "ts": message.id}

    def update_message(self, call: Json) -> Json:
        self._known_conversation(call["channel"])
        message = self._posted.get((call["channel"], call["ts"]))
        if message is None:
            raise Refused("message_not_found")
        surface = read_message(call | {"mrkdwn": True})  # chat.update has no such argument
        if self.surfaces[message.id].rich and not surface.rich:
            raise Breach("block_mismatch", "rich text was replaced by other blocks")
        self._draw(message, surface)
        return {"channel": call["channel"], "ts": message.id}

    def respond(self, key: str, call: Json) -> Json:
        """As in Slack, an answer overwrites the tapped message unless it says otherwise."""
        url = self._response_urls[key]
        url.uses += 1
        if url.uses > _RESPONSES_PER_URL:
            raise Breach("used_url", "a response_url was used too often")
        if call.get("replace_original") is not False:
            self._draw(url.message, read_message(call))
        elif call.get("response_type") == "in_channel":
            self._chat.messages.append(self._new_message(url.message.chat, call))
        else:
            self.ephemerals[url.user].append(self._new_message(url.message.chat, call))
            self.answers[f"{self.url}/respond/{key}"] = self.ephemerals[url.user][-1].text
        return {}

    def open_view(self, call: Json) -> Json:
        if call["trigger_id"] not in self._triggers:
            raise Refused("invalid_trigger_id")
        user, deadline = self._triggers.pop(call["trigger_id"])
        if time.monotonic() > deadline:
            raise Refused("expired_trigger_id")
        view = call["view"] | {"id": f"V{next(self._numbers):010}", "team_id": TEAM, "app_installed_team_id": TEAM}
        self.modals[user] = self.opened[call["trigger_id"]] = Modal(user, view, read_modal(view))
        return {"view": view}

    def begin_upload(self, call: Json) -> Json:
        file = f"F{next(self._numbers):010}"
        self._uploads[file] = _Upload(call["filename"], int(call["length"]))
        return {"file_id": file, "upload_url": f"{self.url}/upload/{file}"}

    def receive_upload(self, file: str, content: bytes) -> None:
        self._uploads[file].content = content

    def complete_upload(self, call: Json) -> Json:
        chat = self._known_conversation(call["channel_id"])
        files = json.loads(call["files"])
        for file in files:
            upload = self._uploads.pop(file["id"], None)
            if upload is None or upload.content is None or len(upload.content) != upload.length:
                raise Breach("file_not_found", "the file was not uploaded as announced")
            file["permalink"] = f"{FILES_URL}/{file['id']}/{upload.name}"
            self._unshared.append(ChatFile(chat, upload.name, upload.content))
        return {"files": files}

    def share_files(self) -> None:
        """Slack scans a file before it shows it, so a message that is posted after the upload comes first."""
        self._chat.files += self._unshared
        self._unshared.clear()

    def _known_chat(self, channel: str) -> str:
        chat = configured_name(channel)
        if chat not in USERS + GROUPS:
            raise Refused("channel_not_found")
        return chat

    def _known_conversation(self, channel: str) -> str:
        """Only `chat.postMessage` takes a user's id in place of a conversation's."""
        if channel in USERS:
            raise Breach("channel_not_found", "a user id was given where a conversation id is needed")
        return self._known_chat(channel)

    def _new_message(self, chat: str, call: Json) -> ChatMessage:
        message = ChatMessage(chat, f"{int(time.time())}.{next(self._numbers):06}", "", {})
        self._draw(message, read_message(call))
        return message

    def _draw(self, message: ChatMessage, surface: Surface) -> None:
        self.surfaces[message.id] = surface
        message.text, message.live, message.files = surface.text, surface.live, surface.files
        # One label for each value, as on every platform. `open_form` reaches a second button with the same value.
        labels: dict[str, str] = {}
        for button in surface.buttons:
            labels.setdefault(button["value"], button["text"]["text"])
        message.buttons = {label: value for value, label in labels.items()}
