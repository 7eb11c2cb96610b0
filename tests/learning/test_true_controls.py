"""A control does what it confirms, and a confirmation says what still passes."""

import pytest

from sayso_bot.server.settings import read_config
from sayso_gate.rules.config import Config
from sayso_gate.rules.learning.names import meant_by
from tests.inbox.test_learned import LEARNED, press
from tests.learning.test_controls import change, passes, pattern, read, run, sayso, teach
from tests.support.harness import PEOPLE
from tests.support.inbox import Visitor

ALL_READERS = "every known shell reader"


async def statuses(gate, *commands):
    return [(await run(gate, command))["status"] for command in commands]


async def teach_readers(gate):
    """`ls` and `git status` by their own records, and with them every reader."""
    for request in [await run(gate, command) for command in ["ls", "git status"] * 5]:
        await gate.decide(request)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("ls", ["ls"]),
        ("LS", ["ls", "read_file"]),
        ("Git  Status", ["git status"]),
        ("bash", ["bash", "execute"]),
        ("Bash", ["execute"]),
        ("run_shell_command", ["execute"]),
        ("REFUND", ["refund"]),
        ("Mcp__Db__Query", ["mcp__db__query"]),
        ("just", ["just"]),
        ("ls -la", []),
        ("refnud", []),
    ],
)
def test_a_name_means_what_a_person_sees(typed, meant):
    config = Config(tools={"refund": {}}, learning={"prefixes": ["just build"]})
    assert meant_by(typed, config, ["mcp__db__query"]) == meant


async def test_always_ask_takes_a_commands_name_and_refuses_one_that_matches_nothing(gate):
    await teach_readers(gate)
    for name, expected in [
        ("ls", ["pending", "approved"]),
        ("GIT", ["approved", "pending"]),
        ("Bash", ["pending", "pending"]),
        (ALL_READERS, ["pending", "pending"]),
    ]:
        (await change(gate, "automatic", on=False, tool=name)).expect(200)
        assert await statuses(gate, "ls", "git status") == expected, name
        assert (await change(gate, "automatic", on=True, tool=name)).expect(200)["switched_off"] == []
    assert (await change(gate, "automatic", "second", on=False, tool="wc")).expect(200)["still_passes_on"] == ["first"]
    assert (await change(gate, "automatic", on=False, tool="sl")).refusal == (422, "unknown_tool")


async def test_a_control_on_every_reader_binds_each_reader(gate):
    await teach_readers(gate)
    chosen = (await pattern(gate, ALL_READERS))["id"]
    await change(gate, "keep-asking", pattern=chosen)
    assert await statuses(gate, "ls", "cat a") == ["pending", "pending"]
    assert not (await pattern(gate, "ls"))["unlocked"]
    await change(gate, "keep-asking", pattern=chosen, undo=True)
    assert await statuses(gate, "ls", "cat a") == ["approved", "approved"]
    assert (await change(gate, "forget", pattern=chosen)).expect(200) == {"name": ALL_READERS}
    assert await statuses(gate, "ls", "cat a") == ["pending", "pending"]


async def test_a_revoked_pattern_asks_though_it_was_also_learned(gate):
    await teach(gate, times=2)
    await gate.decide(await read(gate, workflow="w"), "allow_run")
    (await change(gate, "revoke", pattern=(await pattern(gate))["id"])).expect(200)
    assert not await passes(gate, workflow="w")


async def test_a_grant_that_would_let_nothing_pass_is_refused(gate):
    request = await read(gate, workflow="w")
    await change(gate, "automatic", on=False)
    assert (await gate.decide(request, "allow_run")).refusal == (409, "set_to_ask")
    (await gate.decide(request, "allow_run", who="second")).expect(200)
    assert await passes(gate, workflow="w")


async def test_every_confirmation_names_the_colleague_on_whose_record_it_still_passes(gate):
    await teach(gate, times=1)
    await teach(gate, "second")
    chosen, still = (await pattern(gate))["id"], "still passes on the record of second"
    assert (await change(gate, "keep-asking", pattern=chosen)).expect(200)["still_passes_on"] == ["second"]
    for command in (["keep-asking", chosen], ["list"], ["always-ask", "Read"], ["forget", chosen]):
        said = (await sayso(gate, "learned", *command, who="first")).stdout
        assert still in said
        assert "keeps asking" not in said.lower()
    visitor = await Visitor.signed_in(gate)
    assert "Keeps asking" not in (await visitor.get(LEARNED)).text
    assert still in (await press(visitor, "Forget")).notices[0]
    assert await passes(gate)


async def test_nothing_is_called_unlocked_that_policy_now_stops_nor_asking_that_it_allows(gate):
    await teach(gate)

    async def reload(tables):
        gate.config_path.write_text(PEOPLE + tables)
        await gate.services.epochs.put_in_force(read_config(gate.config_path))

    for tables in (
        '[tools.read_file]\nsensitivity = "high"',
        """[[rules]]\nname = "Reads"\nwhen = 'tool == "read_file"'\nthen = "ask\"""",
        '[routes.default]\nstages = [{ reviewers = ["second"] }]\n[routes.other]\nstages = [{ reviewers = ["first"] }]',
    ):
        await reload(tables)
        assert not await passes(gate)
        assert not (await pattern(gate))["unlocked"], tables
    await reload('[tools.read_file]\nsensitivity = "low"')
    assert (await change(gate, "automatic", on=False, tool="read_file")).expect(200)["policy_may_allow"]


async def test_an_undo_and_a_forget_say_what_they_did(gate):
    async def said(*words):
        return (await sayso(gate, "learned", *words, who="first")).stdout

    await teach_readers(gate)
    await said("always-ask", "Bash")
    assert (await said("always-ask", "Read", "--undo")).startswith("Nothing was undone")
    undone = await said("always-ask", "execute", "--undo")
    assert undone == "Learned approval of execute is no longer off on the record of first.\n"
    assert await statuses(gate, "cat a") == ["approved"]
    assert "ask again too" in await said("forget", (await pattern(gate, "ls"))["id"])
    assert await statuses(gate, "cat a") == ["pending"]
    assert "ask again too" not in await said("forget", (await pattern(gate, "git status"))["id"])
