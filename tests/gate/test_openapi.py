"""The OpenAPI document is valid, and the gate does what it says."""

import json
import re

from openapi_schema_validator import OAS31Validator
from openapi_spec_validator import OpenAPIV31SpecValidator

from sayso_gate.api import descriptions, openapi
from sayso_gate.api.app import ENDPOINTS
from tests.support.harness import PEOPLE

EDITABLE = PEOPLE + '[tools.refund]\neditable = { amount = "new <= old" }'


async def document_of(gate):
    return (await gate.call(None, "GET", "/openapi.json")).expect(200)


async def test_the_document_is_valid_openapi(gate):
    document = await document_of(gate)
    OpenAPIV31SpecValidator(document).validate()
    create = document["paths"]["/v1/requests"]["post"]
    headers = ["Idempotency-Key", "Prefer", "Sayso-Waiter", "Sayso-Runner", "Sayso-Disk-Checks"]
    assert [parameter["name"] for parameter in create["parameters"]] == headers
    assert document["components"]["securitySchemes"]["key"]["scheme"] == "bearer"
    assert all(endpoint.method.lower() in document["paths"][endpoint.path] for endpoint in ENDPOINTS)


async def test_a_summary_is_one_line_and_the_rest_of_the_docstring_is_in_the_description(gate):
    paths = (await document_of(gate))["paths"]
    summaries = [operation["summary"] for path in paths.values() for operation in path.values()]
    assert [summary for summary in summaries if "\n" in summary or not summary.endswith(".")] == []
    assert paths["/v1/limits"]["get"]["description"].startswith("Needs a reviewer's key.\n\nYou see all totals")


def test_the_descriptions_name_what_exists_and_leave_out_no_field_of_their_schemas():
    words = descriptions.load()
    schemas = descriptions.describe(openapi.document(ENDPOINTS, ()))["components"]["schemas"]

    named = {*words.operations, *(name for header in words.headers.values() for name in header.operations)}
    assert named <= {endpoint.handler.__name__ for endpoint in ENDPOINTS}
    for name in [*words.fields, *words.like]:
        fields = schemas[name]["properties"]
        assert words.fields.get(name, {}).keys() <= fields.keys(), name
        assert [field for field in fields if "description" not in json.dumps(fields[field])] == [], name


async def test_real_calls_and_answers_fit_the_document(open_gate):
    gate = await open_gate(EDITABLE)
    document, statuses, call = await document_of(gate), set(), gate.call

    def check(value, content):
        OAS31Validator(content["schema"] | {"components": document["components"]}).validate(value)

    async def checked_call(who, method, path, body=None, **options):
        reply = await call(who, method, path, body, **options)
        operation = document["paths"][re.sub("[0-9a-f]{20}", "{id}", path.partition("?")[0])][method.lower()]
        check(reply.json, operation["responses"][str(reply.status)]["content"][reply.headers["Content-Type"]])
        if body and reply.status < 300:
            check(body, operation["requestBody"]["content"]["application/json"])
        statuses.add(reply.status)
        return reply

    gate.call = checked_call
    request = await gate.ask("refund", {"amount": 9}, attachments={"plan": "x"}, risk={"reversible": False})
    edited = (await gate.decide(request, "edit", args={"amount": 5})).expect(200)
    revised = (await gate.post(edited, "revise", {"revision": 2, "action": edited["action"]})).expect(200)
    await gate.decide(request)
    await gate.decide(revised, who="agent")
    await gate.decide(revised)
    (await gate.claim(revised)).expect(200)
    (await gate.post(revised, "outcome", {"ok": True})).expect(200)
    (await gate.post(await gate.ask(), "withdraw")).expect(200)
    await gate.get(revised, who="first")
    await gate.claim(revised, who="other")
    await gate.call("agent", "GET", "/v1/requests?limit=1")
    await gate.call("agent", "GET", "/v1/requests?limit=0")
    await gate.call("agent", "POST", "/v1/requests", data="{")
    for path in ("/healthz", "/readyz", "/.well-known/jwks.json", "/v1/requests"):
        await gate.call(None, "GET", path)
    assert statuses == {200, 201, 400, 401, 403, 404, 409, 422}


async def test_an_unexpected_failure_is_a_problem_without_details(gate, monkeypatch, caplog):
    argument = "a-private-argument"

    async def fail(*_):
        raise KeyError(argument)

    monkeypatch.setattr(gate.services.reader, "page", fail)
    reply = await gate.call("agent", "GET", "/v1/requests")
    assert reply.refusal == (500, "internal_error")
    assert reply.headers["Content-Type"] == "application/problem+json"
    assert "KeyError" in caplog.text
    assert argument not in f"{reply.json} {caplog.text}"
