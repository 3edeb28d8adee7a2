PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
BROWSER_TESTS := $(addprefix tests/dtsweep/report/,test_seen.py test_browser.py test_exploring.py)
REPORT_TESTS := $(BROWSER_TESTS) tests/dtsweep/report/test_paper.py
PRETEND_GPU_TESTS := tests/test_on_a_pretend_gpu.py
CLUSTER_TESTS := tests/clusters tests/dtsweep/launch/test_cluster.py

.PHONY: demo test lint pytest test-report test-pretend-gpu test-clusters gpu install benchmarks

demo: install
	$(BIN)/dtsweep run demo

test: install
	$(MAKE) --no-print-directory -j 2 lint pytest

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

pytest: install
	$(BIN)/python -m compileall -q dtcore sweeps
	$(BIN)/pytest -n 2 --dist loadgroup $(addprefix --ignore=,$(REPORT_TESTS) $(PRETEND_GPU_TESTS) $(CLUSTER_TESTS))

test-report: install
	$(BIN)/pytest -n 2 $(REPORT_TESTS)
	BROWSER_UNDER_TEST=firefox $(BIN)/pytest -n 2 $(BROWSER_TESTS)

test-pretend-gpu: install
	$(BIN)/pytest -n 2 $(PRETEND_GPU_TESTS)

test-clusters: install $(VENV)/oldest-ray
	$(BIN)/python tests/clusters/lab.py $(BIN)/pytest $(CLUSTER_TESTS)

$(VENV)/oldest-ray: | install
	$(BIN)/pip install --quiet --no-deps --target $@ ray==2.52.0

# It installs nothing, so that it works with no network. It uses $(PYTHON) if there is no $(VENV).
gpu:
	PYTHONPATH=$(CURDIR):$(CURDIR)/sweeps:$$PYTHONPATH $(or $(wildcard $(BIN)/python),$(PYTHON)) -m benchmarks.gpu_check

benchmarks: install
	$(BIN)/python -m benchmarks.speed --without bfloat16
	$(BIN)/python -m benchmarks.everything
	$(BIN)/python -m benchmarks.memory
	$(BIN)/python -m benchmarks.workers
	$(BIN)/python -m benchmarks.coverage
	$(BIN)/python -m benchmarks.coverage_effects
	$(BIN)/python -m benchmarks.search
	$(BIN)/python -m benchmarks.arrays
	$(BIN)/python -m benchmarks.scale
	$(BIN)/python -m benchmarks.driver
	$(BIN)/python -m benchmarks.saving
	$(BIN)/python -m benchmarks.report
	$(BIN)/python -m benchmarks.looped
	$(BIN)/python -m benchmarks.sudoku

install: $(VENV)/installed

$(VENV)/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable '.[lichess,wandb,dev]'
	@# Tests compare our data with this package's. Its own dependencies no longer build.
	$(BIN)/pip install --quiet --no-deps easy-to-hard-data==1.0.0
	@# On all cores, where pip uses one. A few files are for other Pythons and do not compile.
	$(BIN)/python -m compileall -qq -j 0 $(VENV)/lib || true
	touch $@
