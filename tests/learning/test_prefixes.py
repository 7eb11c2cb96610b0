"""Which command prefixes an operator can opt in."""

import pytest
from pydantic import ValidationError

from sayso_gate.rules.config.policy import Learning


@pytest.mark.parametrize("prefix", ["sudo make", "/bin/bash", "sh -c", "python3", "rm -r build", "xargs", " "])
def test_a_wrapper_or_a_bare_interpreter_is_refused(prefix):
    with pytest.raises(ValidationError, match="name a task"):
        Learning(prefixes=[prefix])


def test_a_named_task_is_accepted():
    tasks = ("pytest", "python -m pytest", "make test", "bash scripts/check.sh")
    assert Learning(prefixes=tasks).prefixes == tasks
