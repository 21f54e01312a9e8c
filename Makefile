PYTHON ?= python3
BIN := .venv/bin

.PHONY: bench check-wheel install demo test faults lint lock mutants reference services services-stop

install: .venv/installed

.venv/installed: requirements.lock pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	test -x $(BIN)/uv || $(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --requirement requirements.lock
	$(BIN)/uv pip install --quiet --python $(BIN)/python --no-deps --editable .
	touch $@

demo: install
	$(BIN)/oxywatch demo

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint
	$(BIN)/pytest --numprocesses 2 --dist loadfile

check-wheel: install
	$(BIN)/python -m scripts.check_wheel

faults: install
	FAULTS=long $(BIN)/pytest tests/faults/test_kafka_faults.py tests/faults/test_embedded_faults.py \
		tests/faults/never_quiet

BENCH := .services/bench-venv

$(BENCH)/installed: benchmarks/requirements.lock | install
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(BENCH)
	$(BIN)/uv pip install --quiet --python $(BENCH)/bin/python --requirement $<
	$(BIN)/uv pip install --quiet --python $(BENCH)/bin/python --no-deps --editable .
	touch $@

bench: $(BENCH)/installed
	$(BENCH)/bin/python -m benchmarks $(ARGS)

MUTANTS := .services/mutants

# mutmut 3.7 reads a private attribute that pytest 9.2 dropped.
$(MUTANTS)/venv/installed: requirements.lock | install
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(@D)
	$(BIN)/uv pip install --quiet --python $(@D)/bin/python --requirement $<
	$(BIN)/uv pip install --quiet --python $(@D)/bin/python 'mutmut==3.7.0' 'pytest<9.2'
	touch $@

# Works on a copy, and lists the survivors. ARGS narrows it, as in ARGS="'*.pump_runs.*'".
mutants: $(MUTANTS)/venv/installed
	rm -rf $(MUTANTS)/copy && mkdir $(MUTANTS)/copy
	cp -R oxywatch tests pyproject.toml $(MUTANTS)/copy
	cd $(MUTANTS)/copy && ../venv/bin/mutmut run --max-children 1 $(ARGS)
	cd $(MUTANTS)/copy && ../venv/bin/mutmut results | sed '/not checked/d'

services:
	$(PYTHON) -m scripts.services start

services-stop:
	$(PYTHON) -m scripts.services stop

reference: install
	$(BIN)/python scripts/reference.py
	$(BIN)/oxywatch schemas --out docs/schemas

lock:
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --all-extras --group dev \
		--no-header --no-annotate pyproject.toml --output-file requirements.lock
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --all-extras --group bench \
		--no-header --no-annotate pyproject.toml --output-file benchmarks/requirements.lock
