# Every target sets up .venv by itself.

PYTHON ?= python3
CORES ?= all
SCALE ?= 1
BIN := .venv/bin

# Without cached bytecode, every job would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-slurm bench docs lint

demo: .venv/has-demo
	$(BIN)/python -m shardwright.demo raw
	$(BIN)/snakemake --cores $(CORES) --configfile config/config.yaml

test: .venv/has-dev
	$(BIN)/pytest -n auto --maxprocesses 8 --dist loadgroup

# The private Slurm has no network, so the tokenizer is fetched first.
test-slurm: .venv/has-dev
	$(BIN)/hf download --quiet google-t5/t5-small --include '*.json' --include '*.model'
	HF_HUB_OFFLINE=1 tests/slurm/with-slurm $(BIN)/pytest -m slurm tests/slurm

bench: .venv/has-dev
	$(BIN)/python -m benchmarks --scale $(SCALE) $(BENCH)

# Needs Graphviz.
docs: .venv/has-dev
	$(BIN)/python -m shardwright.config.reference config
	$(BIN)/python docs/rulegraph.py | dot -Tsvg > docs/rulegraph.svg

lint: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	$(BIN)/snakefmt --check Snakefile rules
	$(BIN)/snakemake --lint

$(BIN)/pip:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --upgrade pip

.venv/has-%: pyproject.toml envs/constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint envs/constraints.txt --editable '.[$*]'
	touch $@
