"""Schemathesis against the OpenAPI document. Real ids and digests are mixed in, to get past the first refusals."""

import json
from collections import Counter
from urllib.parse import quote
from uuid import uuid4

import pytest
from hypothesis import strategies as st
from yarl import URL

from tests.support.harness import key_of


def cases_of(document):
    import schemathesis  # slow to import, so not while tests are collected

    operations = [result.ok() for result in schemathesis.openapi.from_dict(document).get_all_operations()]
    return [
        st.one_of(operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode)
        for operation in operations
        if operation.path.startswith("/v1/")
    ]


async def a_request_for(gate, path):
    """One that is ready for what the route does."""
    ask = gate.approved if path.endswith(("claim", "outcome")) else gate.ask
    request = await ask(args={"service": uuid4().hex})  # so that no grant from a generated decision covers it
    if path.endswith("outcome"):
        (await gate.claim(request)).expect(200)
    return request


async def send(gate, who, case, real):
    path, body = case.path, case.body
    if "{id}" in path and real:
        request = await a_request_for(gate, path)
        path = path.format(id=request["id"])
        if isinstance(body, dict):
            body = body | {name: request[name] for name in ("digest", "revision", "action_digest") if name in body}
    elif "{id}" in path:
        path = path.format(id=quote(str((case.path_parameters or {}).get("id")), safe="%", errors="replace"))
    query = {name: str(value) for name, value in (case.query or {}).items()}
    if "wait" in query and real:
        query["wait"] = "0.001"  # a long wait is no hang
    key = str((case.headers or {}).get("Idempotency-Key", ""))
    headers = {"Authorization": f"Bearer {key_of(who)}"} | (
        {"Idempotency-Key": key} if key.isprintable() and key else {}
    )
    data = body if isinstance(body, bytes) else json.dumps(body, default=repr) if case.method == "POST" else None
    url = URL(gate.url + path, encoded=True).with_query(query)
    async with gate.session.request(case.method, url, data=data, headers=headers) as response:
        await response.read()
        return response.status


@pytest.mark.timeout(900)  # for a run at length
async def test_every_generated_call_gets_a_documented_answer_and_none_a_500(gate, fuzz):
    document = (await gate.call(None, "GET", "/openapi.json")).expect(200)
    statuses = Counter()

    async def check(example):
        case, real = example
        documented = document["paths"][case.path][case.method.lower()]["responses"]
        for who in ("agent", "first"):
            status = await send(gate, who, case, real)
            statuses[status] += 1
            assert str(status) in documented, (who, case.method, case.path, case.query, case.body)

    for cases in cases_of(document):
        await fuzz(st.tuples(cases, st.sampled_from([True, True, False])), check, examples=8)
    print(f"{statuses.total()} calls: {dict(statuses)}")
    assert {200, 201, 403, 404, 422} <= statuses.keys()
