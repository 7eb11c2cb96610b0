"""The architecture page describes the code as it is."""

import pkgutil
import re

from sayso_gate.model.lifecycle import TRANSITIONS
from tests.docs.manual import ROOT, blocks, code_spans

LAYERS = ("bot/sayso_bot", "gate/sayso_gate")
PAGE = ROOT / "docs" / "internals" / "architecture.md"


def test_the_diagram_is_the_table_of_transitions():
    [diagram] = (block for block in blocks("mermaid", pages=[PAGE]) if block.text.startswith("stateDiagram"))
    drawn = []
    for arrow in diagram.text.splitlines()[1:]:
        before, after, moves = re.fullmatch(r" *(\w+) --> (\w+): (.+)", arrow).groups()
        drawn += [(before, move, after) for move in moves.split(", ")]

    allowed = [(before, move, after) for before, moves in TRANSITIONS.items() for move, after in moves.items()]
    assert sorted(drawn) == sorted(allowed)


def test_each_function_on_a_way_is_defined_in_the_file_beside_it():
    stops = re.findall(r"^\d+\. `([\w.]+)` in `\w+/([\w/]+)\.py`", PAGE.read_text("utf-8"), re.MULTILINE)
    assert stops
    for name, file in stops:
        module = file.replace("/", ".")
        found = pkgutil.resolve_name(f"{module}:{name}")
        assert getattr(found, "callback", found).__module__ == module  # a click command wraps its function


def test_every_folder_of_the_upper_layers_is_described():
    packages = [init.parent for layer in LAYERS for init in (ROOT / layer).glob("*/__init__.py")]
    assert {f"{package.name}/" for package in packages} - set(code_spans(PAGE)) == set()
