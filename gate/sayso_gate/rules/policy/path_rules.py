"""Holds every path that an action touches against the deny and ask rules that test a path.

The gate has the rules and the client has the disk. So a path that the action names is judged here, and for those that
only the disk shows, each rule's tests become regular expressions that the client can try.
"""

import posixpath
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

from sayso_gate.model.json import Json
from sayso_gate.rules.config.conditions import RULE_VARIABLES, Condition
from sayso_gate.rules.config.policy import BUILT_IN_TOOLS
from sayso_gate.rules.policy.source import STRING, strings_in
from sayso_gate.rules.policy.touched import Touched

_ANY_PATH = ""  # as a regular expression
_NO_REAL_PATH = "/\x01"
_PATH_ARGUMENT = re.compile(
    rf"""(?P<has>\bhas\(args\.path\) | ["']path["']\s+in\s+args\b(?![.\[]))
       | (?P<path>(?<![\w.])args(?:\.path\b|\[["']path["']\])) | {STRING}""",
    re.X,
)
_USE_OF_TARGET = re.compile(
    rf"""{STRING} | //[^\n]* | (?<![\w.])(?P<target>target)\b
         (?: \.(?P<method>contains|startsWith|endsWith|matches)\(\s*(?P<argument>{STRING})\s*\)
           | \s*(?:[=!]=|in)\s*(?P<values>{STRING}|\[(?:\s*{STRING}\s*,?)*\s*\]) (?=\s*(?:[&|)?:]|\Z)) )?""",
    re.X,
)


@dataclass(frozen=True, slots=True)
class _Test:
    """One comparison of the target with a literal."""

    pattern: re.Pattern[str]
    start: str = ""  # of every path that passes it
    names_a_folder: bool = False

    def may_pass_beneath(self, folder: str, base: str) -> bool:
        """A relative `start` is taken from `base`."""
        folder, start = folder.rstrip("/") + "/", self.start and posixpath.join(base, self.start)
        return start.startswith(folder) or folder.startswith(start)

    def passes_in_another_case(self, path: str) -> bool:
        """On macOS and Windows, that is the same file."""
        as_folder = f"{path}/" if self.names_a_folder else path
        forms, any_case = (path, as_folder), re.compile(self.pattern.pattern, re.IGNORECASE)
        return any(map(any_case.search, forms)) and not any(map(self.pattern.search, forms))


@dataclass(frozen=True, slots=True)
class Finding:
    """What one rule makes of the paths."""

    holds: bool = False  # for a path that the action surely touches
    may_hold: bool = False  # for a path in its text
    may_hold_unseen: bool = False  # for a path that only the disk shows
    patterns: tuple[str, ...] = ()  # it holds for no path in the workspace that matches none of these


@dataclass(frozen=True, slots=True)
class PathRule:
    condition: Condition
    tests: tuple[_Test, ...] | None  # None if it uses the target in some other way
    is_relative: bool = False  # it tests `args.path`, which a requester may give from its workspace

    def find(self, touched: Touched, readings: Sequence[Json], workspace: str, *, as_file_tools: bool) -> Finding:
        """With `as_file_tools`, a rule for `read_file` also binds what another tool reads, and likewise for writes."""
        results: set[bool | None] = set()
        patterns: dict[str, None] = {}
        unseen, base = False, workspace if self.is_relative else ""
        for facts, named, beneath in _ways(touched, readings, as_file_tools):
            if self.condition.holds(facts) is not None:  # it is settled whatever the path
                continue
            # A rule such as "anything but src/" holds where none of its tests pass, so they do not bound it.
            tests = self.tests if self._holds(facts, _NO_REAL_PATH) is False else None
            if tests is None:
                results |= {None for path in named if self._holds(facts, path) is not False}
            else:
                results |= {self._holds(facts, form) for path in named for form in _forms(path, tests, base)}
                guesses = (form for path in touched.guessed for form in _forms(path, tests, base))
                results |= {None for form in guesses if self._holds(facts, form) is not False}
                results |= {None for path in named for test in tests if test.passes_in_another_case(path)}
            if not touched.is_complete:
                results.add(None)
            bounds = (_Test(re.compile(_ANY_PATH)),) if tests is None else tests
            unseen = unseen or any(test.may_pass_beneath(folder, base) for test in bounds for folder in beneath)
            patterns |= dict.fromkeys(test.pattern.pattern for test in bounds if test.may_pass_beneath(workspace, base))
        return Finding(True in results, None in results, unseen, tuple(patterns))

    def _holds(self, facts: Json, path: str) -> bool | None:
        return self.condition.holds(facts | {"target": path})


@lru_cache(maxsize=1024)
def path_rule(condition: Condition) -> PathRule | None:
    """None if it tests no path. `args.path` counts as the target."""
    source = _PATH_ARGUMENT.sub(lambda m: "true" if m["has"] else "target" if m["path"] else m[0], condition.source)
    is_relative = source != condition.source
    if is_relative:
        with suppress(ValueError):
            condition = Condition(source, RULE_VARIABLES)
    try:
        tests = tuple(test for use in _USE_OF_TARGET.finditer(condition.source) for test in _tests_of(use, is_relative))
    except (ValueError, re.error):
        return PathRule(condition, None)
    return PathRule(condition, tests, is_relative) if tests else None


def _tests_of(use: re.Match[str], is_relative: bool) -> Iterator[_Test]:
    if use["values"]:
        paths = (value for value in strings_in(use["values"]) if is_relative or value.startswith("/"))
        yield from (_Test(re.compile(rf"^{re.escape(path)}$"), path) for path in paths)
    elif use["method"]:
        [text] = strings_in(use["argument"])
        if use["method"] == "matches" and "[:" in text:
            raise ValueError("Python reads this class of characters otherwise")
        literal = re.escape(text)
        pattern = {"contains": literal, "startsWith": f"^{literal}", "endsWith": f"{literal}$"}.get(use["method"], text)
        start = text if use["method"] == "startsWith" else ""
        yield _Test(re.compile(pattern, re.ASCII), start, names_a_folder="/" in text)
    elif use["target"]:
        raise ValueError("the target is not compared with a literal")


def _forms(path: str, tests: Sequence[_Test], base: str) -> Iterator[str]:
    """Those that pass a further test: the path, the same from `base`, and each as a folder, with a final slash."""
    untried = list(tests)
    for spelling in dict.fromkeys([path, path.removeprefix(f"{base}/") if base else path]):
        for form in (spelling, f"{spelling}/"):
            passed = [
                test for test in untried if (form == spelling or test.names_a_folder) and test.pattern.search(form)
            ]
            if passed:
                untried = [test for test in untried if test not in passed]
                yield form


def _ways(
    touched: Touched, readings: Sequence[Json], as_file_tools: bool
) -> Iterator[tuple[Json, Sequence[str], Sequence[str]]]:
    """Each set of facts, less the target, with the paths and the searched folders to try it on."""
    for reading in readings:
        facts = {name: fact for name, fact in reading.items() if name != "target"}
        yield facts, [*touched.read, *touched.written], touched.beneath
        for name, tool in BUILT_IN_TOOLS.items():
            named, beneath = (touched.read, touched.beneath) if tool.effect == "read" else (touched.written, [])
            if as_file_tools and tool.path_arg and (named or beneath):
                yield facts | {"tool": name, "args": {}, "effect": tool.effect, "reversible": True}, named, beneath
