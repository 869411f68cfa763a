PYTHON ?= python3
# Paddle has no build for a later Python, so the environment that holds it does not follow .python-version.
PADDLE_PYTHON ?= 3.13
BUILTIN_PYTHON ?= $(shell cat .python-version)
UV ?= .uv/bin/uv

VENV := .venv
BUILTIN_VENV := .venv-builtin-$(BUILTIN_PYTHON)
DEPLOY_VENV := .venv-deploy
BIN := $(VENV)/bin
PYTEST := -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile
INSTALL := $(UV) pip install --quiet --only-binary :all: --constraint constraints.txt

# A pyenv shim answers only for the selected version. Without pyenv, uv searches PATH and then downloads.
# --seed adds pip, so that `%pip install` works in a notebook.
create_venv = PYENV_VERSION=$(2) $(UV) venv --quiet --seed --allow-existing --python $(2) $(1)

.PHONY: lab lab-builtin test test-builtin test-deploy test-gpu lint bench

lab: $(VENV)/.lab
	$(BIN)/dy2lab lab $(ARGS)

lab-builtin: $(BUILTIN_VENV)/.lab
	$(BUILTIN_VENV)/bin/dy2lab lab $(ARGS)

test: $(VENV)/.dev
	$(BIN)/python $(PYTEST) $(ARGS)

test-builtin: $(BUILTIN_VENV)/.dev
	$(BUILTIN_VENV)/bin/python $(PYTEST) -m "not paddle and not browser" $(ARGS)

# ONNX needs Python 3.12, and toolkits pin Paddle 3.2, so one environment tests both.
test-deploy: $(DEPLOY_VENV)/.deploy
	$(DEPLOY_VENV)/bin/python $(PYTEST) --dist load tests/modes/test_onnx.py tests/modes/test_onnx_tutorial.py \
	    tests/modes/test_probe_values.py tests/diagnosis/test_fault_corpus.py $(ARGS)

# Runs in the active Python, which has the CuPy that fits its CUDA.
test-gpu:
	$(PYTHON) -c "import cupy; assert cupy.cuda.runtime.getDeviceCount()"
	$(PYTHON) -m pytest -m gpu $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright --pythonpath $(BIN)/python
	$(BIN)/lint-imports

bench: $(VENV)/.dev
	$(BIN)/python benchmarks/run.py $(ARGS)

.uv/bin/uv:
	$(PYTHON) -m venv --clear .uv
	.uv/bin/python -m pip install --quiet --disable-pip-version-check --only-binary :all: --constraint constraints.txt uv

$(VENV)/.lab: pyproject.toml constraints.txt | $(UV)
	$(call create_venv,$(VENV),$(PADDLE_PYTHON)) && $(INSTALL) --python $(VENV) --editable ".[lab,paddle]" || { \
	    echo "error: cannot install Paddle for Python $(PADDLE_PYTHON); uv gives the cause above." >&2; \
	    echo "To use the built-in engine alone, run: make lab-builtin" >&2; \
	    exit 1; }
	touch $@

$(BUILTIN_VENV)/.lab: pyproject.toml constraints.txt | $(UV)
	$(call create_venv,$(BUILTIN_VENV),$(BUILTIN_PYTHON))
	$(INSTALL) --python $(BUILTIN_VENV) --editable ".[lab]"
	touch $@

$(DEPLOY_VENV)/.deploy: pyproject.toml constraints.txt | $(UV)
	$(call create_venv,$(DEPLOY_VENV),3.12)
	$(INSTALL) --python $(DEPLOY_VENV) --editable ".[onnx]" paddlepaddle==3.2.2 setuptools ipykernel nbclient pytest pytest-xdist
	touch $@

%/.dev: %/.lab
	$(INSTALL) --python $* --editable ".[dev]"
	touch $@
