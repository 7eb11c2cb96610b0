"""Adds the words of `openapi.toml` to the OpenAPI document. Kept apart from the models, they cost a call nothing."""

import tomllib
from importlib.resources import files

import msgspec

from sayso_gate.model.json import Json


class Header(msgspec.Struct, forbid_unknown_fields=True):
    operations: list[str]
    description: str


class Descriptions(msgspec.Struct, forbid_unknown_fields=True):
    introduction: str
    operations: dict[str, str]
    headers: dict[str, Header]
    query: dict[str, str]
    like: dict[str, str]
    fields: dict[str, dict[str, str]]
    codes: dict[str, dict[str, str]]


def load() -> Descriptions:
    return msgspec.convert(tomllib.loads(files(__package__).joinpath("openapi.toml").read_text("utf-8")), Descriptions)


def describe(document: Json) -> Json:
    words, schemas = load(), document["components"]["schemas"]
    document["info"]["description"] = words.introduction
    for path in document["paths"].values():
        for operation in path.values():
            _describe_operation(operation, words)
    for name, schema in schemas.items():
        fields = words.fields.get(words.like.get(name, name), {}) | words.fields.get(name, {})
        for field in fields.keys() & schema.get("properties", {}).keys():
            schema["properties"][field]["description"] = fields[field]
    schemas["Problem"]["properties"]["code"]["description"] = _table_of(words.codes)
    return document


def _describe_operation(operation: Json, words: Descriptions) -> None:
    name = operation["operationId"]
    if name in words.operations:
        operation["description"] += f"\n\n{words.operations[name]}"
    for parameter in operation.get("parameters", ()):
        if parameter["in"] == "query" and parameter["name"] in words.query:
            parameter["description"] = parameter["schema"].get("description", words.query[parameter["name"]])
    for header, use in words.headers.items():
        if name in use.operations:
            operation["parameters"].append(
                {"name": header, "in": "header", "description": use.description, "schema": {"type": "string"}}
            )


def _table_of(codes: dict[str, dict[str, str]]) -> str:
    rows = (f"| {status} | `{code}` | {meaning} |" for status in codes for code, meaning in codes[status].items())
    opening = (
        "The cause, for programs. A 409 may also have as its code the request's `status`, if that stands in the way."
    )
    return "\n".join([opening, "", "| Status | Code | Meaning |", "|---|---|---|", *rows])
