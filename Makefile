VENV ?= .venv
export PATH := $(abspath $(VENV))/bin:$(PATH)

.PHONY: demo test

demo: $(VENV)/installed
	recipes/demo/run.sh --out exp/demo

# Tests on real speech run too if KWS_SHARED names a folder with corpora/an4 and nist/.
test: $(VENV)/installed-for-tests
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/shellcheck -x .ci/run recipes/*.sh recipes/*/run.sh
	$(VENV)/bin/pytest -q -n 2 --dist loadgroup

$(VENV)/installed: pyproject.toml
	python3 -m venv $(VENV)
	$(VENV)/bin/pip install -q -e .
	touch $@

$(VENV)/installed-for-tests: $(VENV)/installed
	$(VENV)/bin/pip install -q -e ".[test]"
	touch $@
