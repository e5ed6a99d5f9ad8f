export PATH := $(CURDIR)/.venv/bin:$(PATH)

.PHONY: setup demo lint test test-full bench

setup: .venv/installed .venv/bin/nats-server

.venv/installed: pyproject.toml constraints.txt
	scripts/make-venv .venv
	.venv/bin/pip install --quiet --constraint constraints.txt --editable '.[test]'
	touch $@

.venv/bin/nats-server: | .venv/installed
	scripts/install-nats-server .venv/bin

demo: setup
	examples/demo.sh

lint: setup
	ruff check .
	ruff format --check .
	mypy
	lint-imports

test: lint
	pytest --numprocesses 2

test-full: test
	pytest -m slow
	python -m tests.sim --seeds 5000

bench: setup
	python -m benchmarks
