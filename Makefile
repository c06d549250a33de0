# Everything is built into a virtual environment in the checkout.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
TYPED := build/typed/headwood
SOURCES := pyproject.toml setup.py $(shell find _core -name '*.pyx' -o -name '*.pxd' -o -name '*.h')
# Each core has a test process, so BLAS's spinning threads would only take time from the others.
PYTEST = OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses auto --dist worksteal

.PHONY: quickstart test lint docs sanitize clang aarch64 clean

quickstart: $(VENV)/.built
	$(BIN)/python examples/quickstart.py

test: $(VENV)/.built $(VENV)/.extra-test
	$(PYTEST) $(TESTS)

# mypy reads the types of the optional libraries, which the tests install.
lint: $(VENV)/.extra-lint $(VENV)/.extra-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/cython-lint $(filter %.pyx %.pxd,$(SOURCES))
	@# mypy cannot see that _core/ installs inside the package, so it gets a copy laid out so.
	rm -rf $(TYPED) && mkdir -p $(TYPED)
	cp -R estimators/. _core $(TYPED)
	$(BIN)/mypy --strict $(TYPED)

docs: $(VENV)/.built $(VENV)/.extra-docs
	$(BIN)/sphinx-build -q docs/api build/api

# The next three build a whole package in build/<target>/, which PYTHONPATH then puts first.
BUILD_APART = $(BIN)/python setup.py --quiet build --build-lib build/$@ \
	--build-temp build/$@/objects egg_info --egg-base build/$@
sanitize clang: export PYTHONPATH = $(abspath build/$@)

SANITIZERS := -fsanitize=address,undefined,float-cast-overflow
LEVELS = $$($(BIN)/python -c "from headwood._core import dispatch; print(*dispatch.available_levels())")
ROUNDS = 2000
# Python itself is not instrumented, so the runtime is preloaded, and with it the C++ library whose
# exceptions it intercepts. Python does not free everything at exit, so leaks are not reported.
SANITIZED = LD_PRELOAD="$$(gcc -print-file-name=libasan.so) $$(gcc -print-file-name=libstdc++.so)" \
	ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1:abort_on_error=1 \
	UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1:abort_on_error=1

sanitize: $(VENV)/.extra-test
	CC=gcc LDFLAGS=$(SANITIZERS) HEADWOOD_BUILD_FLAGS="-O1 -g1 -fno-wrapv $(SANITIZERS)" $(BUILD_APART)
	set -e; levels="$(LEVELS)"; for level in $$levels; do \
		export HEADWOOD_SIMD=$$level; echo "Level $$level"; \
		$(SANITIZED) $(PYTEST) --capture=sys --ignore=tests/distributed -k "not other_levels and not dask" $(TESTS); \
		$(SANITIZED) $(BIN)/python -m tests.fuzz files --rounds $(ROUNDS); \
		$(SANITIZED) $(BIN)/python -m tests.fuzz sparse --rounds $(ROUNDS); \
	done

clang: $(VENV)/.extra-test
	CC=clang $(BUILD_APART)
	$(PYTEST) $(TESTS)

aarch64: $(VENV)/.extra-test
	CC=aarch64-linux-gnu-gcc HEADWOOD_BUILD_LEVELS=portable SETUPTOOLS_EXT_SUFFIX=.so $(BUILD_APART)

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
	$(BIN)/python -c "import tomllib; file = tomllib.load(open('$<', 'rb')); \
	print(*file['build-system']['requires'], *file['project']['dependencies'], \
	*file['project']['optional-dependencies']['$*'], sep='\n')" > $@.txt
	$(BIN)/python -m pip install --no-compile --requirement $@.txt
	touch $@
