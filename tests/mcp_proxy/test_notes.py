"""A note reaches a model that sees only `structuredContent`, in a result that still meets the listed schema."""

import jsonschema
import pytest

from sayso.mcp.notes import NOTE, with_note, with_room_for_notes

OK = {"type": "object", "properties": {"ok": {"type": "boolean"}}, "required": ["ok"]}
CLOSED = OK | {"additionalProperties": False}


@pytest.mark.parametrize(
    ("schema", "structured"),
    [
        (OK, {"ok": True}),
        (CLOSED, {"ok": True}),
        ({"type": "object", "additionalProperties": {"type": "integer"}}, {"a": 1}),
        ({"type": "object", "$ref": "#/$defs/ok", "$defs": {"ok": CLOSED}}, {"ok": True}),
        ({"type": "array"}, [1]),
    ],
)
def test_a_result_with_a_note_meets_the_listed_schema(schema, structured):
    [tool] = with_room_for_notes({"result": {"tools": [{"name": "refund", "outputSchema": schema}]}})["result"]["tools"]
    noted = with_note({"result": {"content": [], "structuredContent": structured}}, "It ran with 5.")["result"]
    jsonschema.validate(noted["structuredContent"], tool.get("outputSchema", {}))
    assert noted["structuredContent"].pop(NOTE) == "It ran with 5."
    assert noted["structuredContent"] in (structured, {"result": structured})
