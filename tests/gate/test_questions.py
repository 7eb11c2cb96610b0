"""Questions through the API: the first fitting answer stands, and none is ever an approval."""

import asyncio
from contextlib import aclosing
from datetime import timedelta

import pytest

from sayso_gate.features.audit.export import Filter, export
from sayso_gate.features.calls.execution import RESULTS_KEPT
from sayso_gate.model.request import Status, Verb
from sayso_gate.rules.hindsight.diff import PolicyDiff
from tests.support.clock import StillClock
from tests.support.harness import PEOPLE, TWO_STAGES, running_gate
from tests.support.stored import decrypted_history, found_in, without_keys
from tests.support.waiting import eventually

TOKEN, OTHER_TOKEN = "ghp_" + "aB3dE6gH9jK2" * 3, "ghp_" + "zY8xW5vU2tS9" * 3
REGIONS = {"text": "Which region?", "options": ["Europe", " US East ", "Asia"]}
EVERYTHING = f"""{PEOPLE}
[routes.default]
quorum = 2
stages = [{{ reviewers = ["first", "second"] }}]
[[rules]]
name = "all"
when = "true"
then = "VERDICT"
[[limits]]
name = "one"
when = "true"
max = 1
per = "requester"
window = "1d"
then = "deny"
"""
UNCLEAR = [
    ({"text": " \ufeff\n"}, "empty_question"),
    ({"text": "x" * 2001}, "question_too_long"),
    ({"options": [str(number) for number in range(21)]}, "too_many_options"),
    ({"options": ["a", "x" * 201]}, "option_too_long"),
    ({"options": ["a", " "]}, "empty_option"),
    ({"options": ["Straße  1", " STRASSE 1\u200b"]}, "duplicate_option"),
    ({"options": [TOKEN, OTHER_TOKEN]}, "duplicate_option"),
    ({"multiple": True}, "no_options"),
    ({"free_text": False}, "no_options"),
]
UNFIT = [
    ({}, "empty_answer"),
    ({"choices": [], "text": " "}, "empty_answer"),
    ({"choices": ["Mars"]}, "not_an_option"),
    ({"choices": ["Europe", "Asia"]}, "too_many_choices"),
    ({"text": "Europe"}, "text_not_allowed"),
    ({"text": "x" * 4097}, "answer_too_long"),
    ({"choices": ["Europe"], "decline": True}, "answer_with_decline"),
]


async def post(gate, body, who="agent", **options):
    return await gate.call(who, "POST", "/v1/questions", body, **options)


async def ask(gate, **fields):
    return (await post(gate, REGIONS | fields)).expect(201)


async def read(gate, question, who="agent", wait=0):
    return await gate.call(who, "GET", f"/v1/questions/{question['id']}?wait={wait}")


async def answer(gate, question, who="first", **body):
    return await gate.call(who, "POST", f"/v1/questions/{question['id']}/answers", body)


async def test_bad_questions_and_answers_store_nothing(gate):
    for fields, code in UNCLEAR:
        reply = await post(gate, {"text": "Which?"} | fields)
        assert reply.refusal == (422, code)
        assert TOKEN not in reply.json["detail"]
    assert (await gate.call("agent", "GET", "/v1/requests")).json["items"] == []

    question = await ask(gate)
    for body, code in UNFIT:
        assert (await answer(gate, question, **body)).refusal == (422, code)
    assert [event["kind"] for event in await gate.events(question)] == ["created"]

    waiting = asyncio.create_task(read(gate, question, wait=30))
    (await answer(gate, question, choices=["\ufeffus  east\r\n"])).expect(200)
    got = (await waiting).expect(200)
    assert (got["status"], got["decided_by"]) == ("answered", ["first"])
    assert got["answer"] == {"choices": [" US East "], "text": None}

    several = await ask(gate, multiple=True, free_text=True)
    given = (await answer(gate, several, choices=["asia", "Europe", "Asia"], text="for now")).expect(200)["answer"]
    assert given == {"choices": ["Europe", "Asia"], "text": "for now"}


@pytest.mark.parametrize("verdict", ["allow", "deny"])
async def test_only_the_first_answer_settles_it_whatever_policy_limits_and_quorum_say(open_gate, verdict):
    gate, replica = [await open_gate(EVERYTHING.replace("VERDICT", verdict)) for _ in range(2)]
    for _ in range(3):
        question = await ask(gate)
        assert question["status"] == "pending"
        one, two = await asyncio.gather(
            answer(gate, question, choices=["Europe"]), answer(replica, question, "second", choices=["Asia"])
        )
        winner, loser = (one, two) if one.status == 200 else (two, one)
        assert loser.refusal == (409, "answered")
        assert (await read(replica, question)).json == winner.json

    services = gate.services
    assert await services.database.value("SELECT (SELECT count(*) FROM decisions) + (SELECT count(*) FROM marks)") == 0
    assert await services.database.value("SELECT count(*) FROM charges") == 0
    diff = PolicyDiff(services.rights.config, services.rights.config, services.clock.now() - timedelta(hours=1))
    async with aclosing(export(services.database, Filter())) as rows:
        assert [finding async for row in rows for finding in diff.take(row)] == []
    assert diff.requests == 0
    assert (await gate.call("first", "GET", "/v1/stats")).expect(200)["requests"]["total"] == 0


async def test_no_verb_turns_a_question_into_an_approval_or_a_request_into_a_question(gate):
    question = await ask(gate, options=["Approve", "Reject"])
    for status in "pending", "answered":
        request = (await gate.call("agent", "GET", f"/v1/requests/{question['id']}")).expect(200)
        replies = [await gate.decide(request, verb, comment="Yes") for verb in Verb]
        replies += [
            await gate.claim(request),
            await gate.post(request, "execute"),
            await gate.post(request, "reveal", who="first"),
            await gate.post(request, "revise", {"revision": 1, "action": {"tool": "ask_human", "args": {}}}),
            await gate.post(request, "outcome", {"ok": True}),
        ]
        assert {reply.status for reply in replies} == {409}
        assert (await read(gate, question)).json["status"] == status
        await answer(gate, question, choices=["Approve"])

    posing = await gate.ask("ask_human", REGIONS)
    assert posing["question"] is None
    assert (await read(gate, posing)).status == 404
    assert (await answer(gate, posing, choices=["Asia"])).refusal == (409, "not_question")
    assert (await gate.call("agent", "POST", f"/v1/questions/{posing['id']}/withdraw")).status == 404


async def test_it_escalates_to_those_entitled_and_silence_is_no_answer(open_gate):
    gate = await open_gate(TWO_STAGES, clock=StillClock())
    question, declined = await ask(gate), await ask(gate)
    assert [(await read(gate, question, who)).status for who in ("other", "outsider")] == [404, 404]
    for who, code in ("agent", "wrong_role"), ("outsider", "not_entitled"), ("second", "stage_not_open"):
        assert (await answer(gate, question, who, choices=["Asia"])).refusal == (403, code)

    gate.services.clock.advance(601)
    got = (await answer(gate, declined, "second", decline=True)).expect(200)
    assert (got["status"], got["answer"], got["decided_by"]) == ("declined", None, ["second"])
    gate.services.clock.advance(1200)
    assert (await answer(gate, question, choices=["Asia"])).refusal == (409, "expired")
    assert (await read(gate, question)).json["answer"] is None


async def test_keys_withdrawal_max_open_and_halts_apply(open_gate):
    gate = await open_gate(PEOPLE.replace("[requesters.other]", "max_open = 1\n[requesters.other]"))
    key = {"Idempotency-Key": "one"}
    question = (await post(gate, REGIONS, headers=key)).expect(201)
    assert (await post(gate, REGIONS, headers=key)).expect(200) == question
    another = await post(gate, {"text": "Why?"}, headers=key)
    assert (another.refusal, another.json.get("earlier")) == ((422, "key_reused"), None)
    assert (await post(gate, REGIONS)).refusal == (429, "too_many_open")
    withdrawn = await gate.call("agent", "POST", f"/v1/questions/{question['id']}/withdraw")
    assert withdrawn.expect(200)["status"] == "withdrawn"

    question = await ask(gate)
    (await gate.call("first", "POST", "/v1/halt", {})).expect(200)
    assert (await answer(gate, question, choices=["Asia"])).refusal == (409, "halted")
    assert (await read(gate, question)).json["status"] == "expired"
    assert (await post(gate, REGIONS)).refusal == (409, "halted")


async def test_only_the_requester_gets_an_answers_secret_even_after_a_restart(database_url, sayso_home):
    typed = f" Use {OTHER_TOKEN},\r\nand the password is hunter2 "
    async with running_gate(database_url, sayso_home) as gate:
        question = await ask(gate, text=f"Is {TOKEN} current?", options=[f"Keep {TOKEN}", "No"], free_text=True)
        shown = [(await gate.call("first", "GET", f"/v1/requests/{question['id']}")).expect(200)]
        shown.append((await answer(gate, question, choices=question["options"][:1], text=typed)).expect(200))
        bare = await ask(gate, text="What is the password?", options=None)
        shown.append((await answer(gate, bare, text="hunter2")).expect(200))

    async with running_gate(database_url, sayso_home, clock=StillClock(lead=60)) as gate:
        got, database = (await read(gate, question)).expect(200), gate.services.database
        assert (got["answer"], got["masked"]) == ({"choices": [f"Keep {TOKEN}"], "text": typed}, False)
        shown += [await gate.events(question), await without_keys(database), await decrypted_history(database)]
        assert not found_in(str(shown), [TOKEN, OTHER_TOKEN, "hunter2"])
        assert len((await gate.services.history.search("first", "current use", [Status.ANSWERED])).items) == 1

        gate.services.clock.advance(RESULTS_KEPT.total_seconds() + 60)
        later = (await read(gate, question)).expect(200)
        assert (later["answer"], later["masked"]) == (shown[1]["answer"], True)


async def test_a_secret_that_the_configuration_gains_is_masked_in_a_waiting_question(open_gate):
    secret = "plum-tractor-velvet-meadow-lantern-orchard"
    before = await open_gate(PEOPLE)
    question = await ask(before, text=f"Keep {secret}?", options=[f"Keep {secret}", "No, " + "never " * 30])
    gate = await open_gate(f'{PEOPLE}\n[requesters.new]\nkey = "{secret}"')
    shown = (await read(gate, question, "first")).expect(200)
    request = (await gate.call("first", "GET", f"/v1/requests/{question['id']}")).expect(200)
    answered = (await answer(gate, question, choices=shown["options"][:1])).expect(200)
    assert not found_in(str([shown, request, answered]), [secret])
    assert (await read(gate, question)).json["answer"]["choices"] == [f"Keep {secret}"]


async def test_erasure_and_retention_reach_questions_and_answers(open_gate):
    gate = await open_gate(f'retention = "1d"\n{PEOPLE}', clock=StillClock())
    question, services = await ask(gate, free_text=True), gate.services
    (await answer(gate, question, choices=["Asia"], text="Near Okafor")).expect(200)

    (await gate.call("first", "POST", "/v1/learning/erase", {"confirm": True})).expect(200)
    assert (await read(gate, question)).json["answer"] == {"choices": ["Asia"], "text": None}
    assert not found_in(await decrypted_history(services.database), ["Okafor"])

    services.clock.advance(2 * 86400)

    async def is_erased():
        await services.eraser.erase_old_history()  # does nothing while the gate's own sweep is at it
        return not found_in(await decrypted_history(services.database), ["Asia", "region"])

    await eventually(is_erased)
    got = (await read(gate, question)).expect(200)
    assert (got["status"], got["text"], got["answer"]) == ("answered", "(erased)", None)
