PYTHON ?= python3
# The tested build. Any torch from 2.11 on that is already in .venv is kept.
TORCH ?= torch==2.13.0
BIN := .venv/bin
PYTHON_ERROR := $(PYTHON) is older than Python 3.11. Choose a newer one, as in: make run PYTHON=python3.12
PIP_INSTALL := $(BIN)/python -m pip install --quiet
INSTALL_TORCH := $(BIN)/python -c "import torch" 2>/dev/null || $(PIP_INSTALL) $(TORCH)

.PHONY: run install test test-gpu lint browser

run: .venv/dashboard-installed
	$(BIN)/oplab serve

install: .venv/installed

$(BIN)/python:
	@$(PYTHON) -c "import sys; sys.version_info >= (3, 11) or sys.exit('$(PYTHON_ERROR)')"
	$(PYTHON) -m venv .venv

# A platform may lack a wheel of the tested torch, or of an SBML library. Neither stops the dashboard.
.venv/dashboard-installed: pyproject.toml | $(BIN)/python
	-$(INSTALL_TORCH)
	$(PIP_INSTALL) --editable .
	-$(PIP_INSTALL) --prefer-binary --editable ".[sbml]"
	touch $@

.venv/installed: pyproject.toml | $(BIN)/python
	-$(INSTALL_TORCH)
	$(PIP_INSTALL) --editable ".[sbml,cluster,test]"
	touch $@ .venv/dashboard-installed

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Without a browser the page tests skip, and say how to get one.
browser: install
	@command -v chromium || command -v google-chrome \
		|| PLAYWRIGHT_DOWNLOAD_CONNECTION_TIMEOUT=10000 $(BIN)/playwright install --only-shell chromium \
		|| { test "$$(id -u)" = 0 && apt-get update -qq && apt-get install -y -qq chromium >/dev/null; } \
		|| echo "No browser could be installed."

test: lint browser
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

# GPU_PYTHON may name an environment that already has a CUDA build of torch and the dependencies.
GPU_PYTHON ?= $(BIN)/python

test-gpu:
	$(GPU_PYTHON) -c "import torch; assert torch.cuda.is_available(), 'torch cannot use a GPU.'"
	$(GPU_PYTHON) -m pytest -m gpu --numprocesses 4 tests/gpu
	$(GPU_PYTHON) benchmarks/devices.py agreement
