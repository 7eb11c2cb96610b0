"""A guessed secret stays out of all that reviewers and auditors read, through an edit and a revision."""

import json

from sayso_gate.model.mask import MASK
from tests.support.harness import TWO_STAGES
from tests.support.inbox import Visitor
from tests.support.processes import run_sayso

CONFIG = TWO_STAGES + '[tools.deploy]\neditable = { password = "true" }\n'
SECRETS = ASKED, EDITED, REVISED = "x9Kq2Lm7Zp4w", "Hv3nB8sQ1dY6", "T5gW0cJ7uR2e"
INSTANCE = "i-0a1b2c3d4e5f67890"


async def test_no_reader_sees_a_secret_and_each_sees_what_is_acted_on(open_gate):
    gate = await open_gate(CONFIG)
    visitor, read = await Visitor.signed_in(gate), []

    async def look(request):
        read.append(json.dumps((await gate.call("first", "GET", "/v1/requests")).expect(200)))
        read.extend([json.dumps(await gate.get(request, who="first")), (await visitor.open(request)).html])
        assert all(INSTANCE in text for text in read[-2:])

    args = {"password": ASKED, "token": INSTANCE, "db_password": INSTANCE, "instance": INSTANCE}
    request = await gate.ask(
        args=args,
        action={"target": f"postgres://app:{ASKED}@db"},
        summary=f"Sign in with {ASKED}",
        evidence=f"{ASKED} worked",
        workflow=f"rotate {ASKED}",
    )
    await look(request)
    assert (await gate.decide(request, "edit", args={"password": MASK})).refusal == (422, "masked_value")
    edited = (await gate.decide(request, "edit", args={"password": EDITED})).expect(200)
    await look(edited)
    action = {"tool": "deploy", "args": args | {"password": REVISED}}
    revised = (await gate.post(request, "revise", {"revision": 2, "action": action})).expect(200)
    await look(revised)
    (await gate.decide(revised, "reject", comment=f"Never send {REVISED}")).expect(200)
    await look(revised)

    export = await run_sayso("audit", "export", "--config", str(gate.config_path))
    read += [export.stdout, (await visitor.get("/inbox/history")).html]
    assert INSTANCE in export.stdout
    assert [(secret, number) for number, text in enumerate(read) for secret in SECRETS if secret in text] == []
