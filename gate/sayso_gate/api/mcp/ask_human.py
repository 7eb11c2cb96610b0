"""The gate's own tool, with which a model asks a person a question."""

import asyncio

import msgspec

from sayso.mcp.messages import text_block
from sayso_gate.api.mcp import results
from sayso_gate.api.mcp.held_call import HeldCall
from sayso_gate.features.questions import QuestionView
from sayso_gate.model.halt import HALTED, STOP
from sayso_gate.model.json import Json, to_json
from sayso_gate.model.question import ASK_HUMAN, LONGEST_OPTION, LONGEST_QUESTION, MOST_OPTIONS
from sayso_gate.model.request import Request, Status

TOOL: Json = {
    "name": ASK_HUMAN,
    "description": (
        "Ask a person for a choice or for information, and get their answer. If there is none yet, repeat exactly the "
        "same call. An answer approves no action. Never ask for a password or another secret."
    ),
    "inputSchema": {
        "type": "object",
        "properties": {
            "text": {"type": "string", "maxLength": LONGEST_QUESTION, "description": "The question."},
            "options": {
                "type": "array",
                "items": {"type": "string", "maxLength": LONGEST_OPTION},
                "maxItems": MOST_OPTIONS,
                "description": "What may be chosen. Without options, the answer is free text.",
            },
            "multiple": {"type": "boolean", "description": "Whether several options may be chosen."},
            "free_text": {"type": "boolean", "description": "Whether free text is allowed beside the options."},
        },
        "required": ["text"],
        "additionalProperties": False,
    },
}

_DO_NOT_GUESS = "Do not assume an answer."
_NO_ANSWER = {
    Status.PENDING: "Nobody has answered yet. Repeat exactly the same call to go on waiting.",
    Status.ANSWERED: "The answer has been erased.",
    Status.DECLINED: "The person declined to answer.",
    Status.EXPIRED: "Nobody answered in time. For ten minutes, an equal call asks nobody.",
    Status.WITHDRAWN: "The question was withdrawn.",
}


class HeldQuestion(HeldCall):
    async def _attempt(self) -> tuple[Request, Json]:
        request = await asyncio.shield(self._submit())
        async with self._holding():
            request = await self._decided(request)
        if request.status in (Status.ANSWERED, Status.DECLINED):
            self.result_of = request.id
        return request, _result(await self._services.questions.view_for(self._asked.caller, request))


def _result(view: QuestionView) -> Json:
    if view.answer is None:
        return results.error(STOP if view.reason == HALTED else f"{_NO_ANSWER[view.status]} {_DO_NOT_GUESS}")
    if view.masked:
        return results.error(f"Only a masked copy of the answer is left. {_DO_NOT_GUESS}")
    answer = msgspec.to_builtins(view.answer)
    return {"isError": False, "content": [text_block(to_json(answer))], "structuredContent": answer}
