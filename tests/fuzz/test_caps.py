"""The caps that the fuzz tests rely on stop a blow-up."""

import re
import sys

import pytest

from tests.support.fuzzing import OverCap, capped


def test_a_runaway_regular_expression_is_stopped():
    with pytest.raises(OverCap), capped(seconds=0.02):
        re.fullmatch("(a+)+", "a" * 100 + "b")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_a_runaway_allocation_is_stopped():
    with pytest.raises(MemoryError), capped(seconds=3):
        bytes(2**31)
