PYTHON ?= python3
BIN := .venv/bin
PEERS := .venv-peers
# A test loads the merged export in these, as vLLM may.
TRANSFORMERS_4 := transformers==4.57.6 huggingface-hub==0.36.0 tokenizers==0.22.1

.PHONY: setup demo test lint bench gpu-check

setup: .venv/installed

.venv/installed: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r requirements.txt
	$(BIN)/pip install --quiet --no-deps --editable .
	$(BIN)/pip install --quiet --no-deps --upgrade --target .venv/transformers4 $(TRANSFORMERS_4)
	touch $@

demo: setup
	$(BIN)/python -m agent demo

test: setup
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -n auto --maxprocesses 8 --dist loadgroup $(ARGS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Unsloth pins older libraries than TRL, so it has an environment to itself.
$(PEERS)/installed: benchmarks/peers.txt
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/pip install --quiet -r $<
	if command -v nvidia-smi; then \
	  $(PYTHON) -m venv .venv-unsloth && .venv-unsloth/bin/pip install --quiet unsloth; fi
	touch $@

bench: setup $(PEERS)/installed
	$(BIN)/python -m benchmarks.train $(ARGS)

# It installs nothing, so that it runs without a network: in .venv if there is one.
gpu-check:
	$(firstword $(wildcard $(BIN)/python) $(PYTHON)) -m benchmarks.gpu_check $(ARGS)
