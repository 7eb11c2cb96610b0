"""What becomes of a request is told in its caller's trace, and a collector's trouble is never the gate's."""

import asyncio
import subprocess
import sys
from datetime import UTC, datetime

import pytest
from opentelemetry.sdk.trace import TracerProvider

from sayso import AsyncGate, Gate
from sayso.traceparent import current_traceparent, well_formed
from sayso_bot.server.settings import read_config
from sayso_gate.features.tracing import collector as sdk
from sayso_gate.features.tracing import tracing
from sayso_gate.features.tracing.spans import Span
from sayso_gate.rules.config import ConfigError
from sayso_gate.rules.config.telemetry import Telemetry
from tests.support.collector import COLLECTOR_KEY, Collector
from tests.support.harness import PEOPLE, key_of, running_gate
from tests.support.payments import Payments
from tests.support.waiting import eventually
from tests.upstreams.test_calls import config_for
from tests.upstreams.tracker import running_tracker

TRACE, CALLER = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
PARENT, UNSAMPLED = f"00-{TRACE}-{CALLER}-01", f"00-{TRACE}-{CALLER}-00"
REFUND = {"tool": "refund", "args": {"order": "private-order", "amount": 40}}
SMALL = {"tool": "refund", "args": {"order": "private-order", "amount": 1}}
ALLOW_SMALL = """
[[rules]]
name = "small"
when = 'tool == "refund" && amount <= 5'
then = "allow"
"""


class TracedPayments(Payments):
    status, traceparent = 200, None

    async def answer(self, http, refund):
        self.traceparent = http.headers.get("traceparent")
        response = await super().answer(http, refund)
        response.set_status(self.status)
        return response


@pytest.fixture
async def collector(monkeypatch):
    monkeypatch.setattr(sdk, "SEND_EVERY_MILLISECONDS", 10)
    async with Collector().running() as running:
        yield running


@pytest.fixture
async def payments():
    async with TracedPayments() as running:
        yield running


@pytest.fixture
def config(collector, payments):
    return PEOPLE + payments.policy + ALLOW_SMALL + collector.config


async def create(gate, body, traceparent=PARENT, path="/v1/requests"):
    return (await gate.call("agent", "POST", path, body, headers={"traceparent": traceparent})).expect(201)


async def test_the_wait_the_decision_and_the_call_join_the_callers_trace_after_a_restart(
    database_url, sayso_home, config, collector, payments
):
    words = dict.fromkeys(("summary", "workflow", "on_behalf_of"), "private-words")
    async with running_gate(database_url, sayso_home, config) as gate:
        request = await create(gate, {"action": REFUND, **words})
        undeclared = await create(gate, {"action": {"tool": "private-tool", "args": {}}})
    async with running_gate(database_url, sayso_home, config) as gate:
        gate.clock.advance(600)
        (await gate.decide(request, comment="private-comment")).expect(200)
        (await gate.post(request, "execute")).expect(200)

    spans = collector.spans_of(request)  # a gate that stops sends what it has
    _, wait, decision, _, call = spans
    assert [span.name for span in spans] == [
        f"sayso.{name}" for name in ("request", "wait", "decision", "claim", "call")
    ]
    assert {(span.trace, span.parent) for span in spans} == {(TRACE, CALLER)}
    assert len({span.id for span in spans}) == 5
    assert wait.seconds >= 600
    assert {"sayso.decision": "approved", "sayso.decided_by": "reviewer"}.items() <= decision.attributes.items()
    assert (call.attributes["sayso.tool"], call.attributes["http.response.status_code"]) == ("refund", 200)
    assert not call.failed
    assert payments.traceparent == f"00-{TRACE}-{call.id}-01"
    assert collector.spans_of(undeclared)
    assert [word for word in (b"private", b"first", b"/orders") if word in collector.received] == []
    assert collector.headers[0]["x-api-key"] == COLLECTOR_KEY


async def test_every_way_of_asking_keeps_the_parent(open_gate, config, collector):
    gate = await open_gate(config)
    question = await create(gate, {"text": "private?"}, path="/v1/questions")
    (await gate.call("first", "POST", f"/v1/questions/{question['id']}/answers", {"text": "private"})).expect(200)
    assert (await collector.until(question, "sayso.decision"))["sayso.wait"].parent == CALLER

    for item in (await create(gate, {"items": [{"action": REFUND}, {"action": SMALL}]}, path="/v1/batches"))["items"]:
        assert (await collector.until(item, "sayso.request"))["sayso.request"].parent == CALLER

    calls = [
        ("1" * 16, "refund", SMALL["args"], {}),
        (CALLER, "refund", REFUND["args"], {"traceparent": PARENT}),
        ("1" * 16, "ask_human", {"text": "private?"}, {"traceparent": [7]}),
    ]
    for number, (parent, name, args, meta) in enumerate(calls):
        trace = f"{number + 1:032x}"
        params = {"name": name, "arguments": args, "_meta": meta}
        message = {"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": params}
        known = {span.attributes["sayso.request.id"] for span in collector.spans}
        headers = {"traceparent": f"00-{trace}-{'1' * 16}-01"}
        (await gate.call("agent", "POST", "/mcp?wait=0", message, headers=headers)).expect(200)
        new = await eventually(
            lambda known=known: [span for span in collector.spans if span.attributes["sayso.request.id"] not in known]
        )
        assert (new[0].trace, new[0].parent) == (TRACE if parent == CALLER else trace, parent)
    assert b"private" not in collector.received


async def test_an_unsampled_parent_gets_no_spans_and_a_malformed_one_a_new_trace(
    open_gate, config, collector, payments
):
    gate = await open_gate(config)
    unsampled = await create(gate, {"action": SMALL}, UNSAMPLED)
    (await gate.post(unsampled, "execute")).expect(200)
    assert payments.traceparent == UNSAMPLED

    payments.status = 500
    request = await create(gate, {"action": SMALL}, "00-nonsense-é")
    await gate.post(request, "execute")
    spans = await collector.until(request, "sayso.call")
    root = spans.pop("sayso.request")
    assert root.parent == ""
    assert {(span.trace, span.parent) for span in spans.values()} == {(root.trace, root.id)}
    assert spans["sayso.decision"].attributes["sayso.decided_by"] == "policy"
    assert spans["sayso.call"].failed
    assert collector.spans_of(unsampled) == []


async def test_an_mcp_server_is_told_the_calls_span(open_gate, collector):
    async with running_tracker() as tracker:
        gate = await open_gate(config_for(tracker.url) + collector.config)
        request = await create(gate, {"action": {"tool": "tracker_fail", "args": {}}})
        (await gate.post(request, "execute")).expect(200)
    call = (await collector.until(request, "sayso.call"))["sayso.call"]
    assert (call.attributes["sayso.tool"], call.failed) == ("tracker_fail", True)
    assert tracker.traceparents == [(f"00-{TRACE}-{call.id}-01",) * 2]


async def test_each_revision_has_its_wait_and_an_expiry_ends_it(open_gate, config, collector):
    gate = await open_gate(config)
    request = await create(gate, {"action": REFUND})
    (await gate.decide(request, "edit", args={"order": "private-order", "amount": 30})).expect(200)
    gate.clock.advance(9 * 3600)
    waits = await eventually(
        lambda: [span.attributes for span in collector.spans if span.name == "sayso.wait"], lambda got: len(got) == 2
    )
    assert [(wait["sayso.revision"], wait["sayso.status"]) for wait in waits] == [(1, "pending"), (2, "expired")]


async def test_the_clients_send_the_current_span_or_else_the_variable(open_gate, config, collector, monkeypatch):
    gate = await open_gate(config)
    monkeypatch.setenv("TRACEPARENT", PARENT)
    monkeypatch.delenv("OTEL_SDK_DISABLED", raising=False)  # the adapters' tests set it; this provider exports nothing
    blocking, awaiting = Gate(gate.url, key_of("agent")), AsyncGate(gate.url, key_of("agent"))
    with TracerProvider(shutdown_on_exit=False).get_tracer("test").start_as_current_span("work") as span:
        await asyncio.to_thread(blocking.call, "refund", SMALL["args"])
        await awaiting.call("refund", SMALL["args"])
    await awaiting.call("refund", SMALL["args"])

    parents = await eventually(
        lambda: [span.parent for span in collector.spans if span.name == "sayso.call"], lambda got: len(got) == 3
    )
    assert parents == [f"{span.context.span_id:016x}"] * 2 + [CALLER]


async def test_without_the_table_nothing_is_kept_or_sent(open_gate, collector, payments, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url)
    gate = await open_gate(PEOPLE + payments.policy + ALLOW_SMALL)
    request = await create(gate, {"action": SMALL})
    (await gate.post(request, "execute")).expect(200)
    assert (await gate.services.requests.load(request["id"])).traceparent is None
    assert (payments.traceparent, gate.services.requests.after_commit) == (None, None)


def test_neither_the_gate_nor_the_client_imports_opentelemetry_unasked():
    program = (
        "import sys, sayso_bot.server.serving, sayso.traceparent as t; t.current_traceparent();"
        "print([name for name in sys.modules if name.startswith('opentelemetry')])"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"


def test_another_programs_propagator_does_not_break_the_calls_to_mcp_servers(monkeypatch):
    monkeypatch.setenv("OTEL_PROPAGATORS", "b3")
    program = "import asyncio, sayso_gate.features.upstreams.upstreams as u; asyncio.run(u._load_sdk())"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


async def test_a_collector_that_hangs_holds_up_neither_an_approval_nor_the_stop(
    database_url, sayso_home, config, collector, monkeypatch
):
    monkeypatch.setattr(tracing, "FLUSH_SECONDS", 0.05)
    collector.answering.clear()
    async with running_gate(database_url, sayso_home, config) as gate:
        request = await create(gate, {"action": REFUND})
        await collector.until(request, "sayso.request")
        (await gate.decide(request)).expect(200)
        (await gate.post(request, "execute")).expect(200)
    assert len(collector.headers) == 1  # the first export is still unanswered


async def test_a_collector_that_refuses_is_logged_once_and_other_programs_variables_are_ignored(
    collector, monkeypatch, caplog
):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "x-other-key=private")
    monkeypatch.setenv("OTEL_RESOURCE_ATTRIBUTES", "owner=private")
    monkeypatch.setenv("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", "-1")
    collector.status, now = 401, datetime.now(UTC)
    async with tracing.exporting(Telemetry(endpoint=collector.url)) as export:
        for count in (1, 2, 3):
            export(Span("sayso.wait", 1, count, None, now, now, {}, False))
            await eventually(lambda count=count: len(collector.headers) == count)
    assert ["spans are being dropped" in message for message in caplog.messages] == [True]
    assert "x-other-key" not in collector.headers[0]
    assert b"private" not in collector.received


async def test_without_the_extra_the_error_names_the_command(collector, monkeypatch):
    monkeypatch.delitem(sys.modules, sdk.__name__)
    monkeypatch.setitem(sys.modules, "opentelemetry.sdk.trace", None)
    with pytest.raises(ConfigError, match=r"pip install '\.\[otel\]'"):
        await tracing.exporting(Telemetry(endpoint=collector.url)).__aenter__()


@pytest.mark.parametrize(
    ("sent", "kept"),
    [
        (f" {PARENT.upper()}\r\n", PARENT),
        (f"01-{TRACE}-{CALLER}-01-later", PARENT),
        (f"{PARENT}-more", None),
        (f"ff-{TRACE}-{CALLER}-01", None),
        (f"00-{'0' * 32}-{CALLER}-01", None),
        (f"00-{TRACE}-{'0' * 16}-01", None),
        (f"{PARENT}\r\nHost: x", None),
        (PARENT[:-1], None),
        ("", None),
    ],
)
def test_only_a_well_formed_traceparent_counts(sent, kept, monkeypatch):
    monkeypatch.setenv("TRACEPARENT", sent)
    assert well_formed(sent) == current_traceparent() == kept


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("", "telemetry.endpoint: required"),
        ('endpoint = "localhost:4318"', "telemetry.endpoint"),
        ('endpoint = "http://collector.example.com"', "use https"),
        ('endpoint = "http://localhost"\nheaders = { "a b" = "c" }', "letters, digits and hyphens"),
        ('endpoint = "http://localhost"\nheaders = { a = "b\\nc" }', "one line of ASCII"),
    ],
)
def test_a_mistake_in_the_table_is_named(tmp_path, table, cause):
    (tmp_path / "sayso.toml").write_text(f"{PEOPLE}[telemetry]\n{table}")
    with pytest.raises(ConfigError, match=cause):
        read_config(tmp_path / "sayso.toml")
