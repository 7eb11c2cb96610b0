"""What a reviewer sees of learning in chat: progress and grants on cards, and the notice of an unlock."""

from sayso_gate.features.cards.channel import NOTICE_LINES, Notice, NoticeButton
from sayso_gate.features.cards.notices import UnlockDelivery
from sayso_gate.rules.transitions.decide import UNLOCK_JOB
from tests.support.chats import requester_tables, reviewer_tables, stage, user_of
from tests.support.harness import running_gate
from tests.support.waiting import eventually

HERE = {"workspace": "/data/x"}
LIVELY = "<!channel> @everyone *a* https://evil.example"


def read(gate, **fields):
    return gate.ask("read_file", {"path": "a.txt"}, action=HERE, **fields)


async def test_a_first_stage_card_says_what_it_teaches_and_can_allow_for_the_run(chat, seat, gate_with):
    gate = await gate_with(agent=[stage("first", timeout="10m"), stage("second")])
    request = await read(gate, workflow="nightly")
    card = await seat.card(request)
    assert "1 of 3 until read_file in this workspace stops asking" in card.text
    assert list(card.buttons) == ["Approve", "Reject", "Replan", "Allow for this run", "Trust this project"]
    allow = card.button("Allow")

    gate.clock.advance(601)
    later = await seat.card(request, seat.direct("second"))
    assert "stops asking" not in later.text
    assert later.button("Allow") is None
    assert "first-stage" in await seat.press(card, "second", allow)

    assert "now pass in this workflow" in await seat.press(card, "first", allow)
    assert (await gate.get(request))["decided_by"] == ["first"]
    assert (await read(gate, workflow="nightly"))["decided_by"] == ["learned"]
    assert (await read(gate, workflow="weekly"))["status"] == "pending"


async def test_a_card_says_what_its_standing_grants_cover(seat, gate_with):
    gate = await gate_with(agent=[stage("first")])
    lint = "execute", {"command": "npm run lint --frobnicate"}
    card = await seat.card(await gate.ask(*lint, action=HERE))
    assert "npm run lint (also with --frobnicate)" in card.text
    assert "runs code that the agent can edit" in card.text
    assert "30 days" in await seat.press(card, "first", card.button("Always allow npm run lint here"))
    assert (await gate.ask(*lint, action=HERE))["decided_by"] == ["learned"]

    card, waiting = await seat.card(await read(gate)), await gate.ask("edit_file", {"path": "a"}, action=HERE)
    assert "now pass" in await seat.press(card, "first", card.button("Trust this project"))
    assert (await gate.get(waiting))["decided_by"] == ["learned"]


async def test_a_grant_tapped_after_a_plain_approval_is_not_confirmed(seat, gate_with):
    gate = await gate_with(agent=[stage("first")])
    request = await read(gate, workflow="nightly")
    card = await seat.card(request)
    allow = card.button("Allow")
    (await gate.decide(request)).expect(200)
    answer = await seat.press(card, "first", allow)
    assert "now pass" not in answer
    assert "nothing was allowed for the future" in answer
    assert (await read(gate, workflow="nightly"))["status"] == "pending"


async def test_a_card_that_could_not_show_the_whole_action_offers_no_grant(chat, seat, gate_with):
    gate = await gate_with(agent=[stage("first")])
    chat.fail("upload", "refused")
    request = await gate.ask("write_file", {"path": "a", "content": "word " * 4000}, action=HERE, workflow="nightly")
    assert request["offers"] == ["allow_run", "trust_project"]
    card = await seat.card(request)
    assert list(card.buttons) == ["Reject", "Replan"]


async def test_an_undeclared_tool_can_be_allowed_for_good_once_that_is_offered(seat, gate_with):
    gate = await gate_with(agent=[stage("first")], tables="[tools.deploy]\nlearn_after = 1\n")
    await gate.approved()
    card = await seat.card(await gate.ask())
    assert "until you revoke it" in await seat.press(card, "first", card.button("Always allow this"))
    assert (await gate.ask())["decided_by"] == ["learned"]


async def test_an_unlock_is_told_once_and_only_its_reviewer_can_keep_asking_even_after_a_restart(
    chat, seat, database_url, sayso_home
):
    config = requester_tables(agent=[stage("first", "second", notify=[seat.shared()])]) + reviewer_tables(chat)
    async with running_gate(database_url, sayso_home, config, chats=[chat]) as gate:
        for request in [await read(gate) for _ in range(4)]:
            (await gate.decide(request)).expect(200)
        notice = await chat.card("Learned from your approvals", chat=user_of(chat, "first"))
        assert "read_file, for agent in /data/x" in notice.text
        unsent = "SELECT FROM outbox WHERE kind = $1"
        await eventually(lambda: gate.services.database.fetch(unsent, UNLOCK_JOB), lambda jobs: not jobs)

    async with running_gate(database_url, sayso_home, config, chats=[chat]) as gate:
        keep_asking = notice.button("Keep asking")
        forged = keep_asking[:5] + ("A" if keep_asking[5] != "A" else "B") + keep_asking[6:]
        assert "not a reviewer" in await seat.press(notice, "stranger", keep_asking)
        assert "another reviewer" in await seat.press(notice, "second", keep_asking)
        assert "not valid" in await seat.press(notice, "first", forged)
        assert (await read(gate))["decided_by"] == ["learned"]

        assert "will keep asking" in await seat.press(notice, "first", keep_asking)
        assert (await read(gate))["status"] == "pending"
    assert [message for message in chat.messages if "Learned from" in message.text] == [notice]


async def test_the_fullest_notice_fits_a_message_and_its_lines_stay_text(chat, gate_with, monkeypatch):
    lines = (LIVELY, *["😀" * 5000] * (NOTICE_LINES - 1))
    buttons = tuple(NoticeButton(f"Button {number}", f"{number:064}") for number in range(NOTICE_LINES))
    monkeypatch.setattr(UnlockDelivery, "_notice", lambda *_: Notice("The fullest", lines, buttons))
    gate = await gate_with(agent=[stage("first")], tables="[tools.look]\neffect = 'read'\nlearn_after = 1\n")
    await gate.approved(tool="look")
    notice = await chat.card("The fullest")
    assert LIVELY in notice.text
    assert (notice.live, len(notice.buttons)) == ([], NOTICE_LINES)
