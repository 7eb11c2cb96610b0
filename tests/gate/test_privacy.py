"""What the database holds, and the keys that open it."""

import pytest

from sayso_gate.model.keys import Cipher
from sayso_gate.rules.config import ConfigError
from tests.support.harness import SECRET_KEY, key_of
from tests.support.stored import decrypted_history, without_keys

NEW_KEY = "c3" * 32
PRIVATE = {"password": "correct-horse-battery", "content": "line\n" * 200 + "the-end-of-the-file"}


async def dump(gate):
    """All that is left for someone who has the keys."""
    return f"{await without_keys(gate.services.database)}\n{await decrypted_history(gate.services.database)}"


async def decrypted(gate, request):
    sealed = await gate.services.database.value("SELECT sealed FROM requests WHERE id = $1", request["id"])
    return gate.services.keys.cipher.decrypt(sealed, request["id"])


async def test_no_table_holds_a_secret_or_a_plain_digest(gate):
    request = await gate.approved(args=PRIVATE, metadata="resume-token-value")
    await gate.claim(request, claim_key="the-claim-key")
    tables = await dump(gate)
    assert request["id"] in tables
    hidden = [PRIVATE["password"], "the-end-of-the-file", "resume-token-value", "the-claim-key", key_of("agent")]
    for text in [*hidden, request["action_digest"].removeprefix("sha256:"), SECRET_KEY]:
        assert text not in tables
        assert text.encode().hex() not in tables


async def test_a_reviewer_sees_neither_a_secret_nor_a_hash_to_guess_it_from(gate):
    request = await gate.ask(args=PRIVATE)
    seen = await gate.get(request, who="first")
    assert seen["action"]["args"]["content"] == PRIVATE["content"]
    assert PRIVATE["password"] not in str(seen)
    assert seen["action_digest"] is None


async def test_every_ending_erases_the_action(gate):
    requests = rejected, withdrawn, finished, unreported, _ = [await gate.ask(args=PRIVATE) for _ in range(5)]
    assert b"correct-horse" in await decrypted(gate, rejected)
    await gate.decide(rejected, "reject")
    await gate.post(withdrawn, "withdraw")
    for request in (finished, unreported):
        await gate.decide(request)
        await gate.claim(request)
    await gate.post(finished, "outcome", {"ok": True})
    gate.clock.advance(86400)
    for request in requests:
        await gate.until(request, action=None)
        assert b"correct-horse" not in await decrypted(gate, request)


async def test_a_gate_with_other_keys_refuses_to_start(gate, open_gate):
    with pytest.raises(ConfigError, match="secret_keys: none of these keys fits"):
        await open_gate(secret_keys=[NEW_KEY])


@pytest.mark.parametrize("begun_before_the_upgrade", [False, True])
async def test_open_requests_outlast_a_retired_key_even_as_the_release_stored_them(
    gate, open_gate, begun_before_the_upgrade
):
    old, pending, approved = await gate.approved(), await gate.ask(), await gate.approved()
    if begun_before_the_upgrade:
        await open_gate(secret_keys=[NEW_KEY, SECRET_KEY])
    database = gate.services.database
    plain = gate.services.keys.cipher.decrypt(
        await database.value("SELECT sealed FROM requests WHERE id = $1", old["id"]), old["id"]
    )
    as_released = Cipher([bytes.fromhex(SECRET_KEY)]).encrypt(plain, old["id"])
    await database.fetch("UPDATE requests SET sealed = $2 WHERE id = $1", old["id"], as_released)
    await open_gate(secret_keys=[NEW_KEY, SECRET_KEY])

    rotated = await open_gate(secret_keys=[NEW_KEY])
    (await rotated.decide(pending, "reject")).expect(200)
    for request in (old, approved):
        assert (await rotated.claim(request)).expect(200)["request"]["action"] == request["action"]
