"""The benchmark of the gate's calls really makes them, in each way. Nothing here judges a speed."""

from bench.calls import measure


async def test_each_way_is_timed_and_all_held_calls_reach_the_upstream(tmp_path, capsys):
    await measure(tmp_path, calls=1, in_flight=3)

    printed = capsys.readouterr().out
    assert all(way in printed for way in ("Directly", "`execute`", "`gate.call`", "`/mcp`"))
    assert "3 of them at the upstream" in printed
