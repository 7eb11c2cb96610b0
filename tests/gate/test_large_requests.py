"""Large requests are worked on in another process, and answer just as small ones do."""

from sayso_gate.engine import masked_contents, workers
from tests.support.inbox import Visitor

FILLER = "a line of a long file\n" * (workers.SMALL_BYTES // 20)
TOKEN = "ghp_" + "a1B2c3D4e5F6" * 3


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
