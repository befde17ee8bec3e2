.PHONY: demo test setup

demo: setup
	.venv/bin/semsense demo

test: .venv/.dev
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports
	.venv/bin/pytest

setup: .venv/.ready

.venv/.ready: pyproject.toml scripts/setup.sh $(wildcard gr-semsense/grc/*.yml)
	scripts/setup.sh
	@touch $@

.venv/.dev: .venv/.ready
	scripts/setup.sh dev
	@touch $@
