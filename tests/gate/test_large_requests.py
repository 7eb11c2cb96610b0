"""Large requests are worked on in another process, and answer just as small ones do."""

import asyncio
import os
import subprocess
import sys

import pytest

from sayso_gate.engine import masked_contents, workers
from sayso_gate.model.action import Action
from sayso_gate.model.errors import Busy
from tests.support.harness import PEOPLE
from tests.support.inbox import Visitor
from tests.support.waiting import PATIENCE, eventually

FILLER = "a line of a long file\n" * (workers.SMALL_BYTES // 20)
TOKEN = "ghp_" + "a1B2c3D4e5F6" * 3
POLICY = f"""{PEOPLE}
[tools.mail]
editable = {{ copies = "new <= old" }}
[[rules]]
name = "many"
when = "size(args.to) > 10"
then = "ask"
"""


async def test_a_large_revision_is_masked_once_and_lists_do_not_mask_it(gate, monkeypatch):
    maskings = []

    async def counted(*job):
        maskings.append(job)
        return await workers.offload(*job)

    monkeypatch.setattr(masked_contents, "offload", counted)
    request = await gate.ask(args={"text": FILLER, "token": TOKEN}, workflow="nightly")
    visitor = await Visitor.signed_in(gate)
    for path in ("/inbox", f"/inbox/requests/{request['id']}/workflow"):
        assert request["id"] in (await visitor.get(path)).html
    assert not maskings

    assert (await gate.get(request, who="first"))["action"]["args"] == {"text": FILLER, "token": "⟦masked⟧"}
    page = await visitor.open(request)
    assert (page.text.count("a line of a long file"), TOKEN in page.html) == (FILLER.count("\n"), False)
    assert len(maskings) == 1


async def test_a_large_request_is_judged_revised_edited_and_claimed_outside_the_gates_process(open_gate, monkeypatch):
    gate = await open_gate(POLICY)
    monkeypatch.setattr(Action, "digest", lambda _: pytest.fail("a large action was hashed on the event loop"))
    action = {"tool": "mail", "args": {"to": ["@"] * workers.SMALL_BYTES, "copies": 5}}
    request = await gate.ask(**action)
    assert (await gate.post(request, "revise", {"revision": 7, "action": action})).refusal == (409, "wrong_revision")
    request = (await gate.post(request, "revise", {"revision": 1, "action": action})).expect(200)
    assert (await gate.decide(request, "edit", args={"copies": 6})).status == 422
    (await gate.decide(request, "edit", args={"copies": 4})).expect(200)
    request = await gate.get(request)
    (await gate.decide(request)).expect(200)
    claimed = (await gate.claim(request)).expect(200)["request"]
    assert (claimed["rule"], claimed["action"]["args"]) == ("many", action["args"] | {"copies": 4})


async def test_a_page_of_large_requests_is_whole_and_ends_early(gate, monkeypatch):
    monkeypatch.setattr("sayso_gate.api.requests.FULL_PAGE_BYTES", 3 * len(FILLER) // 2)
    asked = [await gate.ask(args={"text": FILLER}) for _ in range(3)]
    first = (await gate.call("agent", "GET", "/v1/requests")).expect(200)
    last = (await gate.call("agent", "GET", f"/v1/requests?after={first['next']}")).expect(200)
    assert (first["items"], last["items"], last["next"]) == (asked[:0:-1], asked[:1], None)


async def test_a_worker_that_dies_fails_only_its_job():
    size = workers.SMALL_BYTES + 1
    with pytest.raises(Busy):
        await workers.offload(size, os._exit, 1)
    assert await workers.offload(size, os.getppid) == os.getpid()


def test_a_worker_in_the_middle_of_a_job_ends_with_the_gate():
    job = "import sys, time; print('working', file=sys.stderr, flush=True); time.sleep(100)"
    program = f"import asyncio, {workers.__name__} as w; asyncio.run(w.offload(2**20, exec, {job!r}))"
    with subprocess.Popen([sys.executable, "-c", program], stderr=subprocess.PIPE) as gate:
        assert gate.stderr.readline() == b"working\n"
        gate.kill()
        assert gate.communicate(timeout=PATIENCE) == (None, b"")  # the worker shares the pipe, which ends only with it


async def test_a_job_that_nobody_waits_for_holds_up_no_other(tmp_path):
    size, started = workers.SMALL_BYTES + 1, tmp_path / "started"
    job = asyncio.create_task(workers.offload(size, exec, f"open({str(started)!r}, 'w'); import time; time.sleep(100)"))
    await eventually(started.exists)
    job.cancel()
    async with asyncio.timeout(PATIENCE):
        assert await workers.offload(size, os.getppid) == os.getpid()
