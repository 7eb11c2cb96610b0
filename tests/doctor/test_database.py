"""The database, its keys, and the work that waits in it."""

from sayso_bot.server.process import database_url as database_url_of
from sayso_bot.server.process import services_on
from sayso_bot.server.settings import read_config
from sayso_gate.engine.clock import Clock
from tests.support.harness import PEOPLE, idle_services
from tests.support.postgres import connected

_JOB = """INSERT INTO outbox (kind, lane, flow, payload, failure, created_at, due_at)
          VALUES ($1, $2, '', '{}', $3, now() - $4::text::interval, 'infinity')"""
_OLD_EVENT = "INSERT INTO audit_events (at, kind, content) VALUES (now() - interval '1 hour', 'created', '{}')"


async def test_a_healthy_gate_passes(doctor, gate):
    await gate.approved()
    report = await doctor.beside(gate, PEOPLE)
    assert not report.failures
    assert all(report.shows("ok", subject) for subject in ("gate", "database", "keys", "deliveries", "audit"))


async def test_a_database_that_is_down_fails_without_showing_its_password(doctor):
    for port in (doctor.closed_port, "no-number"):
        report = await doctor(PEOPLE, database=f"postgresql://sayso:hidden-word@127.0.0.1:{port}/sayso")
        assert report.shows("failed", "database", "check `database`")
        assert "hidden-word" not in str(report)


async def test_an_empty_database_is_not_migrated(doctor, new_database):
    url = new_database(migrated=False)
    assert (await doctor(PEOPLE, database=url)).shows("warning", "database", "migration")
    async with connected(url) as connection:
        assert await connection.fetchval("SELECT count(*) FROM pg_tables WHERE schemaname = 'public'") == 0


async def test_a_newer_database_fails(doctor, database_url):
    async with connected(database_url) as connection:
        await connection.execute("INSERT INTO schema_migrations VALUES (9999, '9999_later.sql', '')")
    assert (await doctor(PEOPLE, database=database_url)).shows("failed", "database", "Upgrade Sayso")


async def test_the_doctor_ties_no_key_to_a_database_and_sees_a_wrong_one(doctor, database_url):
    assert (await doctor(PEOPLE, database=database_url, key="11" * 32)).shows("ok", "keys")
    async with idle_services(database_url, doctor.home):
        assert (await doctor.again()).shows("failed", "keys", "fits this database")


async def test_a_seal_that_no_key_signed_fails(doctor, database_url):
    async with idle_services(database_url, doctor.home) as services:
        await services.database.fetch("INSERT INTO audit_seals VALUES (1, $1, $1, $2)", bytes(32), bytes(64))
    assert (await doctor(PEOPLE, database=database_url)).shows("failed", "keys", "last seal")


async def test_a_lost_key_file_fails_and_is_not_replaced(doctor):
    config, home = read_config(doctor.write(PEOPLE)), doctor.home
    async with database_url_of(config, home) as url, services_on(url, config, home, Clock(), upgrade=True):
        assert (await doctor.again()).shows("ok", "keys", "fit")
    (doctor.home / "secret.key").unlink()
    assert (await doctor.again()).shows("failed", "keys", "is missing")
    assert not (doctor.home / "secret.key").exists()


async def test_deliveries_warn_while_they_are_retried_and_fail_once_overdue(doctor, gate):
    await gate.services.database.fetch(_JOB, "callback", "callback:agent:hook", "the receiver answered 500", "1 hour")
    await gate.services.database.fetch(_JOB, "card", "slack:C1", "Slack answered HTTP 503", "1 second")
    await gate.services.database.fetch(_JOB, "card", "slack:C2", None, "1 second")
    report = await doctor.beside(gate, PEOPLE)
    assert report.shows("failed", "deliveries", "60 min: the receiver answered 500")
    assert report.shows("warning", "deliveries", "slack:C1")
    assert len(report.about("deliveries")) == 2


async def test_unsealed_events_fail_only_while_a_gate_should_be_sealing(doctor, gate, new_database):
    async with connected(url := new_database()) as connection:
        await connection.execute(_OLD_EVENT)
    assert (await doctor(PEOPLE, database=url)).shows("warning", "audit", "sayso serve")
    report = await doctor(PEOPLE, database=url, listen=gate.url.removeprefix("http://"))
    assert report.shows("failed", "audit", "60 min")


async def test_learning_on_hold_is_a_warning_until_it_is_confirmed(doctor, gate):
    await gate.decide(await gate.ask("read_file", {"path": "a.txt"}, action={"workspace": "/work"}))
    await gate.services.hold.begin()
    assert (await doctor.beside(gate, PEOPLE)).shows("warning", "learning", "sayso learned confirm")
    await gate.services.hold.confirm()
    assert not (await doctor.again()).about("learning")
