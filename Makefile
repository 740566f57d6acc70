# Every target sets up .venv by itself.

PYTHON ?= python3
CORES ?= all
SCALE ?= 1
TRAINERS := $(patsubst envs/trainers/%.txt,.venv-trainers/%,$(wildcard envs/trainers/*.txt))
BIN := .venv/bin
PYTEST := $(BIN)/pytest -n auto --maxprocesses 8 --dist loadgroup

# Without cached bytecode, every job would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-slow test-plugin test-trainers test-slurm bench bench-tokens bench-minhash docs lint

demo: .venv/has-demo
	$(BIN)/python -m shardwright.cli.demo raw
	$(BIN)/snakemake --cores $(CORES) --configfile config/config.yaml

test: .venv/has-dev
	$(PYTEST) -m 'not slow and not slurm'

test-slow: .venv/has-dev
	$(PYTEST) -m slow

test-plugin: .venv/has-dev
	$(BIN)/pip install --quiet --no-deps --upgrade --target .venv/plugins examples/*/
	PYTHONPATH=$(CURDIR)/.venv/plugins $(PYTEST) examples

test-trainers: .venv/has-dev $(TRAINERS)
	$(BIN)/pytest tests/trainers

# The private Slurm has no network, so the tokenizer is fetched first.
test-slurm: .venv/has-dev
	$(BIN)/hf download --quiet google-t5/t5-small --include '*.json' --include '*.model'
	HF_HUB_OFFLINE=1 tests/slurm/with-slurm $(BIN)/pytest -m slurm tests/slurm

bench: .venv/has-dev
	$(BIN)/python -m benchmarks --scale $(SCALE) $(addprefix --against ,$(AGAINST)) $(BENCH)

bench-tokens: .venv/has-dev .venv-trainers/datatrove .venv-trainers/tokenizers
	$(BIN)/python -m benchmarks.pretraining --scale $(SCALE)

bench-minhash: .venv/has-dev .venv-trainers/datatrove .venv-trainers/spacy
	$(BIN)/python -m benchmarks.minhash --scale $(SCALE)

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

# Readers whose requirements clash with ours. Each folder is laid over .venv by PYTHONPATH.
vpath %.txt envs/trainers benchmarks
.venv-trainers/%: %.txt | .venv/has-dev
	rm -rf $@
	$(BIN)/pip install --quiet --no-deps --no-compile --target $@ --requirement $<

$(BIN)/pip:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --upgrade pip

.venv/has-%: pyproject.toml envs/constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint envs/constraints.txt --editable '.[$*]'
	touch $@
