PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
# An installed uv is used if there is one. Otherwise pip puts one into .tools.
LOCAL_UV := $(if $(shell uv --version 2>/dev/null),,.tools/bin/uv)
UV := $(or $(LOCAL_UV),uv)

.PHONY: install demo test test-wheel lint figures revalidate benchmark labs

install: $(INSTALLED)

# Outside the project, pyenv ignores .python-version, which may name a version that it lacks.
.tools/bin/uv:
	cd / && $(PYTHON) -m pip install --quiet --target "$(CURDIR)/.tools" uv

# Unlike pip, uv compiles no bytecode by default, and Python may be unable to cache it later.
$(INSTALLED): requirements.txt setup.cfg .python-version | $(LOCAL_UV)
	$(UV) venv --quiet --seed --allow-existing .venv
	$(UV) pip install --quiet --compile-bytecode --python .venv -r requirements.txt
	touch $@

demo: $(INSTALLED)
	$(BIN)/python paper_experiments/table5.py --data simulated --quick

# TensorFlow imports JAX if it can, which costs every process 115 MB, so only its test sees it.
.venv/jax: $(INSTALLED)
	$(UV) pip install --quiet --compile-bytecode --python .venv --target $@ --no-deps jax==0.12.2 jaxlib==0.12.2
	touch $@

# The tests start many processes, and Python may be set not to cache their bytecode.
test: .venv/jax
	$(BIN)/python -m compileall -q mdcnn_tf
	$(BIN)/python -m pytest

# Users install without the pins, so this takes the latest version that setup.cfg allows.
test-wheel: | $(LOCAL_UV)
	set -e; directory=$$(mktemp -d); trap 'rm -rf "$$directory"' EXIT; \
	$(UV) build --quiet --out-dir "$$directory"; \
	$(UV) venv --quiet "$$directory/venv"; \
	$(UV) pip install --quiet --python "$$directory/venv" "$$directory"/*.whl; \
	cd "$$directory"; venv/bin/mdcnn paper table5 --data simulated --quick

lint: $(INSTALLED)
	$(BIN)/python -m ruff check .
	$(BIN)/python -m ruff format --check .
	$(BIN)/python -m mypy
	$(BIN)/lint-imports

# The committed runs come from more than one backend and device.
figures: $(INSTALLED)
	$(BIN)/python paper_experiments/all.py --out figures --any-platform

revalidate: $(INSTALLED)
	$(BIN)/python -m mdcnn_tf.experiments.revalidate figures $(MODELS)

benchmark: $(INSTALLED)
	$(UV) pip install --quiet --python .venv torch
	$(BIN)/python benchmarks/compare.py

labs: $(INSTALLED)
	$(BIN)/python labs/generate.py --html results/labs
