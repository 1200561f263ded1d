PYTHON ?= python3
BIN := .venv/bin
# runs/TARGET, or the first of runs/TARGET-2, -3, ... that is free: an earlier run is never touched.
# A recipe is expanded whole before it starts, so all its lines get the same folder.
NEW_RUN = $(shell d=runs/$@; n=1; while [ -e $$d ]; do n=$$((n + 1)); d=runs/$@-$$n; done; echo $$d)

.PHONY: setup smoke test test-wheel lint bench-dp bench bench-docs bench-real bench-convergence gpu-check gpu-wheels g1 g2 g3 kill-test soak

setup: .venv/.ready

.venv/.ready: pyproject.toml .python-version
	$(BIN)/python -c "import sys; sys.exit(sys.version_info < (3, 14))" 2>/dev/null \
		|| $(PYTHON) -m venv --clear .venv
	$(BIN)/pip install -q -e ".[dev]"
	touch $@

smoke: setup
	$(BIN)/sprig-train +experiment=smoke trainer.accelerator=cpu run_dir=$(NEW_RUN)
	$(BIN)/sprig sample "a red circle" --model $(NEW_RUN) --out $(NEW_RUN)/red-circle.png

test: setup
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist loadfile

# Installs the wheel in a new environment outside the checkout, and uses it as the README does.
test-wheel:
	bash .ci/wheel

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench-dp: setup
	$(BIN)/python -m benchmarks.dp

bench: setup
	$(BIN)/python -m benchmarks.all $(SECTIONS)

# Refreshes the tables and the plot of docs/performance.md. Run it on an idle machine.
bench-docs: setup
	$(BIN)/python -m benchmarks.all --docs $(SECTIONS)

# The picture model on real pictures: 14 training runs of 10 minutes. REAL="emoji --minutes 2" is less.
bench-real: setup
	$(BIN)/pip install -q -e ".[bench]"
	$(BIN)/python -m benchmarks.real $(REAL)

# mini64, its later stages and its ablations. CLEVR=FOLDER is in the layout of CLEVR v1.0.
# Refreshes the tables and pictures of docs/training.md, and goes on from what runs/convergence holds.
bench-convergence: setup
	$(BIN)/python -m benchmarks.convergence --docs $(if $(CLEVR),--clevr "$(CLEVR)")

# Uses the Python on PATH and installs nothing, so it also runs on a GPU machine with no network.
gpu-check:
	PYTHONPATH=src:$$PYTHONPATH $(PYTHON) -m benchmarks.gpu_check

# What `sprig-train` needs beyond a stock PyTorch image (Python 3.12, x86-64), and T5's
# tokenizer. Take .whl/ along, and gpu-check uses it.
gpu-wheels: setup
	rm -rf .whl
	$(BIN)/pip wheel -q --no-deps -w .whl "hydra-core==1.3.*" "omegaconf==2.3.*" "antlr4-python3-runtime==4.9.*"
	$(BIN)/pip download -q --only-binary=:all: --python-version 3.12 --platform manylinux2014_x86_64 -d .whl pydantic
	$(BIN)/python -m benchmarks.offline_t5

g1 g2: setup
	$(BIN)/sprig-train +experiment=$@ run_dir=$(NEW_RUN)

g3: setup
	$(BIN)/python -m benchmarks.g3

kill-test: setup
	$(BIN)/python -m benchmarks.kill_test

soak: setup
	$(BIN)/python -m benchmarks.soak
