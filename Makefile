PYTHON ?= python3
VENV ?= .venv
SCRIPTS := $(if $(filter Windows_NT,$(OS)),Scripts,bin)
BIN := $(VENV)/$(SCRIPTS)
RANDOM_MODELS := -m pytest -n 2 -m "stress or not stress" tests/test_random_models.py tests/test_reading_models.py \
	tests/test_wrappers.py tests/test_products.py tests/test_torch.py
# Set this to nothing where PyTorch's own index cannot be reached. Its default build also runs on the CPU.
CPU_TORCH ?= --torch-backend cpu

# Python then compiles only the modules that are imported, which saves over a minute. It must keep them, though.
unexport PYTHONDONTWRITEBYTECODE
INSTALL := $(BIN)/python -m pip install --quiet --no-compile
# Two processes already fill two cores, and the libraries' own threads would only contend.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/python -m pytest -n 2 --dist worksteal

.PHONY: reproduce bench bench-quick test test-slow docs lint stress stress-newest stress-oldest

reproduce: $(VENV)/installed
	$(BIN)/esvbench reproduce

# Each time, since a comparison counts only against the newest releases that this Python can install.
# The one exception is that shapiq's estimators need an XGBoost whose trees they read rightly.
bench: $(VENV)/installed
	$(INSTALL) --upgrade --upgrade-strategy eager --editable ".[peers,tree-peers,shapleig]"
	$(BIN)/esvbench run-peers --only speed --only cores --only features
	$(INSTALL) --upgrade --no-deps --target $(VENV)/for-shapiq "xgboost<3.5"
	PYTHONPATH=$(VENV)/for-shapiq $(BIN)/esvbench run-peers --only accuracy
	$(BIN)/esvbench plot

# `make bench-quick AGAINST=../esvbench-before` compares with another checkout. The test extra has XGBoost.
bench-quick: $(VENV)/installed-test
	$(BIN)/esvbench run-peers --only features $(if $(AGAINST),--against "$(AGAINST)")

test: $(VENV)/installed-test
	$(PYTEST) -m "not slow and not stress"

test-slow: $(VENV)/installed-test
	$(PYTEST) -m "slow and not stress"

docs: $(VENV)/installed
	$(BIN)/python docs/write_api.py

lint: $(VENV)/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

stress: stress-newest stress-oldest $(VENV)/installed-test
	$(BIN)/python -m pytest -m stress --ignore tests/test_random_models.py

stress-newest: $(VENV)/installed-uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(VENV)/newest
	$(BIN)/uv pip install --quiet --python $(VENV)/newest --editable ".[random-models]"
	OMP_NUM_THREADS=1 $(VENV)/newest/$(SCRIPTS)/python $(RANDOM_MODELS)

# imbalanced-learn does not install beside the newest scikit-learn.
stress-oldest: $(VENV)/installed-uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(VENV)/oldest
	$(BIN)/uv pip install --quiet --python $(VENV)/oldest --resolution lowest-direct --editable ".[random-models]"
	$(BIN)/uv pip install --quiet --python $(VENV)/oldest $(CPU_TORCH) imbalanced-learn torch
	OMP_NUM_THREADS=1 $(VENV)/oldest/$(SCRIPTS)/python $(RANDOM_MODELS)

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml | $(VENV)/pyvenv.cfg
	$(INSTALL) --editable .
	touch $@

$(VENV)/installed-%: pyproject.toml | $(VENV)/pyvenv.cfg
	$(INSTALL) --editable ".[$*]"
	touch $@
