# Everything is installed inside the checkout: .venv for crewgate, .cache for the rest.
PYTHON ?= python3
BIN := .venv/bin
export UV_CACHE_DIR ?= $(CURDIR)/.cache/uv
export CREWGATE_CACHE_DIR ?= $(CURDIR)/.cache/crewgate

.PHONY: demo test quick newest lint mutation benchmarks soak real-model real-instrumentors docs constraints

demo: .venv/.installed
	$(BIN)/crewgate demo

# Many tests wait on a sandbox or a timeout, so three workers keep two cores busy.
test: .venv/.installed-dev
	$(BIN)/pytest -n 3 --dist loadfile --cov

quick: .venv/.installed-dev
	$(BIN)/pytest -n 2 -m "not crew and not docker and not slow"

# The tests that depend on them, on the newest CrewAI and DeepEval that install. It unpins .venv.
newest: .venv/.installed-dev
	$(BIN)/uv pip install --quiet --python .venv --upgrade-package deepeval deepeval
	@rm .venv/.installed
	version=$$(echo crewai | $(BIN)/uv pip compile --quiet --no-annotate - | grep '^crewai=='); \
	CREWGATE_TESTS_CREWAI=$${version#crewai==} $(BIN)/pytest -n 2 tests/crews tests/judge tests/worker

lint: .venv/.installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

mutation: .venv/.installed-dev
	$(BIN)/python -m tools.mutation

benchmarks: .venv/.installed-dev
	for name in gate_odds baseline_odds rough_provider html_report importing carrying speed; do \
		$(BIN)/python -m benchmarks.$$name || missed=1; \
	done; exit $${missed:-0}

soak: .venv/.installed-dev
	$(BIN)/python -m benchmarks.soak

# Downloads PyTorch and a 270 MB model, so it is no part of `make test`.
real-model: .venv/.installed-dev
	$(BIN)/pytest -s tests/real_model/smollm.py

# Installs OpenInference and OpenLLMetry. `make test` uses traces that they recorded earlier.
real-instrumentors: .venv/.installed-dev
	$(BIN)/pytest tests/importer/instrumented.py

docs: .venv/.installed-dev
	$(BIN)/python -m tools.reference
	$(BIN)/python -m tools.interface

constraints: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		pyproject.toml --group dev -o constraints.txt

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -c constraints.txt uv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python .venv --compile-bytecode -c constraints.txt -e .
	@touch $@

.venv/.installed-dev: .venv/.installed
	$(BIN)/uv pip install --quiet --python .venv --compile-bytecode -c constraints.txt --group dev
	@touch $@
