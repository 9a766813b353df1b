PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt
LOWEST := .venvs/lowest
QUICK := -m pytest -q --numprocesses=3 --dist=worksteal -m "not programs and not slow"
NPM_DIRS := conformance/clients tests/assistant_ui tests/browser/runtime tests/mcp tests/models \
	tests/signin

export COPILOTKIT_TELEMETRY_DISABLED := true
export DO_NOT_TRACK := 1
export SCARF_ANALYTICS := false
# The tests start hundreds of processes, each of which would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo example payments quick lowest test lint conformance recipes benchmark chaos live
.PHONY: programs javascript

demo: .venv/.product
	@$(BIN)/agui-hitl demo

example: .venv/.product examples/copilotkit/dist
	$(BIN)/python examples/copilotkit/server.py

# An open inbox holds a stream, which would otherwise keep Ctrl-C waiting.
payments: .venv/.payments
	$(BIN)/uvicorn app:app --app-dir examples/payments --no-access-log --timeout-graceful-shutdown 2 $(ARGS)

# The tests that need only Python and are fast. tests/conftest.py says which those are.
# They often wait for a socket or a timer, so three processes suit two cores.
quick: .venv/.dev
	$(BIN)/python $(QUICK) $(ARGS)

# The quick tests and those of sign-in, at the lowest versions that pyproject.toml allows.
# No test of a model is quick, and some import extras that this environment lacks.
# The state machines would take a third of the time, and use the libraries as the others do.
lowest: $(LOWEST)/.installed
	$(LOWEST)/bin/python $(QUICK) --ignore=tests/models --ignore-glob='*/test_state_machine*'
	$(LOWEST)/bin/python -m pytest -q -m "not programs" tests/access/test_jwt.py

# These tests also wait for servers and browsers, so they get a fourth process.
# Narrow it with, for example: make test ARGS=tests/service
test: programs .venv/.dev javascript
	$(BIN)/python -m pytest -q --numprocesses=4 --dist=loadfile $(ARGS)

lint: .venv/.dev node_modules
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm run lint --workspace react

conformance: .venv/.dev
	$(BIN)/python -m conformance --target agui-hitl $(ARGS)

# Runs docs/frameworks.md against the real frameworks, which it installs into .venvs/recipes.
recipes: .venv/.dev
	$(BIN)/python -m tests.recipes $(ARGS)

benchmark: programs .venv/.dev
	$(BIN)/python -m benchmarks $(ARGS)

chaos: programs .venv/.dev
	$(BIN)/python -m tests.faults.chaos $(ARGS)

# Checks the provider that the environment names. It makes real requests, so CI never runs it.
live: .venv/.dev
	$(BIN)/python -m tests.live $(ARGS)

programs:
	@sh .ci/install-programs

javascript: examples/copilotkit/dist $(NPM_DIRS:%=%/node_modules)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed. Name it with: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/.product: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing agui-hitl into .venv"
	@$(PIP) --editable .
	@touch $@

.venv/.payments: .venv/.product
	@$(PIP) 'sqlalchemy[asyncio]' aiosqlite
	@touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing agui-hitl and its test tools into .venv"
	@$(PIP) --editable '.[dev]'
	@touch $@ .venv/.product

$(LOWEST)/.installed: pyproject.toml constraints.txt .ci/lowest.py
	@echo "Installing the lowest versions that agui-hitl allows into $(LOWEST)"
	@$(PYTHON) -m venv --clear $(LOWEST)
	@$(PYTHON) .ci/lowest.py $(LOWEST)
	@$(LOWEST)/bin/python -m pip install --quiet --no-compile --editable . \
		--requirement $(LOWEST)/requirements.txt --constraint $(LOWEST)/constraints.txt
	@touch $@

%/node_modules: %/package-lock.json
	cd $* && npm ci --no-audit --no-fund
	@touch $@

# react/ and the example are one npm workspace, so that CopilotKit is installed once.
node_modules: package-lock.json
	npm ci --ignore-scripts --no-audit --no-fund
	@touch $@

examples/copilotkit/dist: node_modules $(shell find react/src examples/copilotkit/src -type f) \
		$(wildcard $(addprefix examples/copilotkit/,*.html orders.json vite.config.ts))
	cd examples/copilotkit && npm run build
	@touch $@
