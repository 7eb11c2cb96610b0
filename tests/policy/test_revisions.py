"""Edits, replans, revisions and stale approvals, through the API."""

import msgspec
import pytest

from sayso.digest import action_digest
from sayso_bot.cli.display import in_full
from sayso_gate.model.view import RequestView

pytestmark = pytest.mark.asyncio(loop_scope="module")

ARGS = {"order": "A1", "amount": 200, "limit": 1500, "note": "late", "notify": True, "rate": 0.5}


async def edit(gate, request, who="first", **args):
    return await gate.decide(request, "edit", who=who, args=args)


async def revise(gate, request, **changes):
    body = {"revision": request["revision"], "action": request["action"] | changes}
    return await gate.post(request, "revise", body)


async def test_an_edit_is_a_new_revision_that_needs_its_own_approval(gate):
    request = await gate.ask("refund", ARGS)
    edited = (await edit(gate, request, amount=60, rate=1)).expect(200)
    assert (edited["status"], edited["revision"], edited["approvals"]) == ("pending", 2, [])
    assert edited["previous_action"] == request["action"]
    assert (await gate.decide(request)).refusal == (409, "wrong_digest")
    (await gate.decide(edited)).expect(200)
    assert (await gate.claim(request)).refusal == (409, "wrong_revision")
    assert (await gate.claim(edited)).expect(200)["request"]["action"]["args"] == ARGS | {"amount": 60, "rate": 1}
    assert (await gate.ask("refund", ARGS))["status"] == "pending"


@pytest.mark.parametrize(
    ("changes", "code"),
    [
        *(({name: "x"}, "not_editable") for name in ("order", "tool", "extra")),
        ({"amount": 60, "order": "B2"}, "not_editable"),
        *(({"amount": odd}, "wrong_type") for odd in ("60 EUR", "1e2", True, None, [60])),
        ({"notify": 0}, "wrong_type"),
        ({"note": 5}, "wrong_type"),
        ({"note": "⟦masked⟧"}, "masked_value"),
        *((past, "out_of_bounds") for past in ({"amount": 0}, {"amount": 2001}, {"note": "x" * 20})),
        ({"amount": 1501}, "denied"),
        ({"amount": 200}, "nothing_edited"),
        ({}, "nothing_edited"),
    ],
)
async def test_a_forbidden_edit_is_refused_and_audited_and_changes_nothing(gate, changes, code):
    request = await gate.ask("refund", ARGS)
    assert (await gate.decide(request, "edit", args=changes)).refusal == (422, code)
    assert await gate.get(request) == request
    assert (await gate.events(request))[-1]["cause"] == code


async def test_several_edits_cannot_creep_past_a_bound(gate):
    edited = (await edit(gate, await gate.ask("refund", {"amount": 20}), amount=200)).expect(200)
    assert (await edit(gate, edited, amount=201)).refusal == (422, "out_of_bounds")


async def test_a_revision_voids_votes_and_never_takes_a_laxer_way(gate):
    request = (await edit(gate, await gate.ask("refund", ARGS), amount=1200)).expect(200)
    for amount in (50, 5):
        assert (await gate.decide(request)).expect(200)["approvals"] == ["first"]
        request = (await edit(gate, request, amount=amount)).expect(200)
        assert [request[key] for key in ("status", "route", "quorum", "approvals")] == ["pending", "pair", 2, []]
    request = (await revise(gate, request, args={"amount": 50, "country": "SE"})).expect(200)
    assert (request["route"], request["quorum"]) == ("pair", 2)


async def test_a_route_without_self_approval_does_not_hold_back_a_higher_quorum(gate):
    request = await gate.ask("grant", {"role": "guest"}, on_behalf_of="first")
    assert (await edit(gate, request, who="second", role="admin")).refusal == (422, "denied")
    assert (await revise(gate, request, args={"role": "admin"})).refusal == (422, "denied")


async def test_a_revision_cannot_change_the_tool_or_pass_a_deny_rule(gate):
    request = await gate.ask("refund", ARGS)
    assert (await revise(gate, request, tool="lookup")).refusal == (422, "tool_changed")
    assert (await revise(gate, request, args=ARGS | {"order": "X1"})).refusal == (422, "denied")
    assert await gate.get(request) == request


async def test_a_replan_ends_the_wait_with_the_feedback(gate):
    request = await gate.ask()
    (await gate.decide(request, "replan", comment="Staging first")).expect(200)
    answered = await gate.answered(request)
    assert (answered["status"], answered["comment"]) == ("replan", "Staging first")
    assert (await gate.claim(request)).status == 409


async def test_a_changed_precondition_voids_the_approval_and_reviewers_see_the_change(gate):
    request = await gate.approved(action={"preconditions": {"price": "10"}})
    now = {"preconditions": {"price": "12"}}
    assert (await gate.claim(request, action_digest=action_digest(request["action"] | now))).refusal == (409, "stale")
    assert (await gate.claim(request)).refusal == (409, "stale")
    revised = (await revise(gate, request, **now)).expect(200)
    assert (revised["status"], revised["reason"], revised["decided_by"]) == ("pending", "action_changed", [])
    assert (await gate.get(request, who="first"))["previous_action"]["preconditions"] == {"price": "10"}
    (await gate.decide(revised)).expect(200)
    (await gate.claim(revised)).expect(200)


@pytest.mark.parametrize(
    ("amount", "old", "new", "reason", "route"),
    [
        (200, "amount > 1000", "amount > 100", "policy_changed", "pair"),
        (200, 'startsWith("X")', 'startsWith("A")', "policy_changed", None),
        (200, 'reviewers = ["first"]', 'reviewers = ["second"]', "approvers_changed", "default"),
        (5, "amount <= 10", "amount <= 1", "policy_changed", "default"),
    ],
)
async def test_tighter_policy_voids_an_approval(gate, change_policy, amount, old, new, reason, route):
    request = await gate.ask("refund", ARGS | {"amount": amount})
    await gate.decide(request)
    await change_policy(old, new)
    assert (await gate.claim(request)).refusal == (409, "stale")
    assert (await gate.get(request))["reason"] == reason
    revised = await revise(gate, request)
    assert (revised.status, revised.json.get("route")) == (200 if route else 422, route)


@pytest.mark.parametrize(("old", "new"), [("amount <= 10", "amount <= 500"), ("amount > 1000", "amount > 900")])
async def test_an_unrelated_or_looser_change_asks_nobody_again(gate, change_policy, old, new):
    request = await gate.approved(tool="refund", args=ARGS)
    await change_policy(old, new)
    (await gate.claim(request)).expect(200)


async def test_the_request_of_a_removed_requester_cannot_be_edited(gate, change_policy):
    request = await gate.ask("refund", ARGS, who="other")
    await change_policy('[requesters.other]\nkey = "other-key-for-tests"', "")
    assert (await edit(gate, request, amount=60)).refusal == (422, "denied")
    assert (await gate.claim(request)).status == 401
    (await gate.decide(request, "reject")).expect(200)


async def test_a_request_on_a_removed_route_can_be_revised_and_else_expires(gate, change_policy):
    left, moved = [await gate.ask("refund", {"amount": 50, "country": "SE"}) for _ in range(2)]
    text = gate.config_path.read_text()
    await change_policy(
        text, text.replace("routes.security", "routes.audit").replace('route = "security"', 'route = "audit"')
    )
    assert (await gate.decide(left, who="third")).status == 403
    assert (await revise(gate, moved)).expect(200)["route"] == "audit"
    gate.clock.advance(8 * 3600)
    assert (await gate.answered(left))["status"] == "expired"


async def card_of(gate, request):
    return in_full(msgspec.convert(dict(await gate.get(request, who="first")), RequestView))


async def test_a_revision_of_only_the_impact_is_shown_as_a_change(gate):
    request = await gate.ask("refund", ARGS, impact="none")
    body = {"revision": 1, "action": request["action"], "impact": "30 min downtime"}
    (await gate.post(request, "revise", body)).expect(200)
    assert "none → 30 min downtime" in await card_of(gate, request)


async def test_only_the_next_plan_of_a_workflow_shows_the_feedback_and_what_changed(gate):
    request = await gate.ask("refund", ARGS, workflow="plans")
    (await gate.decide(request, "replan", comment="Half will do")).expect(200)
    elsewhere, answer, later = [
        await card_of(gate, await gate.ask("refund", ARGS | {"amount": 100}, workflow=workflow))
        for workflow in ("other", "plans", "plans")
    ]
    assert "Feedback: Half will do" in answer
    assert "amount: 200 → 100" in answer
    assert "Half will do" not in elsewhere + later


async def test_params_bind_a_request_its_revisions_and_its_edits(gate, change_policy):
    await change_policy(
        "[tools.deploy]",
        '[tools.pay]\nparams = { amount = "number" }\neditable = { amount = "new <= old" }\n[tools.deploy]',
    )
    misfit = {"action": {"tool": "pay", "args": {}}}
    assert (await gate.call("agent", "POST", "/v1/requests", misfit)).refusal == (422, "bad_args")
    request = await gate.ask("pay", {"amount": "50.00"})
    revised = await gate.call("agent", "POST", f"/v1/requests/{request['id']}/revise", misfit | {"revision": 1})
    assert revised.refusal == (422, "bad_args")
    assert (await edit(gate, request, amount="1e1")).refusal == (422, "wrong_type")
    assert (await edit(gate, request, amount=9.99)).expect(200)["action"]["args"] == {"amount": "9.99"}
