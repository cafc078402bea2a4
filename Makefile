PROFILE := laptop
PYTHON_VERSION := $(shell cat .python-version)
BIN := .venv/bin
INSTALL_STAMP := .venv/ready-$(PYTHON_VERSION)
LOCAL_UV := .uv/bin/uv
UV := $(if $(shell uv --version 2>/dev/null),uv,$(LOCAL_UV))

# Every kernel and worker would otherwise compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: reproduce test lint publish fresh lock benchmark

# The paper profile has no committed run to compare with.
reproduce: $(INSTALL_STAMP)
	$(BIN)/kinrepro reproduce --profile $(PROFILE) --out runs/$(PROFILE)
	$(if $(filter-out paper,$(PROFILE)),$(BIN)/kinrepro check runs/$(PROFILE))

test: lint
	$(BIN)/pytest --numprocesses 2

lint: $(INSTALL_STAMP)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Copy a finished run over the committed one of its profile.
publish: $(INSTALL_STAMP)
	$(BIN)/python tools/publish.py runs/$(PROFILE)

# Fail if the code or the notebooks have changed since the committed run.
fresh: $(INSTALL_STAMP)
	$(BIN)/python tools/publish.py --fresh

benchmark: $(INSTALL_STAMP)
	$(BIN)/python benchmarks/speed.py $(PARTS) $(if $(CLIP),--clip $(CLIP))

# Lock the latest release of every library.
lock: | $(filter $(LOCAL_UV),$(UV))
	$(UV) pip compile --quiet --universal --upgrade --no-header --no-annotate --extra dev \
		--python-version $(PYTHON_VERSION) pyproject.toml -o constraints.txt

# A .venv of the required Python version is kept, since it may hold a CPU build of torch.
# A link to another environment is removed, so that its target is not cleared.
$(INSTALL_STAMP): pyproject.toml constraints.txt | $(filter $(LOCAL_UV),$(UV))
	@if ! $(BIN)/python --version 2>/dev/null | grep -qF " $(PYTHON_VERSION)."; then \
		$(UV) run --no-project --isolated --python $(PYTHON_VERSION) python -c '' 2>/dev/null \
			|| { echo "Install Python $(PYTHON_VERSION): uv could neither find nor download it" >&2; exit 1; }; \
		if [ -L .venv ]; then rm .venv; fi; \
		$(UV) venv --quiet --clear --no-project --python $(PYTHON_VERSION) .venv; \
	fi
	$(UV) pip install --quiet --compile-bytecode --python .venv -c constraints.txt -e '.[dev]'
	@touch $@

# python3 runs outside the checkout, where pyenv does not read .python-version.
$(LOCAL_UV):
	@(cd / && python3 -m venv "$(CURDIR)/.uv" && "$(CURDIR)/.uv/bin/python" -m pip install --no-input uv) >/dev/null 2>&1 \
		|| { echo "Install uv (https://docs.astral.sh/uv/) and put it on PATH: python3 could not install it" >&2; exit 1; }
