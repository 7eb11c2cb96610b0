"""One SAYSO_HOME with its chats and its callback receiver, which any release can serve."""

import asyncio
import base64
import re
from contextlib import AsyncExitStack, asynccontextmanager

from aiohttp import web

from sayso_bot.demo.standins.slack import StandInSlack
from sayso_bot.demo.standins.telegram import StandInTelegram
from tests.install.stranger import output_of, running
from tests.support.harness import Api, http_session, key_of

PATIENCE_SECONDS = 60
CALLBACK_SECRET = "whsec_" + base64.b64encode(b"c" * 32).decode()

# As the oldest release wrote it: a configuration must go on working too.
_CONFIG = """
listen = "127.0.0.1:0"

[requesters]
local = {{ key = "file:requester.key" }}
agent = {{ key = "agent-key-for-tests", callback_urls = ["{callbacks}"], callback_secret = "{callback_secret}" }}
chatty = {{ key = "chatty-key-for-tests", route = "chats" }}
covered = {{ key = "covered-key-for-tests", route = "cover" }}

[reviewers]
first = {{ key = "first-key-for-tests" }}
leaver = {{ key = "leaver-key-for-tests" }}
tapper = {{ slack = "{slack.users[0]}", telegram = "{telegram.users[0]}" }}
absent = {{ slack = "{slack.users[1]}" }}

[routes]
default.stages = [{{ reviewers = ["first", "leaver"] }}]
chats.stages = [{{ reviewers = ["tapper"], notify = ["slack:{slack.groups[0]}", "telegram:{telegram.users[0]}"] }}]
cover.stages = [{{ reviewers = ["absent"] }}, {{ reviewers = ["first"] }}]

[credentials]
payments = {{ value = "the-payments-credential", requesters = ["agent"] }}

[tools]
refund = {{ effect = "purchase", editable = {{ amount = "new <= old" }}, release = ["payments"] }}
learned = {{ effect = "read" }}
half_learned = {{ effect = "read" }}
granted = {{ effect = "read" }}
kept_asking = {{ effect = "read" }}
"""


class Receiver:
    """Turns callbacks away until `is_up`."""

    def __init__(self):
        self.is_up = False
        self.refused, self.taken = asyncio.Queue(), asyncio.Queue()

    async def __aenter__(self):
        app = web.Application()
        app.router.add_post("/", self._receive)
        self._runner = web.AppRunner(app)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}/"
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()

    async def _receive(self, call):
        delivery = dict(call.headers), await call.text()
        (self.taken if self.is_up else self.refused).put_nowait(delivery)
        return web.Response(status=200 if self.is_up else 503)


class Site:
    def __init__(self, home, slack, telegram, receiver):
        self.home, self.slack, self.telegram, self.receiver = home, slack, telegram, receiver
        self.chats = slack, telegram

    async def run(self, code, *command, stdin=""):
        """The output of a command that must succeed."""
        return await output_of(*command, stdin=stdin, **self._shell(code))

    async def sayso(self, code, *words):
        return await self.run(code, *code.command("sayso"), *words)

    @asynccontextmanager
    async def serving(self, code):
        """`sayso serve`, which must also stop cleanly. Gives its API."""
        async with running(*code.command("sayso"), "serve", **self._shell(code)) as gate, http_session() as session:
            log = asyncio.create_task(gate.stderr.read())
            while not (url := re.search(r"http://127\.0\.0\.1:\d+", line := (await gate.stdout.readline()).decode())):
                assert line, f"The gate did not start:\n{(await log).decode()}"
            yield Api(url[0], session)
            gate.terminate()
            assert await gate.wait() == 0, (await log).decode()

    def _shell(self, code):
        return {"env": code.env | {"SAYSO_HOME": str(self.home), "PYTHONUNBUFFERED": "1"}, "cwd": self.home.parent}


@asynccontextmanager
async def open_site(home):
    """Writes the configuration and the requester key. Whatever else `home` holds stays."""
    async with AsyncExitStack() as stack:
        parts = StandInSlack("socket"), StandInTelegram("polling"), Receiver()
        slack, telegram, receiver = [await stack.enter_async_context(part) for part in parts]
        config = _CONFIG.format(slack=slack, telegram=telegram, callbacks=receiver.url, callback_secret=CALLBACK_SECRET)
        home.mkdir(mode=0o700, exist_ok=True)
        # Neither transport needs the gate's address.
        (home / "sayso.toml").write_text(config + slack.config("") + telegram.config(""))
        (home / "requester.key").write_text(key_of("local"))
        yield Site(home, slack, telegram, receiver)
