# Needs only Python 3.11+ and make. Everything is installed into .venv.

PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
DRILLS := tests/chaos tests/demo tests/bench
APART := $(DRILLS) tests/browser tests/guides tests/upgrade tests/hosts tests/service

.PHONY: install run test test-browser test-drills test-guides test-install test-upgrade test-hosts test-service test-postgres lint bench chaos guards fuzz picture constraints

install: $(INSTALLED)

# Options pass through ARGS: make run ARGS="--config sayso.toml"
run: $(INSTALLED)
	@exec $(BIN)/sayso serve $(ARGS)

test: $(INSTALLED)
	$(BIN)/pytest --numprocesses 4 --dist loadfile --no-loadscope-reorder $(addprefix --ignore=,$(APART)) $(ARGS)

# The inbox in headless Chromium.
test-browser: $(INSTALLED)
	$(BIN)/pytest --numprocesses 2 --dist loadfile tests/browser $(ARGS)

# Short forms of the chaos run, the demo and the benchmark. They must also fail on a gate with a guard taken out.
test-drills: $(INSTALLED)
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(DRILLS) $(ARGS)

# Follows each page of docs/guides, block by block, in a temporary home.
test-guides: $(INSTALLED)
	$(BIN)/pytest --numprocesses 2 tests/guides $(ARGS)

# Installs from wheels and from a git URL, outside the checkout, and follows the README. Port 8470 must be free.
test-install: $(INSTALLED)
	$(BIN)/python -m tests.install

# Earlier releases, taken from git history, fill a database and a backup for today's code to take over.
test-upgrade: $(INSTALLED)
	$(BIN)/pytest tests/upgrade $(ARGS)

# The real Codex, Gemini CLI and opencode, with a scripted model and no network. Needs Linux, and npm to install them.
test-hosts: $(INSTALLED)
	tests/hosts/with-hosts $(BIN)/python -m pytest tests/hosts $(ARGS)

# `sayso service`, with throwaway accounts and a stand-in for systemd. It needs root.
test-service: $(INSTALLED)
	$(if $(filter 0,$(shell id -u)),,sudo) $(BIN)/python -B -m pytest -p no:cacheprovider tests/service $(ARGS)

# The same tests on another Postgres, in a temporary cluster: make test-postgres PG_BIN=/usr/lib/postgresql/15/bin
test-postgres: $(INSTALLED)
	tests/support/with-postgres "$(PG_BIN)" $(MAKE) test

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(INSTALLED)
	$(BIN)/python -m bench $(ARGS)

chaos: $(INSTALLED)
	$(BIN)/python -m bench.chaos $(ARGS)

# The chaos run must fail without any one of the gate's guards.
guards: $(INSTALLED)
	$(BIN)/python -m bench.chaos.guards $(ARGS)

# The parsers' fuzz tests at length: make fuzz SEED=7 EFFORT=100. EFFORT multiplies the examples of `make test`.
fuzz: SEED ?= 1
fuzz: EFFORT ?= 30
fuzz: $(INSTALLED)
	FUZZ_EFFORT=$(EFFORT) $(BIN)/pytest --hypothesis-seed=$(SEED) --timeout=0 tests/fuzz $(ARGS)

picture: $(INSTALLED)
	$(BIN)/pytest tests/browser/picture.py

# Pins the newest versions that pyproject.toml allows. Run it with the oldest supported Python.
constraints:
	rm -rf build/constraints
	$(PYTHON) -m venv build/constraints
	build/constraints/bin/python -m pip install --quiet --disable-pip-version-check --editable '.[dev]'
	build/constraints/bin/python -m pip freeze --exclude-editable > build/constraints/pins
	{ echo '# Written by `make constraints`.'; cat build/constraints/pins; } > constraints.txt
	rm -rf build/constraints

$(INSTALLED): pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[dev]'
	@touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Sayso needs Python 3.11 or newer. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
