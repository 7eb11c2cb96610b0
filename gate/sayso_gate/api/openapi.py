"""The OpenAPI document, generated from the routes and the models that serve them."""

import inspect
from collections.abc import Callable, Sequence
from http import HTTPStatus
from importlib.metadata import version
from types import UnionType
from typing import Any, get_args, get_type_hints

import msgspec

from sayso_gate.api.endpoint import Endpoint, whose
from sayso_gate.api.models import Problem, WaitQuery
from sayso_gate.api.probes import Probe
from sayso_gate.model.json import Json
from sayso_gate.model.lifecycle import Move
from sayso_gate.rules.transitions.callbacks import CallbackBody

_ID = {"name": "id", "in": "path", "required": True, "schema": {"type": "string"}}
_IDEMPOTENCY_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "Makes the call safe to repeat. The same key with another action gives 422.",
    "schema": {"type": "string", "minLength": 1},
}
_PREFER = {
    "name": "Prefer",
    "in": "header",
    "description": "`return=minimal` asks for the short answer, which costs the gate less (RFC 7240).",
    "schema": {"type": "string"},
}
_PREFERENCE_APPLIED = {"description": "Sent with the short answer.", "schema": {"const": "return=minimal"}}


def document(endpoints: Sequence[Endpoint], probes: Sequence[Probe]) -> Json:
    schemas = _Schemas()
    paths: dict[str, Json] = {}
    for endpoint in endpoints:
        paths.setdefault(endpoint.path, {})[endpoint.method.lower()] = _keyed_operation(endpoint, schemas)
    for probe in probes:
        paths[probe.path] = {"get": _operation(probe.handler, [200], [], schemas) | {"security": []}}
    callback = {
        "summary": "Sent to `callback.url` when the wait ends, and signed as Standard Webhooks defines.",
        "requestBody": {"required": True, "content": schemas.content(CallbackBody)},
        "responses": {"2XX": {"description": "Delivered"}, "410": {"description": "Never try again"}},
        "security": [],
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "Sayso", "version": version("sayso"), "summary": "A human-approval gate for automations"},
        "paths": paths,
        "webhooks": {"callback": {"post": callback}},
        "security": [{"key": []}],
        "components": {"schemas": schemas.named, "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}}},
    }


class _Schemas:
    """Gathers the named schemas that operations refer to."""

    def __init__(self) -> None:
        self.named: Json = {}

    def of(self, model: Any) -> Json:
        (schema,), named = msgspec.json.schema_components([model], ref_template="#/components/schemas/{name}")
        self.named |= named
        return schema

    def content(self, model: Any, media_type: str = "application/json") -> Json:
        forms = get_args(model) if isinstance(model, UnionType) else ()  # msgspec describes no union of plain structs
        return {media_type: {"schema": {"anyOf": [self.of(form) for form in forms]} if forms else self.of(model)}}


def _keyed_operation(endpoint: Endpoint, schemas: _Schemas) -> Json:
    successes = [201, 200] if endpoint.creates else [200]
    operation = _operation(endpoint.handler, successes, _refusals(endpoint), schemas)
    operation["description"] = f"Needs {whose(*endpoint.roles)} key.\n\n{operation.get('description', '')}".rstrip()
    operation["parameters"] = [_ID] if "{id}" in endpoint.path else []
    if endpoint.creates:
        operation["parameters"].append(_IDEMPOTENCY_KEY)
    if endpoint.shortens:
        operation["parameters"].append(_PREFER)
        for status in successes:
            operation["responses"][str(status)]["headers"] = {"Preference-Applied": _PREFERENCE_APPLIED}
    if endpoint.takes and endpoint.method == "GET":
        operation["parameters"] += _query(endpoint.takes, schemas)
    elif endpoint.takes:
        operation["requestBody"] = {"required": True, "content": schemas.content(endpoint.takes)}
    if endpoint.move is Move.CLAIM:
        operation["parameters"] += _query(WaitQuery, schemas)
    return operation


def _query(model: type, schemas: _Schemas) -> list[Json]:
    return [
        {"name": field.name, "in": "query", "required": field.required, "schema": schemas.of(field.type)}
        for field in msgspec.structs.fields(model)
    ]


def _operation(handler: Callable[..., object], successes: list[int], refusals: list[int], schemas: _Schemas) -> Json:
    answer = schemas.content(get_type_hints(handler)["return"])
    problem = schemas.content(Problem, "application/problem+json")
    responses = {
        str(status): {"description": HTTPStatus(status).phrase, "content": answer if status in successes else problem}
        for status in (*successes, *refusals)
    }
    responses["5XX"] = {
        "description": "503 if the database is away or the gate is busy; else a fault",
        "content": problem,
    }
    summary, _, details = (inspect.getdoc(handler) or "").partition("\n")
    operation: Json = {"operationId": handler.__name__, "summary": summary, "responses": responses}
    if details:
        operation["description"] = details.strip()
    return operation


def _refusals(endpoint: Endpoint) -> list[int]:
    names_a_request, posts = "{id}" in endpoint.path, endpoint.method == "POST"
    possible = {
        400: posts and endpoint.takes,
        401: True,
        403: True,
        404: names_a_request or endpoint.looks_up,
        408: posts and endpoint.takes,
        409: (posts and names_a_request) or endpoint.conflicts,
        413: posts and endpoint.takes,
        422: endpoint.takes or endpoint.move is Move.CLAIM,  # for its `wait`
        429: endpoint.creates,
    }
    return [status for status, applies in possible.items() if applies]
