"""A grant for a run ends after its hour on every replica, however much it was used."""

from tests.support.clock import StillClock
from tests.support.inbox import Visitor


async def test_a_grant_given_in_the_inbox_ends_everywhere_after_its_hour(open_gate):
    clock = StillClock()
    one, other = [await open_gate(clock=clock) for _ in range(2)]
    visitor = await Visitor.signed_in(one)

    def read(gate, path):
        return gate.ask("read_file", {"path": path}, action={"workspace": "/data/x"}, workflow="w")

    async def is_listed():
        return (await visitor.get("/inbox/learned")).button("Revoke") is not None

    await visitor.press(await visitor.open(await read(one, "a")), "Allow")
    clock.advance(3599)
    used, unclaimed = await read(one, "b"), await read(other, "c")
    assert used["decided_by"] == unclaimed["decided_by"] == ["learned"]
    (await other.claim(used)).expect(200)
    assert await is_listed()

    clock.advance(1)
    late = [await read(one, "d"), await read(other, "e")]
    assert [request["status"] for request in late] == ["pending", "pending"]
    assert (await one.claim(unclaimed)).status == 409
    assert not await is_listed()

    await visitor.press(await visitor.open(late[0]), "Allow")
    assert (await read(other, "f"))["decided_by"] == ["learned"]
