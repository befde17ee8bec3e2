.PHONY: demo lint-page test test-library setup

demo: setup
	.venv/bin/semsense demo

test: .venv/.dev test-library lint-page
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports --no-logo
	.venv/bin/pytest --numprocesses 2 --dist loadfile

# The library alone: on the Python that .python-version names, with the latest of each
# dependency, and with no GNU Radio.
test-library: .venv-library/.ready
	.venv-library/bin/pytest tests/test_library.py -k "not command"

lint-page: node_modules/.package-lock.json
	npx biome ci --error-on-warnings

node_modules/.package-lock.json: package.json
	npm install --no-audit --no-fund

setup: .venv/.ready

.venv/.ready: pyproject.toml scripts/setup.sh $(wildcard gr-semsense/grc/*.yml)
	scripts/setup.sh
	@touch $@

.venv/.dev: .venv/.ready
	scripts/setup.sh dev
	@touch $@

.venv-library/.ready: pyproject.toml
	python3 -m venv --clear .venv-library
	.venv-library/bin/pip install --quiet --editable . hypothesis pytest
	@touch $@
