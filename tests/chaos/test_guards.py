"""The chaos run fails on a gate that has lost a guard. `make guards` tries each of them alone."""

import pytest

from bench.chaos.guards import GUARDS, ROOT, first_violation, run_without


def test_the_run_names_the_promise_of_each_guard_that_is_taken_out(tmp_path):
    guards = [GUARDS["single use"], GUARDS["digest"], GUARDS["limit"]]  # their promises differ, so one run will do

    run = run_without(guards, tmp_path)

    assert run.returncode == 1
    for guard in guards:
        assert f"({guard.story}," in (first_violation(guard.promise, run.stdout) or ""), run.stderr + run.stdout


@pytest.mark.parametrize("name", GUARDS)
def test_each_cut_still_fits_the_source(name):
    for cut in GUARDS[name].cuts:
        source = (ROOT / cut.file).read_text()
        assert cut.made_in(source) != source


def test_a_cut_that_no_longer_fits_is_an_error():
    with pytest.raises(LookupError, match="must be written anew"):
        GUARDS["digest"].cuts[0].made_in("")
