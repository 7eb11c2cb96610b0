"""What policy makes of a new request, through the API."""

import pytest

pytestmark = pytest.mark.asyncio(loop_scope="module")

WORKSPACE = {"workspace": "/srv/app"}


def outcome(request):
    return request["status"], request["rule"], request["route"]


@pytest.mark.parametrize(
    ("args", "expected"),
    [
        ({"amount": 10}, ("approved", "small refunds", "default")),
        ({"amount": 9.99}, ("approved", "small refunds", "default")),
        ({"amount": 10.01}, ("pending", None, "default")),
        ({"amount": 1000.5}, ("pending", "large refunds", "pair")),
        ({"amount": 5, "country": "SE"}, ("pending", "foreign refunds", "security")),
        ({"amount": 2000, "country": "SE"}, ("pending", "large refunds", "pair")),
        ({"amount": 5, "country": "SE", "order": "X1"}, ("denied", "frozen orders", "default")),
        ({"amount": 5, "country": 46}, ("pending", "foreign refunds", "security")),
        ({"amount": 5, "order": None}, ("denied", "frozen orders", "default")),
    ],
)
async def test_the_strictest_rule_wins_even_if_it_cannot_be_evaluated(gate, args, expected):
    assert outcome(await gate.ask("refund", args)) == expected


@pytest.mark.parametrize("args", [{}, {"Amount": 5}, *({"amount": odd} for odd in ("5e0", True, None, [5], {"n": 5}))])
async def test_an_amount_that_is_not_a_number_takes_the_strictest_way(gate, args):
    request = await gate.ask("refund", args)
    assert outcome(request) == ("pending", "large refunds", "pair")
    assert "Its amount is missing or not a number" in request["reasons"]


async def test_doubt_is_no_way_around_a_stricter_route(gate):
    assert (await gate.ask("refund", {"amount": 50, "country": "SE"}, who="careful"))["route"] == "security"
    assert (await gate.ask("refund", {"amount": 50, "country": 46}, who="careful"))["route"] == "pair"
    assert (await gate.ask("deploy", who="careful", risk={"sensitivity": "high"}))["route"] == "pair"


@pytest.mark.parametrize(
    ("tool", "args", "action", "status"),
    [
        ("lookup", {}, {"target": "order 12"}, "approved"),
        *(("lookup", {}, {"target": odd}, "pending") for odd in (None, " ", "orders/*", "ALL", "/etc/hosts", ".env")),
        ("undeclared", {}, {"target": "order 12"}, "pending"),
        *(("read_file", {"path": path}, WORKSPACE, "approved") for path in ("a.py", "./a/../b", "/srv/app/token.py")),
        *(
            ("read_file", {"path": path}, WORKSPACE | {"target": "a.py"}, "pending")
            for path in ("../x", "/srv/app2/x", "~/x", "$HOME/x", "a/.env", "tls/a.KEY", "*.py", "..\\x", ["a"], "")
        ),
        *(("read_file", {"path": "a"}, {"workspace": wide}, "pending") for wide in (None, "/", "/etc", "/home/u", ".")),
        ("write_file", {"path": "/srv/scratch/a"}, {}, "approved"),
        ("write_file", {"path": "a"}, {"workspace": "/srv/scratch"}, "approved"),
        ("write_file", {"path": "/srv/scratch/../app/a"}, {}, "pending"),
        ("write_file", {"path": "/etc/hosts"}, {"target": "/srv/scratch/a"}, "pending"),
        ("write_file", {"path": ["/etc/hosts"]}, {"target": "/srv/scratch/a"}, "pending"),
        ("edit_file", {"path": "a"}, WORKSPACE, "pending"),
        *(("edit_file", {"path": path}, WORKSPACE, "denied") for path in ("../../etc/a", "//etc/a", ["/etc/a"])),
    ],
)
async def test_only_a_plain_target_goes_through(gate, tool, args, action, status):
    assert (await gate.ask(tool, args, action=action))["status"] == status


async def test_a_requester_can_raise_its_risk_and_never_lower_it(gate):
    read = {"tool": "lookup", "action": {"target": "order 12"}}
    assert (await gate.ask(**read, risk={"reversible": True}))["status"] == "approved"
    assert (await gate.ask(**read, risk={"reversible": False}))["reasons"] == ["It cannot be undone"]
    assert (await gate.ask(**read, risk={"sensitivity": "normal"}))["status"] == "pending"
    assert (await gate.ask("deploy", risk={"sensitivity": "high"}))["route"] == "security"
    lowered = await gate.ask("diagnose", risk={"sensitivity": "low", "reversible": True})
    assert "Its data is highly sensitive" in lowered["reasons"]


@pytest.mark.parametrize(
    "asked",
    [
        {"tool": "lookup", "args": {"pin": "marmalade"}},
        {"tool": "diagnose", "args": {"of": "marmalade"}, "summary": "marmalade", "action": {"target": "marmalade"}},
        {"tool": "wire", "args": {"to": "marmalade"}, "risk": {"sensitivity": "high"}},
    ],
)
async def test_history_keeps_no_secret_argument_and_no_highly_sensitive_value(gate, asked):
    request = await gate.approved(**asked)
    (await gate.claim(request)).expect(200)
    note = "done" if asked["tool"] == "lookup" else "found marmalade"
    (await gate.post(request, "outcome", {"ok": True, "note": note})).expect(200)
    history = await gate.get(request, who="first"), await gate.events(request)
    assert history[0]["action_digest"] is None
    assert "marmalade" not in str(history)


async def test_a_quorum_takes_distinct_people_and_one_rejection_ends_it(gate):
    request = await gate.ask("refund", {"amount": 2000})
    for _ in range(2):
        assert (await gate.decide(request)).expect(200)["status"] == "pending"
    assert (await gate.claim(request)).status == 409
    assert (await gate.decide(request, who="third")).expect(200)["decided_by"] == ["first", "third"]

    request = await gate.approved(tool="refund", args={"amount": 2000})
    assert (await gate.decide(request, "reject", who="second")).expect(200)["status"] == "rejected"


async def test_nobody_answers_their_own_request_where_the_route_forbids_it(gate):
    for unknown in (None, "", "First", "stranger"):
        assert (await gate.ask("grant", {"role": "guest"}, on_behalf_of=unknown))["reason"] == "unknown_on_behalf_of"
    request = await gate.ask("grant", {"role": "guest"}, on_behalf_of="first")
    for verb in ("approve", "edit", "reject", "replan"):
        assert (await gate.decide(request, verb)).refusal == (403, "own_request")
    assert (await gate.decide(request, who="second")).expect(200)["status"] == "approved"


async def test_a_rejection_answers_the_same_action_in_the_same_workflow_for_ten_minutes(gate):
    (await gate.decide(await gate.ask(workflow="night"), "reject", comment="Not today")).expect(200)
    for other in ({"workflow": "day"}, {"who": "other"}, {"args": {"service": "db"}}):
        assert (await gate.ask(**{"workflow": "night"} | other))["status"] == "pending"
    gate.clock.advance(9 * 60)
    repeat = await gate.ask(workflow="night")
    assert (repeat["status"], repeat["comment"], repeat["decided_by"]) == ("rejected", "Not today", ["first"])
    assert not (await gate.services.requests.load(repeat["id"])).cards
    gate.clock.advance(61)
    assert (await gate.ask(workflow="night"))["status"] == "pending"
