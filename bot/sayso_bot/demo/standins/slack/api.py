"""The HTTP side of the stand-in: tokens, rate limits and injected faults, in front of the workspace."""

from collections.abc import Callable
from functools import partial
from itertools import cycle

from aiohttp import web

from sayso_bot.demo.standins.chat import Fault, Operation, StandInChat
from sayso_bot.demo.standins.slack.blocks import Breach, Json
from sayso_bot.demo.standins.slack.delivery import Sockets
from sayso_bot.demo.standins.slack.rates import Rates
from sayso_bot.demo.standins.slack.workspace import Refused, Workspace, configured_name

BOT_TOKEN = "xoxb-stand-in-bot-token"
APP_TOKEN = "xapp-stand-in-app-token"

# The operation that each method stands for, and its usual permanent error.
_FAULTS: dict[str, tuple[Operation, str]] = {
    "chat.postMessage": ("post", "not_in_channel"),
    "chat.update": ("update", "message_not_found"),
    "files.completeUploadExternal": ("upload", "file_uploads_disabled"),
    "response_url": ("answer", "expired_url"),
    "views.open": ("answer", "expired_trigger_id"),
}
# Errors that pass, though they too come as `ok: false`.
_PASSING = {
    "chat.update": ("update_failed", "external_channel_migrating", "org_login_required"),
    "files.completeUploadExternal": ("file_update_failed", "org_login_required"),
}
_SCOPES = {
    "chat.postMessage": "chat:write",
    "chat.update": "chat:write",
    "conversations.info": "channels:read",
    "conversations.open": "im:write",
    "files.completeUploadExternal": "files:write",
    "files.getUploadURLExternal": "files:write",
    "users.info": "users:read",
    "users.lookupByEmail": "users:read.email",
}


class WebApi:
    def __init__(self, chat: StandInChat, workspace: Workspace, sockets: Sockets) -> None:
        self.down = False
        self._chat = chat
        self._workspace = workspace
        self._rates = Rates()
        self._passing = {method: cycle(codes) for method, codes in _PASSING.items()}
        self._methods: dict[str, Callable[[Json], Json]] = {
            "apps.connections.open": lambda _: {"url": sockets.new_url(workspace.url)},
            "auth.test": workspace.auth_test,
            "chat.postMessage": workspace.post_message,
            "chat.update": workspace.update_message,
            "conversations.info": workspace.conversations_info,
            "conversations.open": workspace.open_conversation,
            "files.completeUploadExternal": workspace.complete_upload,
            "files.getUploadURLExternal": workspace.begin_upload,
            "usergroups.users.list": workspace.user_group_members,
            "users.info": workspace.users_info,
            "users.lookupByEmail": workspace.look_up_by_email,
            "views.open": workspace.open_view,
        }

    def routes(self) -> list[web.RouteDef]:
        return [
            web.route("*", "/api/{method}", self._call),
            web.post("/respond/{key}", self._respond),
            web.post("/upload/{file}", self._upload),
        ]

    async def _call(self, request: web.Request) -> web.Response:
        method = request.match_info["method"]
        if self.down:
            return _unavailable()
        if method not in self._methods:
            return _error("unknown_method")
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if token != (APP_TOKEN if method == "apps.connections.open" else BOT_TOKEN):
            return _error("not_allowed_token_type" if token in (APP_TOKEN, BOT_TOKEN) else "invalid_auth")
        if method in _SCOPES and _SCOPES[method] not in self._workspace.scopes:
            return _error("missing_scope")
        body = await request.json() if request.content_type == "application/json" else await request.post()
        call: Json = {**request.query, **body}
        channel = call.get("channel") or call.get("channel_id")
        chat = configured_name(channel) if channel else None
        if early := self._rates.admit(method, chat):
            self._chat.breaches.append(f"ratelimited: {method} came too early")
            self._chat.changed()
            return _rate_limited(early)
        return self._perform(request, method, chat, partial(self._methods[method], call))

    async def _respond(self, request: web.Request) -> web.Response:
        key = request.match_info["key"]
        effect = partial(self._workspace.respond, key, await request.json())
        return self._perform(request, "response_url", self._workspace.chat_of_response_url(key), effect)

    async def _upload(self, request: web.Request) -> web.Response:
        content = await request.read()
        self._workspace.receive_upload(request.match_info["file"], content)
        return web.Response(text=f"OK - {len(content)}")

    def _perform(self, request: web.Request, method: str, chat: str | None, effect: Callable[[], Json]) -> web.Response:
        fault: Fault | None = self._chat.next_fault(_FAULTS[method][0], chat) if method in _FAULTS else None
        refusal_status = 404 if method == "response_url" else 200
        try:
            match fault:
                case "refused":
                    raise Refused(_FAULTS[method][1])
                case "passing":
                    raise Refused(next(self._passing[method]) if method in _PASSING else "org_login_required")
                case "server_error":
                    return _unavailable()
                case "rate_limited":
                    self._rates.hold(method, chat, 1)
                    return _rate_limited(1)
            result = effect()
        except Refused as refusal:
            return _error(str(refusal), refusal_status)
        except Breach as breach:
            self._chat.breaches.append(f"{breach} ({method})")
            explained = {"messages": [f"[ERROR] {breach} [json-pointer:{breach.pointer}]"]}
            return _error(breach.code, refusal_status, **({"response_metadata": explained} if breach.pointer else {}))
        finally:
            self._chat.changed()
        if fault == "lost_reply" and request.transport:
            request.transport.abort()
        scopes = {"x-oauth-scopes": ",".join(sorted(self._workspace.scopes))}
        return web.json_response({"ok": True} | result, headers=scopes)


def _error(code: str, status: int = 200, **more: object) -> web.Response:
    return web.json_response({"ok": False, "error": code, **more}, status=status)


def _rate_limited(seconds: int) -> web.Response:
    return web.json_response({"ok": False, "error": "ratelimited"}, status=429, headers={"Retry-After": str(seconds)})


def _unavailable() -> web.Response:
    return web.Response(status=503, text="<html>Service unavailable</html>", content_type="text/html")
