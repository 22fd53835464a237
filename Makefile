PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint chromium

demo: .venv/installed
	$(BIN)/muonsight demo -o demo

test: .venv/installed-dev chromium
	$(BIN)/pytest -q --numprocesses 2 --dist loadfile

# The report's tests use $CHROMIUM, or a chromium on PATH. Failing both, root on Debian installs the
# system's package, and anyone else gets Playwright's own build in their home folder.
chromium: .venv/installed-dev
	@test -n "$$CHROMIUM" || command -v chromium >/dev/null \
	|| { test "$$(id -u)" = 0 && apt-get update -qq && apt-get install -qq -y chromium >/dev/null; } \
	|| $(BIN)/playwright install --only-shell chromium

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
