PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/$(if $(filter Windows_NT,$(OS)),Scripts,bin)

.PHONY: reproduce bench test lint stress

reproduce: $(VENV)/installed
	$(BIN)/esvbench reproduce

# Each time, since a comparison counts only against the newest releases that this Python can install.
bench: $(VENV)/installed
	$(BIN)/python -m pip install --quiet --upgrade --upgrade-strategy eager --editable ".[peers,tree-peers]"
	$(BIN)/esvbench run-peers
	$(BIN)/esvbench plot

# Two processes already fill two cores, and the libraries' own threads would only contend.
test: $(VENV)/installed-test
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -n 2 --dist worksteal

lint: $(VENV)/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

stress: $(VENV)/installed-test
	$(BIN)/python -m pytest -m stress

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/installed-%: $(VENV)/installed
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
