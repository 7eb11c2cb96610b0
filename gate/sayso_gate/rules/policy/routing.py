"""Which route a request must satisfy once policy has judged it again."""

from sayso_gate.model.request import Request
from sayso_gate.rules.config import Config
from sayso_gate.rules.policy.assess import Assessment, unknown_principal


def route_now(config: Config, request: Request, assessment: Assessment) -> str:
    """Policy's route for the action as it is now, unless that is laxer than the one that the request is on."""
    if request.route not in config.all_routes:
        return assessment.route
    current, proposed = config.route(request.route), config.route(assessment.route)
    leaves_a_rule = request.rule is not None and assessment.rule is None and not current.is_laxer_than(proposed)
    stays = assessment.verdict != "ask" or proposed.is_laxer_than(current) or leaves_a_rule
    return request.route if stays else assessment.route


def quorum_on(config: Config, request: Request, route_name: str) -> int:
    return max(request.quorum, config.route(route_name).quorum)  # a quorum never drops


def obstacle_on(config: Config, request: Request, route_name: str) -> str | None:
    """Why the request cannot be asked again on a route, if it cannot."""
    current, route = config.route(request.route), config.route(route_name)
    bars_principals = not (current.self_approval and route.self_approval)
    if bars_principals and not config.knows_principal(route, request.requester, request.on_behalf_of):
        return unknown_principal(route_name, request.on_behalf_of)
    principals = config.principals(request)
    voters = route.voters(len(route.stages), principals)
    if not current.self_approval and principals.intersection(voters):
        return f"It needs the route {route_name}, where {request.on_behalf_of} could approve their own request"
    if len(voters) < (quorum := quorum_on(config, request, route_name)) and quorum > route.quorum:
        return f"It needs {quorum} approvals, which the route {route_name} cannot give"
    return None
