PYTHON ?= python3
BIN := .venv/bin
# pip does not compile an editable install, and Python may be told not to either.
COMPILE := $(BIN)/python -m compileall -q condor_tui scheduler_core

.PHONY: run test test-fast test-23 test-cgroups test-negotiator test-forecast lint bench fuzz screenshots

run: .venv/run.ready
	@$(BIN)/condor-tui --demo

test: .venv/test.ready
	$(BIN)/pytest -n 2 --dist loadfile $(PYTEST_ARGS)

test-fast: .venv/test.ready
	$(BIN)/pytest -n auto --dist worksteal tests/unit tests/tui tests/contracts $(PYTEST_ARGS)

test-23: .venv/test.ready
	REAL_CONDOR_SERIES=23 $(BIN)/pytest -n 2 --dist loadfile -m each_release $(PYTEST_ARGS)

test-cgroups: .venv/test.ready
	tools/cgroup-vm $(PYTEST_ARGS)

# The first seed and the number of scenarios.
SEEDS ?= 0 120
test-negotiator: .venv/test.ready
	$(BIN)/python -m tests.support.negotiator_trials $(SEEDS)

# The first seed and the number of workloads.
WORKLOADS ?= 1000 24
test-forecast: .venv/test.ready
	$(BIN)/python -m tests.support.forecast_trials $(WORKLOADS)

lint: .venv/lint.ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/test.ready
	$(BIN)/python -m benchmarks $(BENCH_ARGS)

fuzz: .venv/test.ready
	$(BIN)/python tools/fuzz $(FUZZ_ARGS)

screenshots: .venv/test.ready
	$(BIN)/python tools/screenshots

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/run.ready: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@$(COMPILE)
	@touch $@

.venv/%.ready: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[$*]'
	@$(COMPILE)
	@touch $@
