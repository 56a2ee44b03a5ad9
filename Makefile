# Every target first sets up what it needs in .venv, at the versions of constraints.txt.
PYTHON ?= python3
VENV ?= .venv
WORKERS ?= 2
ARGS ?=

BIN := $(if $(filter /%,$(VENV)),,$(CURDIR)/)$(VENV)/bin
RUN := PATH="$(BIN):$$PATH"
INSTALL := "$(BIN)/python" -m pip install -qq --disable-pip-version-check --constraint constraints.txt --editable

.PHONY: help run test test-slow lint test-faults test-olm test-deployment test-traffic test-conformance bench soak soak-traffic

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  make %-17s %s\n", $$1, $$2}' Makefile

run: $(VENV)/.product ## A local control plane, NATS and all services; ARGS="--mode olm" or "--once"
	@GATEWRIGHT_PROFILE=$${GATEWRIGHT_PROFILE:-kubernetes} exec "$(BIN)/gatewright" sandbox $(ARGS)

test: $(VENV)/.dev ## Unit and integration tests; ARGS go to pytest
	$(RUN) python -m pytest -n $(WORKERS) --dist loadfile -m "not slow" $(ARGS)

test-slow: $(VENV)/.dev ## The longer integration tests: fleets, migration, the browser
	$(RUN) python -m pytest -n $(WORKERS) --dist loadfile -m slow $(ARGS)

lint: $(VENV)/.dev ## ruff, strict mypy and the import rules
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy
	$(RUN) lint-imports

test-faults: $(VENV)/.dev ## Kill, freeze and cut off each part
	$(RUN) python -m pytest tests/faults $(ARGS)

test-olm: $(VENV)/.dev ## OLM mode against the real OLM, when given its programs
	$(RUN) tests/olm/run $(ARGS)

test-deployment: $(VENV)/.dev ## The image, the Compose stack and the chart; needs root on Debian
	$(RUN) tests/deployment/run $(ARGS)

test-traffic: $(VENV)/.dev ## Real requests through real Istio, while things change; needs root on Debian
	$(RUN) tests/traffic/run traffic $(ARGS)

test-conformance: $(VENV)/.dev ## Gateway API's conformance suite, when given its programs
	$(RUN) tests/traffic/run conformance $(ARGS)

bench: $(VENV)/.dev ## The benchmarks
	$(RUN) python -m benchmarks $(ARGS)

soak: $(VENV)/.dev ## Random faults for a long time
	$(RUN) python -m tests.faults.soak $(ARGS)

soak-traffic: $(VENV)/.dev ## 20 minutes of good and bad upgrades under real traffic; needs root on Debian
	$(RUN) tests/traffic/run soak $(ARGS)

$(VENV)/bin/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' \
		|| { echo 'Gatewright needs Python 3.11 or later. Name one with: make PYTHON=python3.11 $(MAKECMDGOALS)'; exit 1; }
	@$(PYTHON) -m venv "$(VENV)"

$(VENV)/.product: pyproject.toml constraints.txt | $(VENV)/bin/pip
	@echo "Installing Gatewright into $(VENV)"
	@$(INSTALL) .
	@touch "$@"

$(VENV)/.dev: pyproject.toml constraints.txt | $(VENV)/bin/pip
	@echo "Installing Gatewright and its test tools into $(VENV)"
	@$(INSTALL) ".[dev]"
	@touch "$@" "$(VENV)/.product"
