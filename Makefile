PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt $(PIP_FLAGS)

.PHONY: setup study test lint pytest peers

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

test: lint pytest

lint: .venv/.test-tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

pytest: .venv/.test-tools
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

# bayesian-torch asks for torchvision, which its linear layers never use.
peers: setup
	$(INSTALL) --editable '.[peers]'
	$(INSTALL) --no-deps bayesian-torch==0.5.0
