PYTHON ?= python3
LISTEN ?= 127.0.0.1:50051
BIN := .venv/bin
TS := client/typescript

.PHONY: run demo test lint generate bench soak

run: .venv/installed
	$(BIN)/toolcar serve examples/quickstart --listen $(LISTEN)

demo: .venv/installed
	@$(BIN)/python examples/demo.py

test: .venv/installed-dev
	$(BIN)/pytest --numprocesses 2 --dist loadgroup $(PYTEST_ARGS)

lint: .venv/installed-dev $(TS)/node_modules/.package-lock.json
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/buf lint
	cd client/go && go vet ./... && test -z "$$(gofmt -l .)"
	cd examples/go-tool && go vet ./...
	cd $(TS) && npm run --silent build

generate: .venv/installed-dev $(TS)/node_modules/.package-lock.json
	$(BIN)/python -m grpc_tools.protoc -Iprotos --python_out=server --pyi_out=server protos/toolcar/v1/*.proto
	$(BIN)/buf generate
	$(BIN)/python docs/settings.py

bench: .venv/installed-bench
	$(BIN)/python -m benchmarks $(PARTS)

soak: .venv/installed-dev
	PYTHONPATH=tests $(BIN)/python -m soak $(SOAK_ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	@echo "Setting up .venv; this takes about a minute."
	@$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

.venv/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[$*]'
	@touch $@ .venv/installed

$(TS)/node_modules/.package-lock.json: $(TS)/package-lock.json
	cd $(TS) && npm ci --no-audit --no-fund
