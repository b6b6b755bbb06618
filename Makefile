PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --disable-pip-version-check
BUF := .tools/buf/node_modules/.bin/buf
# Processes that run tests at once; 0 runs them in pytest's own. More threads in each would only contend.
WORKERS ?= 2
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest -q -n $(WORKERS) --dist loadgroup
# The tests that `make check` runs. They start no server.
QUICK := tests/audio tests/deploy tests/streaming tests/text tests/bench/test_load.py tests/voices/test_store.py \
	tests/test_manual.py --ignore tests/streaming/test_simulation.py
# The tests start hundreds of processes, and without cached bytecode each compiles Legato again.
unexport PYTHONDONTWRITEBYTECODE
# Commits whose clients must keep working.
RELEASES := 128ac29 825e823

.PHONY: demo check test test-slow test-kernels test-newest lint format images protos check-protos check-extras test-containers test-vllm test-clients test-install test-processors test-environments

demo: .venv/.serve  ## Speak into demo.wav through the three services
	$(BIN)/legato say "This is Legato. It began to speak long before it had finished the sentence." -o demo.wav

check: lint  ## What to run after each change
	$(PYTEST) -m 'not (torch or slow or kernels)' $(QUICK)

test: .venv/.dev
	$(PYTEST)

test-slow test-kernels: .venv/.dev
	$(PYTEST) -m $(@:test-%=%)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/python services/image/generate.py --check

format: .venv/.dev
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

protos:
	scripts/generate-stubs

images: .venv/.dev
	$(BIN)/python services/image/generate.py

check-protos: $(BUF)
	$(BUF) lint
	for release in $(RELEASES); do \
		git archive $$release buf.yaml protos | $(BUF) breaking --against '-#format=tar' || exit; done
	out=$$(mktemp -d) && trap 'rm -rf "$$out"' EXIT && scripts/generate-stubs "$$out" && \
		diff -r -x __init__.py -x __pycache__ "$$out/legato/v1" legato/v1 || \
		{ echo "the stubs are stale: run make protos"; exit 1; }

check-extras test-containers test-clients test-install test-processors: .venv/.dev
	scripts/$@

test-vllm test-newest:
	scripts/$@

test-environments: .venv/.dev  ## Install what these five need, without running their tests
	for suite in vllm clients newest containers processors; do scripts/test-$$suite --install || exit; done

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.serve: pyproject.toml | $(BIN)/pip
	$(PIP) -e '.[serve]'
	touch $@

.venv/.dev: pyproject.toml services/image/constraints.txt $(wildcard tests/requirements/*.txt) | $(BIN)/pip
	$(PIP) torch==2.13.0
	$(PIP) -c services/image/constraints.txt -e '.[dev]' -r tests/requirements/reference-support.txt
	$(PIP) --no-deps -r tests/requirements/references.txt
	touch $@ .venv/.serve

$(BUF):
	npm install --silent --prefix .tools/buf @bufbuild/buf@1.76.0
