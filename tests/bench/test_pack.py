"""The benchmark of the audit pack really writes and verifies one. Nothing here judges a speed."""

from bench.pack import measure


async def test_it_packs_as_many_events_as_asked(tmp_path, capsys):
    await measure(tmp_path, events=10)

    assert "The pack is intact: 5 requests and 10 events" in capsys.readouterr().out
