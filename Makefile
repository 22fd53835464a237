PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint docs examples

demo: .venv/installed
	$(BIN)/muonsight demo -o demo

# The browser tests use $CHROMIUM, or a Chromium on PATH. Failing both, they are skipped.
test: .venv/installed-dev
	$(BIN)/pytest -q -rfEs --numprocesses 2 --dist loadfile

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# The manual as a site. Open site/index.html.
docs: .venv/installed-docs
	$(BIN)/sphinx-build --quiet --fail-on-warning --conf-dir docs . site

# Run the manual's examples, and rewrite the output and the pictures that it shows of them.
examples: .venv/installed
	$(BIN)/python tests/manual.py README.md docs/toolbox.md docs/examples/*.md

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-%: .venv/installed
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@
