"""A transition lands whole or not at all, on the right version and on its own side of the deadline."""

import asyncio

import asyncpg
import pytest
from msgspec.structs import replace

from sayso_bot.server.settings import read_config
from sayso_gate.model.action import Action
from sayso_gate.model.change import Guards, Job
from sayso_gate.model.errors import Busy
from sayso_gate.model.request import Contents
from sayso_gate.rules.transitions.create import Asked, assess_asked, create, draft
from sayso_gate.rules.transitions.stages import on_timer
from sayso_gate.rules.transitions.waiters import withdraw
from sayso_storage import epochs
from sayso_storage.audit.chain import Seal
from sayso_storage.people.sign_ins import Allowed
from tests.support.harness import AGENT, PEOPLE, idle_services
from tests.support.waiting import eventually

STATE = """SELECT (SELECT version FROM requests), (SELECT count(*) FROM audit_events), (SELECT count(*) FROM outbox),
                  (SELECT sum(open) FROM requester_loads)"""
AS_CREATED = (1, 1, 0, 1)


@pytest.fixture
async def services(database_url, sayso_home):
    async with idle_services(database_url, sayso_home) as services:
        yield services


@pytest.fixture
async def change(services):
    """The withdrawal of a new request, with one event and one job."""
    request, _ = await services.submissions.submit(Asked(caller=AGENT, contents=Contents(action=Action("t", {}))))
    return replace(
        withdraw(services.rights.context(), request), jobs=(Job(kind="card", lane="chat", flow="update", payload={}),)
    )


async def state(services):
    return tuple((await services.database.fetch(STATE))[0])


async def test_a_change_lands_once_with_its_event_and_job(services, change):
    assert [await services.requests.store.commit(change) for _ in range(2)] == ["landed", "rival"]
    assert await state(services) == (2, 2, 1, 0)


@pytest.mark.parametrize("table", ["audit_events", "outbox"])
async def test_nothing_lands_if_one_row_cannot_be_written(services, change, table):
    await services.database.fetch(f"ALTER TABLE {table} ADD CHECK (false) NOT VALID")
    with pytest.raises(asyncpg.CheckViolationError):
        await services.requests.store.commit(change)
    assert await state(services) == AS_CREATED
    assert (await services.requests.load(change.after.id)).status == "pending"


async def test_only_a_timer_lands_after_the_deadline_and_never_before_it(services, change):
    timer = on_timer(services.rights.context(), change.before)
    assert await services.requests.store.commit(timer) == "deadline"
    services.clock.advance(86400)
    assert await services.requests.store.commit(change) == "deadline"
    assert await state(services) == AS_CREATED
    assert await services.requests.store.commit(timer) == "landed"


async def test_a_change_that_was_judged_by_other_rights_does_not_land(services, change, sayso_home):
    (sayso_home / "fewer.toml").write_text(PEOPLE.replace("second", "third"))
    await services.epochs.put_in_force(read_config(sayso_home / "fewer.toml"))
    assert await services.requests.store.commit(change) == "outdated"
    assert await services.database.value("SELECT version FROM requests") == 1


async def test_a_commit_that_waits_for_an_epoch_to_open_does_not_slip_past_it(services, change):
    async with epochs.locked(services.database) as locked:
        allowed = Allowed(["first"], True, [])
        await locked.open(epochs.Epoch(2**62, b"other rights"), b"", allowed, None, services.clock.now())
        committing = services.requests.store.commit(change)
        await eventually(lambda: services.database.value("SELECT count(*) FROM pg_locks WHERE NOT granted"))
    assert await committing == "outdated"


async def test_a_change_that_rules_out_lost_history_does_not_land_after_it(services, change):
    store = services.requests.store
    store.required_head = lambda: Seal(1, b"", b"a head that the trail lacks", b"")
    assert await store.commit(change.guarded(unrewound=True)) == "rewound"
    await services.database.fetch("INSERT INTO audit_seals VALUES (1, '', 'of another history', '')")
    assert await store.commit(change.guarded(unrewound=True)) == "rewound"
    store.required_head = lambda: Seal(1, b"", b"of another history", b"")
    await services.database.fetch("INSERT INTO limits_hold VALUES (true)")
    assert await store.commit(change.guarded(unheld=True)) == "rewound"
    assert await services.database.value("SELECT version FROM requests") == 1
    assert await store.commit(change.guarded(unrewound=True)) == "landed"


async def test_each_new_request_of_a_batch_gets_its_own_result(services):
    context = services.rights.context()
    asked = Asked(caller=AGENT, contents=Contents(action=Action("t", {})))

    def new(**fields):
        change = create(context, asked, draft(context, asked, assess_asked(context, asked)))
        return services.requests.store.commit(replace(change, guards=Guards(context.epoch, max_open=3), **fields))

    assert await new(idempotency_hash=b"key", rejoin_hash=b"call") == "landed"
    batch = new(idempotency_hash=b"key"), new(rejoin_hash=b"call"), new(), new(), new()
    assert await asyncio.gather(*batch) == ["duplicate", "duplicate", "landed", "landed", "too_many_open"]


async def test_a_change_that_never_lands_is_given_up(services, change):
    await services.database.fetch("CREATE FUNCTION skip() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END'")
    await services.database.fetch("CREATE TRIGGER skip BEFORE UPDATE ON requests FOR EACH ROW EXECUTE FUNCTION skip()")
    with pytest.raises(Busy, match="Repeat the call"):
        await services.submissions.withdraw(AGENT, change.after.id)
