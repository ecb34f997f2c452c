PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Without cached bytecode, each of the tests' many processes would compile LangGraph anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run quick test lint benchmarks

run: $(VENV)/installed
	$(BIN)/graph-inspector open $(ARGS)

quick: $(VENV)/installed
	$(BIN)/pytest -n auto --dist worksteal -q -m "not slow" $(ARGS)

test: $(VENV)/installed
	$(BIN)/pytest -n auto --dist worksteal $(ARGS)

lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmarks: $(VENV)/installed
	$(BIN)/python -m benchmarks $(ARGS)

$(VENV)/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
