"""What the gate logs, and what it never does."""

import asyncio
import json
import logging
import os
import signal
import sys

import pytest

from sayso_bot.server import logs
from sayso_bot.server.settings import read_config
from sayso_gate.model.change import Job
from sayso_gate.rules.config import ConfigError
from tests.support.harness import PEOPLE, Api, http_session, key_of
from tests.support.waiting import eventually

PRIVATE = "a-private-value"


@pytest.fixture
def start_logs(capsys):
    """`start_logs(level)` logs as `sayso serve` does, and gives a function that reads what has been written."""
    handlers, root_level = logging.root.handlers[:], logging.root.level

    def start(level):
        logs.start()
        logs.set_level(level)
        return lambda: capsys.readouterr().err

    yield start
    logs.set_level("notset")
    logging.captureWarnings(False)
    logging.root.handlers[:] = handlers
    logging.root.setLevel(root_level)


def parsed(text):
    return [json.loads(line) for line in text.splitlines() if line.startswith("{")]


async def run_one(api):
    request = await api.approved(tool=PRIVATE, args={"note": PRIVATE}, workflow=PRIVATE)
    (await api.claim(request)).expect(200)
    (await api.post(request, "outcome", {"ok": True, "note": PRIVATE})).expect(200)
    return request


async def test_a_gate_is_silent_until_a_reload_asks_for_a_line_for_each_transition(start_gate):
    process = await start_gate(PEOPLE)
    async with http_session() as session:
        api = Api(process.url, session)
        await run_one(api)
        assert parsed(process.output) == []
        process.config_file.write_text('log_level = " Debug "\n' + process.config_file.read_text())
        os.kill(process.pid, signal.SIGHUP)
        await eventually(lambda: "Reloaded" in process.output)
        request = await run_one(api)
    lines = [line for line in parsed(process.output) if line.get("request_id") == request["id"]]
    assert [line["message"] for line in lines] == ["created", "approved", "claimed", "succeeded"]
    assert (lines[0]["level"], lines[0]["requester"], lines[0]["status"]) == ("info", "agent", "pending")
    assert not any(text in process.output for text in (PRIVATE, key_of("agent"), key_of("first"), "/sign-in/"))


async def test_a_failed_call_names_its_request_but_nothing_else_from_its_url(gate, start_logs, monkeypatch):
    async def fail(*_):
        raise KeyError(PRIVATE)

    request, written = await gate.ask(), start_logs("warning")
    monkeypatch.setattr(gate.services.reader, "wait", fail)
    for name in (request["id"], PRIVATE):
        assert (await gate.call("agent", "GET", f"/v1/requests/{name}")).status == 500
    text = written()
    assert [line.get("request_id") for line in parsed(text)] == [request["id"], None]
    assert PRIVATE not in text


async def test_a_failure_logged_further_up_keeps_its_request_and_loses_its_text(gate, start_logs):
    def step(context, request):
        raise KeyError(PRIVATE)

    request, written = await gate.ask(), start_logs("warning")
    with pytest.raises(KeyError) as raised:
        await gate.services.requests.apply(request["id"], step)
    logging.getLogger("sayso_gate.engine.tasks").error("work failed", exc_info=raised.value)
    logging.getLogger("sayso_gate.engine.tasks").error("something else")
    failure, other = parsed(text := written())
    assert (failure["request_id"], failure["error"]) == (request["id"], "KeyError")
    assert "in step" in failure["stack"]
    assert "request_id" not in other
    assert PRIVATE not in text


async def test_a_failed_delivery_names_its_request(gate, start_logs):
    request, written = await gate.ask(), start_logs("warning")
    job = Job(kind="unknown", lane="nowhere", flow="any", payload={"request_id": request["id"]})
    await gate.services.outbox.enqueue([job])
    lines = await eventually(lambda: parsed(written()))
    assert (lines[0]["logger"], lines[0]["request_id"]) == ("sayso_gate.engine.outbox", request["id"])


@pytest.mark.parametrize("name", ["asyncio", "slack_sdk.web", "sayso_bot.channels.slack.library"])
def test_a_library_shows_only_that_it_had_an_error(start_logs, name):
    written = start_logs("debug")
    for level in (logging.DEBUG, logging.INFO, logging.WARNING, logging.ERROR):
        logging.getLogger(name).log(level, "sent %s", PRIVATE)
    text = written()
    assert [(line["logger"], line["level"]) for line in parsed(text)] == [(name, "error")]
    assert PRIVATE not in text


async def test_malformed_http_leaves_no_line(gate, start_logs):
    written = start_logs("warning")
    reader, writer = await asyncio.open_connection("127.0.0.1", int(gate.url.rpartition(":")[2]))
    writer.write(f"GET / HTTP/1.1\r\nAuthorization Bearer {PRIVATE}\r\n\r\n".encode())
    assert b" 400 " in await reader.readline()
    writer.close()
    assert written() == ""


def test_a_terminal_gets_text(start_logs, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    written = start_logs("info")
    logging.getLogger("sayso_gate.engine.requests").info("created", extra={"facts": {"status": "pending"}})
    assert written().split()[1:] == ["INFO", "sayso_gate.engine.requests:", "created", "status=pending"]


def test_an_unknown_level_is_refused_with_the_choices(tmp_path):
    (path := tmp_path / "sayso.toml").write_text('log_level = "loud"')
    with pytest.raises(ConfigError, match=r'log_level.*"debug", "info"'):
        read_config(path)
