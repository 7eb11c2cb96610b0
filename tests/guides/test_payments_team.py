"""docs/guides/payments-team.md."""

import csv
import re
import zipfile

from tests.guides.reviewers import SIGN_IN_LINK

NOT_CALLED = 77


async def test_the_guide(reader, sign_in, user):
    reader.open("payments-team.md")

    gate = await reader.start("sayso serve")
    owner = await sign_in((await gate.shows(SIGN_IN_LINK))[1])
    payments = await reader.start("demo.payments")
    await reader.sees("is listening")

    def refunded():
        return sorted(re.findall(r"POST /orders/(\S+)/refunds .* -> 200", payments.output))

    await reader.run("requester add")
    reader.configure("credentials.payments")
    reader.configure("routes.finance")
    dana, lee = [await sign_in(link) for link in re.findall(SIGN_IN_LINK, await reader.run("sayso link"))]

    refunds = reader.take("gate.call")
    waiting = await reader.spawn(refunds)
    await dana.answer("Approve", "A-2", "900")
    assert await owner.queue() == []
    assert refunded() == ["A-1"]
    await lee.answer("Approve", "A-2", "900")
    printed = await waiting.ends()
    await reader.sees("A-2 200")
    assert await (await reader.spawn(refunds)).ends() == printed
    assert refunded() == ["A-1", "A-2"]

    reader.configure("[[limits]]")
    waiting = await reader.start("order=B-3")
    await owner.answer("Approve", "B-3", "Over a limit")
    await waiting.ends()
    assert "limit" in await reader.run("order=B-4", NOT_CALLED)
    totals = (await owner.get("/inbox/limits")).text
    assert "small refunds in a day" in totals
    assert "all refunds in a day" in totals

    waiting = await reader.start(".batch(")
    batch = await owner.card("Tuesday's outage", "540")
    switched_on = batch.button("Approve those switched on")
    del switched_on[[name for name in switched_on if name.startswith("item:")][-1]]
    await owner.press(batch, "Approve those switched on")
    await owner.answer("Reject", "C-3")
    await waiting.ends()
    await reader.sees("Refunded")

    assert "halted" in await reader.run("sayso halt", NOT_CALLED)
    await reader.run("sayso resume")
    assert "Refunds look wrong" not in (await owner.get("/inbox")).text
    assert refunded() == ["A-1", "A-2", "B-1", "B-2", "B-3", "C-1", "C-2"]

    await reader.run("audit pack")
    with zipfile.Path(user.project / "refunds.zip", "requests.csv").open(encoding="utf-8-sig") as file:
        [large] = [row for row in csv.DictReader(file) if row["amount"] == "900"]
    assert re.findall(r"\w+", large["approved_by"]) == ["dana", "lee"]
    assert large["ran"] == "yes"
    assert large["why_asked"] == "Rule: large refunds; It moves money"
