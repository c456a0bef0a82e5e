.PHONY: demo install test test-live lint wheel dev format
.DEFAULT_GOAL := install

PYTHON ?= .venv/bin/python
WINNOW ?= .venv/bin/winnow
WERROR ?= OFF
NATIVE_SOURCES = $(shell find src tests bench python -name '*.cpp' -o -name '*.hpp' -o -name '*.h' -o -name '*.cu' -o -name '*.cuh')
BUILD_OPTIONS = --no-deps --no-build-isolation --disable-pip-version-check --config-settings=build-dir=build/wheel \
	--config-settings=cmake.define.WINNOW_WERROR=$(WERROR) --config-settings=cmake.define.WINNOW_TESTS=$(NATIVE_TESTS)
export CCACHE_BASEDIR = $(CURDIR)
export CMAKE_BUILD_PARALLEL_LEVEL ?= $(shell nproc)

# Leaves .venv/bin/winnow. WHEEL=FILE installs a wheel that was built elsewhere.
PURPOSE = $(if $(filter test lint,$(MAKECMDGOALS)),test,use)
NATIVE_TESTS = $(if $(filter test,$(PURPOSE)),ON,OFF)
install:
	@scripts/set-up $(PURPOSE)
	@echo "Installing winnow; the first build takes several minutes"
	@$(PYTHON) -m pip install --quiet --force-reinstall --no-index $(BUILD_OPTIONS) $(or $(WHEEL),.)

test: install
	ctest --test-dir build/wheel --output-on-failure --parallel 2
	$(PYTHON) -m pytest -q -n 2 --dist loadfile

# After `make test`, whose build says how each file is compiled.
lint:
	@clang-format --dry-run --Werror $(NATIVE_SOURCES)
	$(PYTHON) -m ruff check .
	$(PYTHON) -m ruff format --check .
	$(PYTHON) -m mypy
	$(PYTHON) scripts/tidy.py build/wheel

# A wheel in dist/ that carries the libraries which it needs.
wheel:
	@scripts/set-up use
	$(PYTHON) -m pip install --quiet auditwheel patchelf
	rm -rf build/plain-wheel
	$(PYTHON) -m pip wheel --quiet $(BUILD_OPTIONS) --wheel-dir build/plain-wheel .
	PATH=$(abspath $(dir $(PYTHON))):$$PATH $(PYTHON) -m auditwheel repair --wheel-dir dist \
		--exclude 'libcurl*' --exclude 'libcrypto*' --exclude 'libssl*' --exclude 'libgomp*' build/plain-wheel/*.whl

# An unoptimised build in place, for a quick edit loop: PYTHONPATH=python $(PYTHON) -m winnow ...
dev: build/dev/build.ninja
	cmake --build build/dev $(if $(JOBS),-j $(JOBS)) $(if $(TARGET),--target $(TARGET))

build/dev/build.ninja:
	cmake -S . -B build/dev -G Ninja -DWINNOW_TESTS=ON -DWINNOW_WERROR=ON -DPython_EXECUTABLE=$(abspath $(PYTHON))

format:
	@clang-format -i $(NATIVE_SOURCES)
	$(PYTHON) -m ruff format -q .

# Both problems of examples/, with a scripted model unless MODEL=SPEC (and BASE_URL=URL) names a real one.
demo: install
	@WINNOW='$(WINNOW)' MODEL='$(MODEL)' BASE_URL='$(BASE_URL)' scripts/demo.sh

# Against a real model server on loopback. It downloads llama.cpp and a small model, so CI leaves it out.
test-live: install
	WINNOW='$(WINNOW)' PYTHON='$(PYTHON)' scripts/test-live.sh
