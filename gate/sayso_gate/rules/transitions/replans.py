"""Ties a new plan to the request that was sent back for it."""

from collections.abc import Sequence

from msgspec.structs import replace

from sayso_gate.model.lifecycle import readable_contents
from sayso_gate.model.request import Request, SentBack


def as_new_plan(request: Request, sent_back: Request, since: Sequence[Request]) -> Request:
    """The first question after a replan answers it, and so does the first with the same tool.

    Only on the same route, whose reviewers may read the earlier request.
    """
    tool = sent_back.brief.tool
    answers = {later.brief.tool for later in since if later.follows == sent_back.id}
    if request.route != sent_back.route or tool in answers or (answers and request.brief.tool != tool):
        return request
    earlier = SentBack(by=sent_back.decided_by, feedback=sent_back.comment, brief=sent_back.brief)
    return replace(request, follows=sent_back.id, contents=replace(readable_contents(request), sent_back=earlier))
