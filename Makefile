# The first Python on PATH that is new enough. Override it with `make PYTHON=...`.
PYTHON ?= $(shell for python in python3 python3.13 python3.12 python3.11; do \
	$$python -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$python && break; done)
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --constraint constraints.txt
PYTEST := OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadgroup --no-loadscope-reorder

.PHONY: install demo test quick chromium latex llama lint benchmark
install: .venv/.installed

demo: install
	$(BIN)/secondguess demo

# Of the many thousand modules that are installed, only those that the tests import get compiled, and only once.
test quick: PIP += --no-compile
test quick: export PYTHONDONTWRITEBYTECODE :=
test: .venv/.installed-dev
	$(MAKE) --jobs 2 --no-print-directory lint chromium latex llama
	$(PYTEST)

quick: lint
	$(PYTEST) -q -m "not browser and not slow"

chromium: .venv/.installed-dev
	$(BIN)/python -m scripts.chromium

# Only CI installs it. Elsewhere, the test that compiles the tables skips without it.
latex: chromium
	$(if $(CI),command -v pdflatex || $(BIN)/python -m scripts.debian texlive-latex-recommended)

# Likewise for the chat server.
llama: chromium
	$(if $(CI),command -v llama-server || test -e .venv/llama || micromamba create -qy -p $(CURDIR)/.venv/llama -c conda-forge 'llama.cpp=*=cpu*')

lint: .venv/.installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/.installed-dev
	$(PIP) --editable '.[benchmark]'
	$(BIN)/python -m benchmarks

$(BIN)/python:
	$(if $(PYTHON),,$(error secondguess needs Python 3.11 or later: run make PYTHON=/path/to/python))
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/python
	sh scripts/install_cpu_torch.sh $(BIN)/python
	$(PIP) --editable '.[images]'
	touch $@

.venv/.installed-dev: .venv/.installed
	$(PIP) --editable '.[dev]'
	touch $@
