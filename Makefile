PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt $(PIP_FLAGS)
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal
LATEST := .venv-latest

.PHONY: setup study check test test-all lint pytest docs test-latest peers

setup: .venv/.installed

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) --editable .
	touch $@

.venv/.test-tools: .venv/.installed
	$(INSTALL) --editable '.[test]'
	touch $@

study: setup
	$(BIN)/python -m src.train -m method=mcd,bbb,vi noise.rate=0,0.1,0.2,0.3,0.4,0.5
	$(BIN)/python -m src.report

# For use while working: the linters, and the tests that are not marked slow.
check: lint
	$(PYTEST) -m 'not slow'

test: lint docs pytest

lint: .venv/.test-tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/python -m tests.lint_docstrings

pytest: .venv/.test-tools
	$(PYTEST) -m 'not exhaustive'

test-all: lint docs
	$(PYTEST)

docs: .venv/.test-tools
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build --strict

# A plain `pip install .`, which takes the newest versions that pyproject.toml allows, and a short
# path through every command. Choose the interpreter as in: make test-latest PYTHON=python3.13
test-latest:
	$(PYTHON) -m venv --clear $(LATEST)
	$(LATEST)/bin/python -m pip install --quiet $(PIP_FLAGS) . hypothesis pytest
	$(LATEST)/bin/python -m pip list | grep -iE '^(hydra-core|joblib|mlflow|pytensor|scikit-learn|torch) '
	$(LATEST)/bin/pytest tests/test_commands.py tests/model/test_trees.py \
		tests/released/test_models.py tests/released/test_review.py

# These two ask for torchvision or Lightning, which the parts that are compared never use.
peers: setup
	$(INSTALL) --editable '.[peers]'
	$(INSTALL) --no-deps bayesian-torch==0.5.0 torch-uncertainty==0.13.0 einops
