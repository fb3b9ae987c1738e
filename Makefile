# Benchmarks must not run side by side.
.NOTPARALLEL:

PYTHON ?= python3
BIN = .venv/bin
ONE_THREAD = OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1 \
	XLA_FLAGS="--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1"
# Forcing OpenBLAS onto an older processor's kernels would slow both sides of a benchmark.
NATIVE_BLAS = env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE

SIMULATIONS = acting calibration constrained coverage damping draws intervals lines nist optimum \
	paper rao summary_rows surface_intervals

.PHONY: demo docs test lint bench libraries operations $(SIMULATIONS)

demo: .venv/has-tetherfit
	@$(BIN)/tetherfit demo --report demo.html

test: .venv/has-test
	$(ONE_THREAD) $(BIN)/pytest -q --numprocesses auto --maxprocesses 4 --dist worksteal

lint: .venv/has-lint .venv/has-scipy-stubs
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/has-docs
	$(BIN)/mkdocs build

bench: bench-overview bench-sizes bench-surfaces bench-optimize bench-derivatives bench-linear bench-nonlinear bench-mixing

bench-%: .venv/has-bench
	$(NATIVE_BLAS) $(ONE_THREAD) $(BIN)/python -m benchmarks.speed_$* $(ARGS)

libraries: .venv/has-libraries
	$(BIN)/python -m benchmarks.libraries $(ARGS)

operations: .venv/has-tetherfit
	$(BIN)/python -m tetherfit.ad.catalogue > docs/operations.md

$(SIMULATIONS): .venv/has-tetherfit
	$(ONE_THREAD) $(BIN)/python -m benchmarks.$@ $(ARGS)

.venv/has-tetherfit: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

# scipy-stubs 1.18.1.1 requires optype < 0.20, which excludes NumPy 2.6. It works with optype 0.20.
.venv/has-scipy-stubs: .venv/has-tetherfit
	$(BIN)/python -m pip install --quiet --no-deps "scipy-stubs>=1.18.1.1"
	@touch $@

.venv/has-%: .venv/has-tetherfit
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	@touch $@
