"""Stages with working hours, and requests that are made for an e-mail address or for nobody."""

from datetime import UTC, datetime, timedelta

import pytest

from sayso_bot.inbox.timeline import timeline
from sayso_bot.server.settings import read_config
from sayso_gate.rules.config import ConfigError
from tests.support.clock import StillClock
from tests.support.harness import PEOPLE

SHIFTS = f"""{PEOPLE}
[routes.default]
stages = [
  {{ reviewers = ["first"], timeout = "2h", hours = "Mon-Sun 09:00-18:00 UTC" }},
  {{ reviewers = ["second"], timeout = "1h", hours = "Mon-Sun 09:00-10:00 UTC" }},
]
"""
ADDRESSED = """
[requesters.agent]
key = "agent-key-for-tests"
[requesters.other]
key = "other-key-for-tests"
acts_for_nobody = true
[reviewers.first]
key = "first-key-for-tests"
email = [" Kim.Ito@example.com ", "kim@example.org"]
[reviewers.second]
key = "second-key-for-tests"
email = "lee@example.com"
[reviewers.outsider]
key = "outsider-key-for-tests"
[routes.default]
self_approval = false
stages = [{ reviewers = ["first", "second"] }]
"""


async def reload(gate, old, new):
    gate.config_path.write_text(gate.config_path.read_text().replace(old, new))
    await gate.services.epochs.put_in_force(read_config(gate.config_path))


async def escalations(gate, request):
    events = await gate.events(request)
    return [(event["reason"], event.get("passed_over")) for event in events if event["kind"] == "escalated"]


async def test_a_stage_is_asked_only_within_its_hours_if_somebody_can_take_over(open_gate):
    gate = await open_gate(SHIFTS, clock=StillClock())
    closing = (gate.clock.now().astimezone(UTC) + timedelta(days=2)).replace(hour=18, minute=0, second=0, microsecond=0)
    gate.clock.advance((closing - gate.clock.now()).total_seconds() - 600)
    early = await gate.ask()
    assert (early["waiting_for"], early["escalates_to"]) == (["first"], ["second"])
    assert datetime.fromisoformat(early["due_at"]) == closing
    gate.clock.advance(601)
    moved = await gate.until(early, waiting_for=["first", "second"])
    assert moved["due_at"] == moved["expires_at"] == early["expires_at"]
    assert await escalations(gate, early) == [("outside_hours", None)]

    late = await gate.ask()
    assert (late["waiting_for"], late["due_at"]) == (["first", "second"], late["expires_at"])
    assert datetime.fromisoformat(late["expires_at"]) == gate.clock.now() + timedelta(hours=3)
    assert await escalations(gate, late) == [("outside_hours", [{"stage": 0, "reason": "outside_hours"}])]
    assert (await timeline(gate.services, late["id"]))[-1].details == ["stage 1 passed over: outside hours"]
    assert (await gate.decide(late)).expect(200)["status"] == "approved"

    await gate.services.presence.set_away("second", gate.clock.now() + timedelta(days=1))
    assert (await gate.ask())["waiting_for"] == ["first"]


async def test_an_address_bars_its_reviewer_and_other_unknown_names_are_denied(open_gate):
    gate = await open_gate(ADDRESSED)
    for own in ("first", " KIM.ITO@Example.com\n", "kim@example.org", "kim.ito+ops@example.com", "kimito@example.com"):
        request = await gate.ask(on_behalf_of=own)
        assert (await gate.decide(request)).refusal == (403, "own_request")
    for fields in ({"on_behalf_of": "sam@example.com"}, {"who": "other"}):
        (await gate.claim(await gate.approved(**fields))).expect(200)
    for unknown in (
        None,
        "sam",
        "Kim <kim@example.org>",
        '"kim"@example.org',
        "kim@example.org.",
        "kim@example.org,sam@example.com",
        "k\N{CYRILLIC SMALL LETTER BYELORUSSIAN-UKRAINIAN I}m@example.org",
        "\N{KELVIN SIGN}im@example.org",
        "kim\N{ZERO WIDTH SPACE}@example.org",
    ):
        assert (await gate.ask(on_behalf_of=unknown))["reason"] == "unknown_on_behalf_of"
    assert (await gate.ask(who="other", on_behalf_of="sam"))["reason"] == "unknown_on_behalf_of"
    assert (await gate.ask(who="other", on_behalf_of="first"))["waiting_for"] == ["second"]


async def test_no_escalation_is_promised_to_someone_who_cannot_vote(open_gate):
    gate = await open_gate(ADDRESSED.replace('["first", "second"]', '["first"] }, { reviewers = ["second"]'))
    assert (await gate.ask(on_behalf_of="sam@example.com"))["escalates_to"] == ["second"]
    assert (await gate.ask(on_behalf_of="lee@example.com"))["escalates_to"] == []


async def test_a_reload_gives_nobody_their_own_request(open_gate):
    gate = await open_gate(ADDRESSED)
    own = await gate.ask(on_behalf_of="kim@example.org")
    alias, stranger = [await gate.approved(on_behalf_of=f"{name}@example.com") for name in ("ki", "sam")]
    for_nobody = await gate.approved(who="other")
    await reload(gate, "kim@example.org", "ki@example.com")
    assert (await gate.decide(own)).refusal == (403, "own_request")
    assert (await gate.claim(alias)).status == 409
    await reload(gate, "acts_for_nobody = true", "")
    assert (await gate.claim(for_nobody)).status == 409
    await reload(gate, '"second"]', '"second", "outsider"]')
    assert (await gate.claim(stranger)).status == 409
    assert (await gate.ask(on_behalf_of="sam@example.com"))["reason"] == "unknown_on_behalf_of"
    assert (await gate.ask(on_behalf_of="lee@example.com"))["waiting_for"] == ["first", "outsider"]


async def test_erasing_a_reviewer_erases_their_address(open_gate):
    gate = await open_gate(ADDRESSED)
    request = await gate.ask(on_behalf_of="Kim@example.org")
    (await gate.decide(request, "reject", who="second")).expect(200)
    await gate.services.eraser.erase_history("first", by_operator=True)
    assert "Kim@" not in str([await gate.get(request), await gate.events(request)])


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("lee@example.com", "KIM@example.org", "the same address is used at reviewers.first.email"),
        ("lee@example.com", "lee", "write a plain e-mail address"),
        ('"second"] }', '"second"], hours = "Mon 9-5 UTC" }', r"stages\[0\].hours.*write days, times and a time zone"),
    ],
)
def test_a_mistake_stops_the_start(tmp_path, old, new, cause):
    (path := tmp_path / "sayso.toml").write_text(ADDRESSED.replace(old, new))
    with pytest.raises(ConfigError, match=cause):
        read_config(path)
