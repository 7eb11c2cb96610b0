"""The hook forwards a host's questions, and otherwise leaves them to the desk."""

import json
import re

import pytest

from sayso.hook.install.claude_code import ClaudeCode
from sayso.hook.options import Options, write_options
from tests.hook.test_hook import output_of, specific
from tests.hook.test_prompts import Host
from tests.support.harness import key_of
from tests.support.questions import answer_next, waiting_question
from tests.support.waiting import eventually

OPTIONS = [{"label": "eu", "description": "Close to us"}, {"label": "us", "description": "Cheaper"}]
GIVEN = {
    "questions": [
        {"question": "Where?", "header": "Region", "options": OPTIONS, "multiSelect": True},
        {"question": "And the backups?", "header": "Backups", "options": OPTIONS, "multiSelect": False},
    ]
}


@pytest.fixture
def host(gate, tmp_path, monkeypatch):
    monkeypatch.setenv("SAYSO_URL", gate.url)
    monkeypatch.setenv("SAYSO_KEY", key_of("agent"))
    return Host(gate, tmp_path)


def ask(host, event="PermissionRequest", given=GIVEN):
    return host.start(event, host="claude-code", tool_name="AskUserQuestion", tool_input=given)


async def test_the_answers_go_back_by_question(host, gate):
    async def answered(hook):
        first = await answer_next(gate, choices=["eu", "us"])
        assert "Where? (1 of 2)\\n\\neu: Close to us\\nus: Cheaper" in json.dumps(first)
        await answer_next(gate, text="On tape")
        return await output_of(hook)

    updated = GIVEN | {"answers": {"Where?": "eu, us", "And the backups?": "On tape"}}
    assert await output_of(await ask(host, "PreToolUse")) is None
    at_prompt = specific("PermissionRequest", decision={"behavior": "allow", "updatedInput": updated})
    assert await answered(await ask(host)) == at_prompt
    write_options(host.options, Options(every_call=True))
    before = specific("PreToolUse", permissionDecision="allow", updatedInput=updated)
    assert await answered(await ask(host, "PreToolUse")) == before


async def test_without_every_answer_the_desk_goes_on_asking(host, gate, monkeypatch):
    hook = await ask(host)
    await answer_next(gate, choices=["eu"])
    await answer_next(gate, decline=True)
    assert await output_of(hook) is None
    assert await output_of(await ask(host, given={"questions": [{"question": 1}]})) is None
    monkeypatch.delenv("SAYSO_KEY")
    assert await output_of(await ask(host)) is None
    assert len(await host.requests()) == 2


async def test_the_card_closes_when_the_desk_answers_or_refuses(host, gate):
    hook = await ask(host)
    await eventually(lambda: gate.services.waiters._waiting)
    assert await output_of(await ask(host, "PostToolUse", GIVEN | {"answers": {"Where?": "eu"}})) is None
    assert await output_of(hook) is None

    hook = await ask(host)
    await waiting_question(gate)
    host.write({"text": "[Request interrupted by user for tool use]"})
    assert await output_of(hook) is None
    assert [question["status"] for question in await host.requests()] == ["withdrawn", "withdrawn"]


def test_installing_again_adds_questions_to_the_prompts_matcher(user):
    entry = {"matcher": ClaudeCode.matcher, "hooks": [{"type": "command", "command": "sayso-hook claude-code"}]}
    path = user.write(".claude/settings.json", {"hooks": {"PermissionRequest": [entry]}})
    user.install("claude-code")
    matchers = {event: group.get("matcher") for event, [group] in json.loads(path.read_bytes())["hooks"].items()}
    forwarding = {event for event, matcher in matchers.items() if matcher and re.match(matcher, "AskUserQuestion")}
    assert forwarding == {"PermissionRequest", "PostToolUse", "PostToolUseFailure"}
