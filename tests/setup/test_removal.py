"""Removing reviewers and requesters."""

import json

import pytest

from sayso_bot.cli.terminal import Failure
from sayso_bot.server.settings import read_config
from sayso_bot.server.state import local_requester_key
from sayso_gate.rules.config import Caller
from tests.setup.support import files_in, sayso
from tests.support.harness import PEOPLE, REQUESTERS, REVIEWERS, SECRET_KEY, Api, http_session

ROGUE = '[requesters.rogue]  # from the vendor\nkey = "rogue-key-for-tests"\n'
CREDENTIAL = '# Who may pay.\n[credentials.pay]\nvalue = "a-long-secret"\nrequesters = ["agent", "rogue"]  # audited\n'
TELEGRAM = '[telegram]\ntoken = "1:a"\n'
THIRD = "[reviewers.third]\ntelegram = 1003\n"
EVERYWHERE = """\
[groups.rota]
reviewers = [
  "first",  # days
  "third",
]
[routes.default]
quorum = 2
[[routes.default.stages]]
groups = ["rota"]
notify = ["telegram:1003", "telegram:-100"]
[[routes.default.stages]]
reviewers = ["third", "second"]
"""


async def removed(role, name):
    result = await sayso(role, "remove", name)
    assert result.exit_code == 0, result.output
    return result.output


@pytest.mark.parametrize("table", [ROGUE + "\n", ""], ids=["whole", "table deleted by hand"])
async def test_a_requester_goes_and_all_else_stays_byte_for_byte(config_path, table):
    config_path.write_text(f"{PEOPLE}\n{table}{CREDENTIAL}", encoding="utf-8-sig", newline="\r\n")
    output = await removed("requester", "rogue")
    expected = f"{PEOPLE}\n" + CREDENTIAL.replace(', "rogue"', "")
    assert config_path.read_bytes() == expected.replace("\n", "\r\n").encode("utf-8-sig")
    assert "Took rogue out of credentials.pay.requesters" in output
    assert "No gate is running" in output


@pytest.mark.parametrize(
    "layout",
    [
        'reviewers = { a = { key = "a-key" }<, "b.c" = { key = "b-key" }> }\n',
        'reviewers = { <"b.c" = { key = "b-key" }, >a = { key = "a-key" } }\n',
        'reviewers = { <"b.c".key = "b-key", >a.key = "a-key"<, "b.c".telegram = 5> }\n',
        '<reviewers."b.c".key = "b-key"\n># Kept.\nreviewers.a.key = "a-key"\n<reviewers."b.c".telegram = 5\n>',
        '[reviewers]\n<"b.c" = { key = "b-key" }  # gone\n># Kept.\na = { key = "a-key" }\n',
        '[reviewers]\n<"b.c".key = "b-key"\n>a.key = "a-key"\n<"b.c".telegram = 5\n>',
        '<[reviewers."b.c"]\n# Gone.\nkey = "b-key"\n\n># Kept.\n[reviewers.a]\nkey = "a-key"\n',
        '[reviewers.a]\nkey = "a-key"\n[learning]\n<[reviewers."b.c"]\n># Kept.\n[tools.t]\n',
    ],
)
async def test_a_table_goes_however_it_is_written(config_path, layout):
    """What goes stands between < and >."""
    pieces = layout.replace(">", "<").split("<")
    config_path.write_text("".join(pieces))
    await removed("reviewer", "b.c")
    assert config_path.read_text().replace(" ", "") == "".join(pieces[::2]).replace(" ", "")


async def test_a_reviewer_leaves_groups_stages_and_notify_and_the_quorum_stays(config_path):
    config_path.write_text(TELEGRAM + PEOPLE + THIRD + EVERYWHERE)
    await removed("reviewer", "third")
    left = EVERYWHERE.replace('  "third",\n', "").replace('"third", ', "").replace('"telegram:1003", ', "")
    assert config_path.read_text() == TELEGRAM + PEOPLE + left


async def test_with_the_table_deleted_by_hand_a_direct_chat_is_pointed_out(config_path):
    config_path.write_text(TELEGRAM + PEOPLE + EVERYWHERE)
    output = await removed("reviewer", "third")
    assert read_config(config_path).route("default").reviewers(1) == ["first", "second"]
    assert "still sends cards to telegram:1003" in output
    assert "telegram:-100" not in output


@pytest.mark.parametrize("first_stage", ['reviewers = ["first"]', 'groups = ["rota"]'])
async def test_an_emptied_first_stage_promotes_nobody(config_path, open_gate, first_stage):
    routes = f'[routes.default]\nstages = [{{ {first_stage}, timeout = "10m" }}, {{ reviewers = ["second"] }}]\n'
    config_path.write_text(f'{PEOPLE}[groups.rota]\nreviewers = ["first"]\n{routes}')
    assert "routes.default.stages[0] has nobody now" in await removed("reviewer", "first")

    gate = await open_gate(config_path.read_text())
    request = await gate.ask()
    assert (await gate.decide(request, who="second")).status == 403
    gate.clock.advance(601)
    assert (await gate.decide(request, who="second")).expect(200)["status"] == "approved"


async def test_a_route_left_with_no_reviewer_to_spare_for_their_own_requests_is_pointed_out(config_path):
    route = '[routes.default]\nself_approval = false\nstages = [{ reviewers = ["first", "second"] }]\n'
    config_path.write_text(PEOPLE + route)
    assert "cannot approve a request made on behalf of one of them" in await removed("reviewer", "first")


async def test_only_rules_that_mention_the_very_name_are_pointed_out(config_path):
    conditions = {"its own": 'requester == "rogue"', "longer": 'requester == "rogue-2"', "field": "args.rogue == 1"}
    rules = "".join(
        f"[[rules]]\nname = '{name}'\nwhen = '{when}'\nthen = 'deny'\n" for name, when in conditions.items()
    )
    config_path.write_text(PEOPLE + ROGUE + rules)
    output = await removed("requester", "rogue")
    assert [name for name in conditions if f'The rule "{name}"' in output] == ["its own"]
    assert config_path.read_text() == PEOPLE + rules


@pytest.mark.parametrize(
    "table",
    [
        '[requesters.rogue]\nkey = "file:requester.key"\n',
        'requesters.rogue.key = "file:requester.key"\n',
        'requesters = { rogue = { key = "file:requester.key" } }\n',
        '[credentials.pay]\nvalue = "a-long-secret"\nrequesters = ["rogue"]\n',
    ],
)
async def test_the_only_requester_gives_way_to_local_with_a_new_key(config_path, table):
    old_key = local_requester_key(config_path.parent)
    config_path.write_text(table + REVIEWERS)
    assert "Wrote out [requesters.local]" in await removed("requester", "rogue")
    config = read_config(config_path)
    assert (list(config.requesters), config.caller(old_key)) == (["local"], None)
    assert config.caller(local_requester_key(config_path.parent)) == Caller("requester", "local")


@pytest.mark.parametrize(
    ("text", "command", "cause"),
    [
        (REVIEWERS, "requester remove local", "`sayso key rotate local`"),
        (REVIEWERS + '[requesters.local]\nkey = "k"', "requester remove local", "`sayso key rotate local`"),
        (REVIEWERS, "requester remove nobody", "There is no requester nobody"),
        (PEOPLE, "reviewer remove agent", "There is no reviewer agent (reviewers: first, second)"),
        (REQUESTERS + THIRD, "reviewer remove third", "no reviewer would be left. First run `sayso reviewer add NAME`"),
        (
            TELEGRAM + "[reviewers.first]\n" + THIRD + EVERYWHERE.replace(', "second"', ""),
            "reviewer remove third",
            "1 reviewer for its quorum of 2. First run `sayso reviewer add NAME --route default`",
        ),
        (
            PEOPLE + '[routes.night]\nstages = [{ reviewers = ["third"] }]',
            "reviewer remove third",
            "0 reviewers for its quorum of 1. First add a reviewer to [routes.night]",
        ),
        ("retention = 5\n" + REVIEWERS + ROGUE, "requester remove rogue", "retention"),
        ("routes = 5\ngroups.g = 1\n" + PEOPLE, "reviewer remove first", "routes: write a table"),
        (PEOPLE + "[routes.r]\nstages = [1]", "reviewer remove first", "routes.r.stages[0]: write a table"),
        ("reviewers = 5", "reviewer remove first", "reviewers: write a table"),
    ],
)
async def test_a_refusal_says_what_to_do_and_changes_no_file(config_path, text, command, cause):
    config_path.write_text(text)
    before = files_in(config_path.parent)
    result = await sayso(*command.split())
    assert (result.exit_code, cause in result.output) == (1, True), result.output
    assert files_in(config_path.parent) == before


async def test_a_running_gate_has_dropped_the_key_when_the_command_ends(start_gate, database_url):
    storage = f'database = {json.dumps(database_url)}\nsecret_keys = ["{SECRET_KEY}"]\n'
    process = await start_gate(storage + PEOPLE + ROGUE + CREDENTIAL)
    process.config_file.write_text(process.config_file.read_text().replace(ROGUE, ""))
    async with http_session() as session:
        api = Api(process.url, session)
        for role, name in (("requester", "rogue"), ("reviewer", "second")):
            (await api.call(name, "GET", "/v1/requests")).expect(200)
            status, output = await process.command(role, "remove", name)
            assert status == 0, output
            (await api.call(name, "GET", "/v1/requests")).expect(401)
        await api.approved()


async def test_a_reload_that_fails_is_not_taken_for_a_removal(config_path, monkeypatch):
    def refuse(_, after_edit):
        raise Failure("The gate did not answer.")

    monkeypatch.setattr("sayso_bot.cli.reload.put_in_force", refuse)
    config_path.write_text(PEOPLE + ROGUE)
    result = await sayso("requester", "remove", "rogue")
    assert result.exit_code == 1
    assert all(words in result.output for words in ("may still accept rogue", "`sayso reload`", "did not answer"))
    assert config_path.read_text() == PEOPLE
