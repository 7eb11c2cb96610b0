"""The web inbox as a browser without JavaScript uses it."""

import re
from datetime import timedelta
from html.parser import HTMLParser

from yarl import URL

from sayso_bot.inbox.page import SIGN_IN_COOKIE
from sayso_gate.rules.sign_on import Admission

_INLINE = {"span", "strong", "code", "time", "dt"}


async def refunds(gate, amounts=(10, 20, 300), **fields):
    items = [
        {"action": {"tool": "refund", "args": {"order": f"A{n}", "amount": each}}} for n, each in enumerate(amounts)
    ]
    return (await gate.call("agent", "POST", "/v1/batches", {"items": items} | fields)).expect(201)


async def question(gate, text="Which colour?", **fields):
    return (await gate.call("agent", "POST", "/v1/questions", {"text": text} | fields)).expect(201)


async def start_sign_in(gate, reviewer, method):
    """Its cookie, without the pages or the provider that lead to it."""
    sign_ins = gate.services.sign_ins
    if method == "link":
        return await sign_ins.redeem(URL(await sign_ins.new_link(reviewer)).name)
    return await sign_ins.start(
        Admission(reviewer, "subject", ()), b"", timedelta(hours=12), gate.services.rights.epoch
    )


class Page(HTMLParser):
    """An answer with its text, its notices, and each button with the fields that it would send."""

    def __init__(self, response, html):
        super().__init__()
        self.status, self.headers, self.cookies = response.status, response.headers, response.cookies
        self.path, self.html = response.url.path, html
        self.text, self.notices, self.tags = "", [], []
        self._buttons, self._actions = {}, {}
        self._fields, self._action = {}, None
        self._opened = {}, 0
        self.feed(html)
        self.buttons = {label: fields | own for label, (fields, own) in self._buttons.items()}

    def action(self, label):
        return next(action for name, action in self._actions.items() if name.startswith(label)) or self.path

    def button(self, label):
        return next((fields for name, fields in self.buttons.items() if name.startswith(label)), None)

    def attribute(self, name):
        return next(attributes[name] for _, attributes in self.tags if name in attributes)

    def handle_starttag(self, tag, attrs):
        attributes = dict(attrs)
        self.tags.append((tag, attributes))
        if tag != "a":  # a link is part of the line around it
            self._opened = attributes, len(self.text)
        if tag == "form":
            self._fields, self._action = {}, attributes.get("action")
        elif tag == "input" and "name" in attributes:
            if attributes.get("type") in ("checkbox", "radio") and "checked" not in attributes:
                return
            self._fields[attributes["name"]] = attributes.get("value", "")

    def handle_data(self, data):
        self.text += data

    def handle_endtag(self, tag):
        attributes, start = self._opened
        inside = self.text[start:]
        if tag == "textarea":
            self._fields[attributes["name"]] = re.sub(r"\r\n|\r|\n", "\r\n", inside.removeprefix("\n"))
        elif tag == "button":
            own = {attributes["name"]: attributes["value"]} if "name" in attributes else {}
            self._buttons[inside] = self._fields, own
            self._actions[inside] = attributes.get("formaction", self._action)
        elif tag == "p" and attributes.get("role") in ("alert", "status"):
            self.notices.append(inside)
        elif tag == "dd":
            self.text = re.sub(r"\0\s*", ": ", self.text)  # as a card in a chat writes a field
        self.text += "\0" if tag == "dt" else "" if tag in _INLINE else "\n"
        if tag != "a":
            self._opened = {}, len(self.text)


class Visitor:
    """Keeps its own cookies, and follows redirects."""

    def __init__(self, gate):
        self.gate = gate
        self.cookies = {}

    @classmethod
    async def signed_in(cls, gate, name="first"):
        visitor = cls(gate)
        await visitor.post(URL(await gate.services.sign_ins.new_link(name)).path)
        assert SIGN_IN_COOKIE in visitor.cookies
        return visitor

    async def get(self, path, **headers):
        return await self.send("GET", path, None, headers)

    async def post(self, path, fields=None, **headers):
        return await self.send("POST", path, fields, {"Origin": self.gate.url} | headers)

    async def open(self, request):
        return await self.get(f"/inbox/requests/{request['id']}")

    async def press(self, page, label, fields=None):
        return await self.post(page.action(label), page.button(label) | (fields or {}))

    async def send(self, method, path, data, headers, *, follow=True):
        cookie = "; ".join(f"{name}={value}" for name, value in self.cookies.items())
        async with self.gate.session.request(
            method, self.gate.url + path, data=data, headers={"Cookie": cookie} | headers, allow_redirects=False
        ) as response:
            page = Page(response, await response.text())
        self.cookies |= {name: morsel.value for name, morsel in page.cookies.items()}
        return await self.get(page.headers["Location"]) if page.status == 303 and follow else page


class InboxSeat:
    """The inbox behind the methods of `ChatSeat`. A card is a request's page, and a button's value is its form."""

    to_stranger = "not signed in"
    stranger_causes = ()  # nobody is named, and anyone who can reach the gate could fill the audit trail
    to_forgery = to_moved_button = "not the one that you saw"
    forgery_cause = "wrong_digest"
    gate = None

    def direct(self, name):
        return name

    def shared(self):
        return None

    def forgeries(self, request, card):
        approve = card.button("Approve")
        digests = approve["digest"][:-1], "", request["action_digest"], request["id"]
        return [approve | {"digest": digest} for digest in digests]

    async def card(self, request, address=None):
        return await (await self._visitor(address or "first")).open(request)

    async def press(self, card, name, value):
        visitor = await self._visitor(name)
        csrf = ((await visitor.get("/inbox")).button("Sign out") or {}).get("csrf", "")
        answer = await visitor.post(card.path, value | {"csrf": csrf})
        return answer.notices[0] if answer.notices else answer.text

    async def edit(self, card, name, value=None, /, **typed):
        changes = {f"arg:{argument}": text for argument, text in typed.items()}
        return await self.press(card, name, (value or card.button("Edit")) | changes)

    async def replan(self, card, name, feedback):
        return await self.press(card, name, card.button("Replan") | {"comment": feedback})

    async def revision(self, request, number):
        card = await self.card(request)
        assert f"revision {number}" in card.text
        return card

    async def closed(self, card):
        again = await (await self._visitor("first")).get(card.path)
        assert set(again.buttons) - {"Revoke"} == {"Sign out"}
        return again.text

    async def is_replaced(self, card):
        return (await (await self._visitor("first")).get(card.attribute("data-live"))).status == 200

    async def _visitor(self, name):
        known = name in self.gate.services.rights.config.reviewers
        return await Visitor.signed_in(self.gate, name) if known else Visitor(self.gate)
