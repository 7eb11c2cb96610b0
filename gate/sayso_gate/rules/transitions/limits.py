"""Where limits meet the lifecycle.

A step judges by the totals in its context, which at first are empty, and has the commit check what it took to fit. If
that fails, the engine reads those totals and runs the step again. So a request that is within its limits costs no read.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from sayso_gate.model.change import Change
from sayso_gate.model.charge import Charge
from sayso_gate.model.json import Json
from sayso_gate.model.lifecycle import readable_contents
from sayso_gate.model.mask import MASK
from sayso_gate.model.request import Request
from sayso_gate.rules.config import Config
from sayso_gate.rules.policy.assess import Assessment
from sayso_gate.rules.policy.limits import charges_of
from sayso_gate.rules.transitions.context import Context

OVER_LIMIT = "over_limit"
_LONGEST_LABEL = 200


def charges_today(config: Config, request: Request) -> tuple[Charge, ...]:
    return charges_of(config, request.requester, readable_contents(request).action, request.on_behalf_of, request.risk)


def shown_owners(config: Config, request: Request, masked_action: Json) -> dict[Charge, str | None]:
    """Today's charges, each with its `per` value for a card. One that the masked action does not give is masked."""
    charges = in_view = charges_today(config, request)
    action = readable_contents(request).action
    if charges and masked_action != action.as_json():
        action = replace(action, args=masked_action["args"], sent_target=masked_action.get("target"))
        in_view = charges_of(config, request.requester, action, request.on_behalf_of, request.risk)
    harmless = {(charge.counter, charge.per_as_sent) for charge in in_view}

    def shown(charge: Charge) -> str | None:
        if not charge.per:
            return charge.per
        sent = charge.per_as_sent
        if not sent or (charge.counter, sent) not in harmless:
            return MASK
        return sent if len(sent) <= _LONGEST_LABEL else f"{sent[:_LONGEST_LABEL]}…"

    return {charge: shown(charge) for charge in charges}


def exceeded(context: Context, charges: Sequence[Charge]) -> list[Charge]:
    return [charge for charge in charges if not context.totals.admit(charge)]


def limited(config: Config, assessment: Assessment, over: Sequence[Charge], *, held: bool = False) -> Assessment:
    """Policy's word once these limits are exceeded. None eases the requester's route, or a rule's."""
    if not over or assessment.verdict == "deny":
        return assessment
    assessment = replace(assessment, over_limits=tuple(charge.limit for charge in over))
    if denying := next((charge for charge in over if charge.then == "deny"), None):
        why = _why(denying, held)
        return replace(assessment, verdict="deny", reasons=(why,), rule=denying.limit, cause=OVER_LIMIT)
    asks_anyway = assessment.verdict == "ask"
    route, rule = assessment.route, assessment.rule if asks_anyway else None
    for charge in over:
        if charge.route is None:
            continue
        current, proposed = config.route(route), config.route(charge.route)
        if current.is_laxer_than(proposed) or (rule is None and not proposed.is_laxer_than(current)):
            route, rule = charge.route, charge.limit
    reasons = (*(_why(charge, held) for charge in over), *(assessment.reasons if asks_anyway else ()))
    return replace(assessment, verdict="ask", route=route, rule=rule, reasons=reasons)


def if_they_fit(context: Context, change: Change, charges: Sequence[Charge]) -> Change:
    """The change, to land only if those of the charges that seemed to fit really do."""
    must_fit = tuple(filter(context.totals.admit, charges))
    return replace(change, guards=replace(change.guards, must_fit=must_fit)) if must_fit else change


def binding(request: Request, charges: Sequence[Charge]) -> tuple[Charge, ...]:
    """A person's yes passes an `ask` limit, never a `deny` one."""
    return tuple(charges if request.automatic else [charge for charge in charges if charge.then == "deny"])


def spending(context: Context, claim: Change, charges: Sequence[Charge]) -> Change:
    """The claim with its charges. What is unreadable, and was approved all the same, has no total to go to."""
    if not charges:
        return claim
    spends = tuple([_labelled(context, claim.after, charge) for charge in charges if charge.is_readable])
    return replace(claim, guards=replace(claim.guards, must_fit=binding(claim.after, charges), spends=spends))


def _labelled(context: Context, request: Request, charge: Charge) -> Charge:
    """A total outlives its request, so its label holds no more than history would."""
    sent = charge.per_as_sent
    if sent in ("", request.requester, request.brief.target) or sent in request.brief.args.values():
        return charge
    sensitivities = context.config.tool(request.brief.tool).sensitivity, request.risk and request.risk.sensitivity
    label = "" if "high" in sensitivities else context.masker.text(sent, request.contents)
    return replace(charge, per_as_sent=label[:_LONGEST_LABEL])


def _why(charge: Charge, held: bool) -> str:
    """Without figures: the requester reads it too, and a total may hold what others have spent."""
    if not charge.is_readable:
        cause = (
            "its amount is missing, negative or unreadable"
            if charge.amount is None
            else "whose total it belongs to cannot be read"
        )
        return f"Limit: {charge.limit} (it counts as over, since {cause})"
    if held:
        return f"Limit: {charge.limit} (it counts as reached until the operator acknowledges a restore)"
    return f"Limit: {charge.limit} (this would go over it)"
