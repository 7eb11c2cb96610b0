"""Words for the model, added to a server's answer. Some hosts show only `structuredContent`, so they go there too.

An output schema that would refuse the note is widened. One that cannot be widened, such as a `$ref`, is left out.
"""

from sayso.mcp.messages import object_in, text_block
from sayso.records import Json

NOTE = "sayso_note"

_CLOSING = {"additionalProperties", "unevaluatedProperties"}
# With one of these, a property that is added to the schema may still be refused.
_INTRICATE = {
    *("$ref", "$dynamicRef", "allOf", "anyOf", "oneOf", "not", "if", "const", "enum"),
    *("maxProperties", "propertyNames", "patternProperties", "dependentSchemas", "dependencies"),
}


def with_note(answer: Json, note: str) -> Json:
    if error := object_in(answer, "error"):
        return answer | {"error": error | {"message": f"{error.get('message')} ({note})"}}
    result = dict(object_in(answer, "result"))
    if isinstance(content := result.get("content", []), list):
        result["content"] = [*content, text_block(note)]
    if (structured := result.get("structuredContent")) is not None:
        members = structured if isinstance(structured, dict) else {"result": structured}
        result["structuredContent"] = {NOTE: note} | members | {NOTE: note}  # first, in case the host cuts it short
    return answer | {"result": result}


def with_room_for_notes(message: Json) -> Json:
    """A list of tools, with output schemas that a result with a note still meets. Any other message as it is."""
    result = object_in(message, "result")
    if not isinstance(tools := result.get("tools"), list):
        return message
    return message | {
        "result": result | {"tools": [_widened(tool) if isinstance(tool, dict) else tool for tool in tools]}
    }


def _widened(tool: Json) -> Json:
    if not (schema := object_in(tool, "outputSchema")):
        return tool
    if schema.get("type") != "object" or schema.keys() & _INTRICATE:
        return {name: member for name, member in tool.items() if name != "outputSchema"}
    if all(schema.get(keyword, True) is True for keyword in _CLOSING):
        return tool
    properties = object_in(schema, "properties") | {NOTE: {"type": "string"}}
    return tool | {"outputSchema": schema | {"properties": properties}}
