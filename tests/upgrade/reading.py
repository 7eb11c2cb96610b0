"""All that a gate tells of its past, read through public interfaces, so that two releases can be compared."""

import json
import re

from tests.support.inbox import Visitor

SEARCHES = ("", "A-5", "refund", "not+today", "words+to+forget")


async def read_all(site, code, gate, cookies):
    async def get(who, path):
        return (await gate.call(who, "GET", path)).expect(200)

    stats = await get("first", "/v1/stats?since=1d")
    patterns = await get("first", "/v1/learning/patterns")
    return {
        "requests": {
            f"{request['id']} as {who}": await get(who, f"/v1/requests/{request['id']}")
            for who in ("agent", "chatty", "first")
            for request in (await get(who, "/v1/requests?limit=200"))["items"]
        },
        "decisions": {who: await get(who, "/v1/learning/decisions") for who in ("first", "leaver")},
        "patterns": patterns | {"items": sorted(patterns["items"], key=lambda pattern: pattern["id"])},
        "stats": {name: part for name, part in stats.items() if name not in ("since", "until", "days")},
        "searches": {words: await _search(gate, cookies, words) for words in SEARCHES},
        "receipt keys": await get(None, "/.well-known/jwks.json"),
        "events": await sealed_events(site, code),
    }


async def sealed_events(site, code):
    while True:
        events = [json.loads(line) for line in (await site.sayso(code, "audit", "export")).splitlines()]
        if all(event["position"] is not None for event in events):
            return events


def visitor_with(gate, cookies):
    visitor = Visitor(gate)
    visitor.cookies = dict(cookies)
    return visitor


def as_far_as(old, new):
    """`new` without the fields that `old` lacks, since a release may add some."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {name: as_far_as(old[name], value) for name, value in new.items() if name in old}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(as_far_as, old, new))
    return new


async def _search(gate, cookies, words):
    page = await visitor_with(gate, cookies).get(f"/inbox/history?q={words}")
    assert page.status == 200, page.text
    return re.findall(r'href="/inbox/requests/(\w+)"', page.html)
