# Everything is built into a virtual environment in the checkout.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
TYPED := build/typed/headwood
SOURCES := pyproject.toml setup.py $(shell find _core -name '*.pyx' -o -name '*.pxd' -o -name '*.h')

.PHONY: quickstart test lint clean

quickstart: $(VENV)/.built
	$(BIN)/python examples/quickstart.py

test: $(VENV)/.built $(VENV)/.extra-test
	$(BIN)/python -m pytest

lint: $(VENV)/.extra-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/cython-lint $(filter %.pyx %.pxd,$(SOURCES))
	@# mypy cannot see that _core/ installs inside the package, so it gets a copy laid out so.
	rm -rf $(TYPED) && mkdir -p $(TYPED)
	cp -R estimators/. _core $(TYPED)
	$(BIN)/mypy --strict $(TYPED)

clean:
	rm -rf $(VENV) build dist *.egg-info _core/compiled
	find _core -name '*.so' -delete

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# Python files are used in place, so only the compiled sources call for a new build.
$(VENV)/.built: $(SOURCES) | $(BIN)/python
	$(BIN)/python -m pip install --editable .
	touch $@

# Asking pip for ".[extra]" would compile the package again, so list the requirements instead.
$(VENV)/.extra-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -c "import tomllib; project = tomllib.load(open('$<', 'rb'))['project']; \
	print(*project['dependencies'], *project['optional-dependencies']['$*'], sep='\n')" > $@.txt
	$(BIN)/python -m pip install --requirement $@.txt
	touch $@
