PYTHON ?= python3
BIN := .venv/bin
LISTEN ?= 127.0.0.1:50051

.PHONY: run demo test lint generate bench

run: .venv/installed
	$(BIN)/toolcar serve examples/quickstart --listen $(LISTEN)

demo: .venv/installed
	@$(BIN)/python examples/demo.py

test: .venv/installed-dev
	$(BIN)/pytest $(PYTEST_ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/buf lint

generate: .venv/installed-dev
	$(BIN)/python -m grpc_tools.protoc -Iprotos --python_out=server --pyi_out=server protos/toolcar/v1/*.proto

bench: .venv/installed-dev
	$(BIN)/python -m benchmarks $(BENCH_ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[dev]'
	@touch $@ .venv/installed
