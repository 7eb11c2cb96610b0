"""A tool's `call`: its mistakes, the request that it makes of arguments, and what an approval covers."""

import pytest

from sayso_bot.server.settings import read_config
from sayso_gate.model.action import Action
from sayso_gate.model.errors import Invalid
from sayso_gate.rules.calls import destination_of, http_request
from sayso_gate.rules.config import ConfigError
from sayso_gate.rules.policy.assess import assess
from tests.support.harness import PEOPLE

REFUND = f"""\
[credentials.payments]
value = "the-payment-key"
requesters = ["agent"]
[tools.refund]
params = {{ order = "string", amount = "number", note = "string?", notify = "boolean?" }}
call = {{ method = "POST", url = "https://pay.example/orders/{{order}}/refunds", credential = "payments" }}
{PEOPLE}
"""
ARGS = {"order": "A-1", "amount": "12.50"}


@pytest.fixture
def load(tmp_path):
    def load(old="", new=""):
        (tmp_path / "sayso.toml").write_text(REFUND.replace(old, new, 1))
        return read_config(tmp_path / "sayso.toml")

    return load


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        *(
            ("pay.example", host, ":6: tools.refund.call.url: a placeholder may stand only in the path")
            for host in ("{order}.example", "pay.example{order}", "pay.example:{order}", "pay.example/?q={order}")
        ),
        *(("{order}", name, f":6: tools.refund.call.url: {name} is no required") for name in ("{note}", "{nothing}")),
        ("https://pay.example", "pay.example", "write a whole http:// or https:// URL"),
        ("{order}", "{order", "write a placeholder"),
        ("{order}", "{order}{amount}", "a path segment of its own"),
        ("{order}", "%2{order}", "a path segment of its own"),
        ("/refunds", "/refunds?amount=1", "its query sets amount"),
        ("pay.example", "user@pay.example", "no user name"),
        *(
            ("https://pay.example", f"http://{host}", ":6: tools.refund.call.url: plain http")
            for host in ("pay.example", "203.0.113.7", "3405803783", "0xcb007107", "localhost.example", "[2001:db8::1]")
        ),
        ('"POST"', '"TRACE"', ":6: tools.refund.call.method"),
        ('= "payments"', '= "paymnts"', ":6: tools.refund.call.credential: there is no"),
        ("[tools.refund]", '[tools.pay]\nrelease = ["payments"]\n[tools.refund]', ":5: tools.pay.release: payments is"),
        (
            "[tools.refund]",
            '[tools.pay]\nrelease = ["twin"]\n[credentials.twin]\nvalue = "the-payment-key"\n[tools.refund]',
            ":5: tools.pay.release: twin is",
        ),
        ("-payment-key", "-payment-key\\r\\nX: y", ":2: credentials.payments.value: it holds a line break"),
        *(
            ("requesters =", f'header = "{header}"\nrequesters =', ":3: credentials.payments.header")
            for header in ("X-Key: {value}\\nX: y", "X-Key: fixed", "{value}", "Host: {value}")
        ),
    ],
)
def test_a_mistake_stops_the_start(load, old, new, message):
    with pytest.raises(ConfigError) as refusal:
        load(old, new)
    assert message in str(refusal.value)
    assert "the-payment-key" not in str(refusal.value)


@pytest.mark.parametrize("host", ["127.0.0.1:9", "[::1]", "LOCALHOST", "10.1.2.3", "payments:8080", "pay.internal"])
def test_plain_http_is_for_private_hosts(load, host):
    assert load("https://pay.example", f"http://{host}").tool("refund").call


def test_an_argument_that_could_change_the_path_is_refused(load):
    config = load()
    dots = ["", " ", ".", "..", ".. ", "..;x", "%2e%2e", "%2E.", "%252e", "\uff0e\uff0e"]
    for order in [*dots, *(f"a{mark}b" for mark in "/\\?#\r\n\t\x7f\x85\uff0f"), "a%2fb", "a" * 9000]:
        with pytest.raises(Invalid):
            destination_of(config, Action("refund", ARGS | {"order": order}))


@pytest.mark.parametrize(
    ("old", "new", "query", "body"),
    [
        ("", "", "", b'{"amount":"12.50","note":"a&b=c d","notify":true}'),
        ('"POST"', '" put ", encoding = "Form"', "", b"amount=12.50&note=a%26b%3Dc%20d&notify=true"),
        ('"POST"', '"GET"', "?amount=12.50&note=a%26b%3Dc%20d&notify=true", None),
    ],
)
def test_the_other_arguments_go_in_the_body_or_the_query(load, old, new, query, body):
    request = http_request(load(old, new), Action("refund", ARGS | {"note": "a&b=c d", "notify": True}), "id")
    assert (request.url, request.body) == (f"https://pay.example/orders/A-1/refunds{query}", body)


def test_a_credential_names_its_header_and_its_requesters(load):
    config, action = load("requesters =", 'header = "X-Api-Key: {value}"\nrequesters ='), Action("refund", ARGS)
    assert http_request(config, action, "id").headers == {
        "Idempotency-Key": "id",
        "X-Api-Key": "the-payment-key",
        "Content-Type": "application/json",
    }
    assert [assess(config, who, action).verdict for who in ("agent", "other")] == ["ask", "deny"]


async def test_an_approval_covers_the_method_and_the_url(open_gate):
    gate = await open_gate(REFUND)
    written = gate.config_path.read_text()
    escape = {"action": {"tool": "refund", "args": ARGS | {"order": ".."}}}
    (await gate.call("agent", "POST", "/v1/requests", escape)).expect(422)
    for old, new in [('"POST"', '"PUT"'), ("pay.example", "other.example"), ("/refunds", "/charges")]:
        request = await gate.approved(tool="refund", args=ARGS)
        gate.config_path.write_text(written := written.replace(old, new))
        await gate.services.epochs.put_in_force(read_config(gate.config_path))
        (await gate.post(request, "execute")).expect(409)
        now = await gate.get(request)
        assert (now["status"], now["reason"]) == ("stale", "policy_changed")


async def test_reviewers_see_no_secret_argument_in_the_url(open_gate):
    gate = await open_gate(REFUND.replace("params =", 'secret_args = ["order"]\nparams ='))
    request = await gate.ask("refund", ARGS | {"order": "a private order"})
    assert request["call"]["url"] == "https://pay.example/orders/a%20private%20order/refunds"
    shown = await gate.get(request, who="first")
    assert shown["call"]["url"] == f"https://pay.example/orders/{shown['action']['args']['order']}/refunds"
    assert "private" not in str(shown)
