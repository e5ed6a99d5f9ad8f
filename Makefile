export PATH := $(CURDIR)/.venv/bin:$(PATH)

.PHONY: setup demo lint test test-full bench chaos

setup: .venv/installed .venv/bin/nats-server
	@python -m compileall -q agent cli client gateway protocol server

.venv/installed: pyproject.toml constraints.txt
	scripts/make-venv .venv
	.venv/bin/pip install --quiet --constraint constraints.txt --editable '.[test]'
	touch $@

.venv/bin/nats-server: | .venv/installed
	scripts/install-nats-server .venv/bin

.venv/bin/nomad: | .venv/installed
	scripts/install-nomad .venv/bin

demo: setup
	examples/demo.sh

lint: setup
	ruff check .
	ruff format --check .
	mypy
	lint-imports

test: lint .venv/bin/nomad
	pytest --numprocesses 2 --dist worksteal

test-full: test
	pytest -m slow
	python -m tests.sim --seeds 5000

bench: setup .venv/bin/nomad
	python -m benchmarks

# 500 faults with the timers scaled down, in four shards, and 30 at the default timers. Two run at a time.
CHAOS_SEEDS = 101 102 103 104
CHAOS_OPTIONS =

chaos: setup
	$(MAKE) --jobs 2 --keep-going --output-sync $(CHAOS_SEEDS:%=chaos-scaled-%) chaos-default-105

chaos-scaled-%:
	python -m tests.chaos --seed $* --faults 125 $(CHAOS_OPTIONS)

chaos-default-%:
	python -m tests.chaos --seed $* --faults 30 --default-timers $(CHAOS_OPTIONS)
