.PHONY: demo install test test-gpu test-live test-releases test-oldest test-newest lint set-up plain-wheel wheel check-wheel check-install dev format
.DEFAULT_GOAL := install

PYTHON ?= .venv/bin/python
WINNOW ?= .venv/bin/winnow
WERROR ?= OFF
NATIVE_SOURCES = $(shell find src tests bench python -name '*.cpp' -o -name '*.hpp' -o -name '*.h' -o -name '*.cu' -o -name '*.cuh')
BUILD_OPTIONS = --no-deps --no-build-isolation --disable-pip-version-check --config-settings=build-dir=build/wheel \
	--config-settings=cmake.define.WINNOW_WERROR=$(WERROR) --config-settings=cmake.define.WINNOW_TESTS=$(NATIVE_TESTS) \
	--config-settings=cmake.define.CMAKE_INSTALL_MESSAGE=NEVER
export CCACHE_BASEDIR = $(CURDIR)
export CMAKE_BUILD_PARALLEL_LEVEL ?= $(shell nproc)

PURPOSE = $(if $(filter test lint,$(MAKECMDGOALS)),test,$(if $(filter test-gpu,$(MAKECMDGOALS)),test-gpu,use))
NATIVE_TESTS = $(if $(filter test,$(PURPOSE)),ON,OFF)

# Leaves .venv/bin/winnow. WHEEL=FILE installs a wheel that was built elsewhere.
install: $(if $(WHEEL),set-up,plain-wheel)
	@$(PYTHON) -m pip install --quiet --disable-pip-version-check --force-reinstall --no-index --no-deps \
		$(or $(WHEEL),build/plain-wheel/*.whl)

set-up:
	@scripts/set-up $(PURPOSE)

# It links this machine's libraries.
plain-wheel: set-up
	@echo "Building winnow; the first build takes several minutes"
	@rm -rf build/plain-wheel
	@$(PYTHON) -m pip wheel --verbose --no-index $(BUILD_OPTIONS) --wheel-dir build/plain-wheel .

# Three workers keep two cores busy, since many tests wait for a timeout or a retry.
test: install
	ctest --test-dir build/wheel --output-on-failure --parallel 2
	$(PYTHON) -m pytest -q -n 3 --dist loadgroup $(PYTEST_ARGS)

# The tests marked gpu. It fails on a machine without one.
test-gpu: install
	$(PYTHON) -m pytest -q -n logical --maxprocesses 12 --dist loadgroup --gpu $(PYTEST_ARGS)

# The main job's tests on the oldest and the newest releases that docs/reference/install.md claims. Each gets an
# environment of its own, with a PyTorch of a few gigabytes, so CI leaves them out.
OLDEST_PYTHON ?= python3.10
NEWEST_PYTHON ?= python3.13
ENVIRONMENTS ?= build/releases
MAIN_JOB_TESTS = $(foreach name,backends build_paths build_settings builds candidates capture demo doctor export gradients \
	kernel_share precision problems profile run timing verdict,tests/python/test_$(name).py)

test-releases: test-oldest test-newest
test-oldest: RELEASE_PYTHON = $(OLDEST_PYTHON)
test-oldest: RELEASE_TORCH = 2.6.0
test-newest: RELEASE_PYTHON = $(NEWEST_PYTHON)
test-newest: RELEASE_TORCH = 2.16.0
test-oldest test-newest: RELEASE = $(ENVIRONMENTS)/$(@:test-%=%)
test-oldest test-newest: RELEASE_WHEEL = $(or $(WHEEL),build/plain-wheel/*.whl)
test-oldest test-newest: $(if $(WHEEL),,plain-wheel)
	@test -x $(RELEASE)/bin/python || $(RELEASE_PYTHON) -m venv $(RELEASE)
	@$(RELEASE)/bin/python -m pip install --quiet --disable-pip-version-check torch==$(RELEASE_TORCH) $(RELEASE_WHEEL) \
		pytest pytest-xdist anthropic openai
	@$(RELEASE)/bin/python -m pip install --quiet --disable-pip-version-check --force-reinstall --no-deps $(RELEASE_WHEEL)
	$(RELEASE)/bin/python -m pytest -q -n 3 --dist loadgroup $(MAIN_JOB_TESTS) $(PYTEST_ARGS)

# After `make test`, whose build says how each file is compiled, and has written the protocol's Python types.
lint:
	@clang-format --dry-run --Werror $(NATIVE_SOURCES)
	$(PYTHON) -m ruff check .
	$(PYTHON) -m ruff format --check .
	@cp build/wheel/src/bindings/protocol.py python/winnow/worker/
	$(PYTHON) -m mypy
	$(PYTHON) scripts/tidy.py build/wheel

# A wheel in dist/ that carries the libraries which it needs. dist/needs/ gets the one package
# that a machine with PyTorch may still lack, and WHEEL=FILE installs what is in needs/ beside the file.
wheel: plain-wheel
	@$(PYTHON) -m pip install --quiet --disable-pip-version-check auditwheel patchelf wheel build
	@rm -f dist/winnow_kernels-*.whl
	$(PYTHON) scripts/repair_wheel.py build/plain-wheel/*.whl dist
	@rm -rf dist/needs
	@$(PYTHON) -m pip download --quiet --disable-pip-version-check --no-deps --only-binary :all: --platform any \
		--dest dist/needs "$$(grep ^chardet requirements-dev.txt)"

# Each way of installing is tried in a new environment. The sdist and git build again, through ccache.
check-wheel: wheel
	$(PYTHON) scripts/check_install.py dist/winnow_kernels-*.whl

check-install: check-wheel
	CMAKE_ARGS=-DWINNOW_WERROR=$(WERROR) $(PYTHON) scripts/check_install.py sdist git

# An unoptimised build in place, for a quick edit loop: PYTHONPATH=python $(PYTHON) -m winnow ...
dev: build/dev/build.ninja
	cmake --build build/dev $(if $(JOBS),-j $(JOBS)) $(if $(TARGET),--target $(TARGET))

build/dev/build.ninja:
	@scripts/set-up test
	cmake -S . -B build/dev -G Ninja -DWINNOW_TESTS=ON -DWINNOW_WERROR=ON -DCMAKE_UNITY_BUILD=ON \
		-DCMAKE_UNITY_BUILD_BATCH_SIZE=0 -DPython_EXECUTABLE=$(abspath $(PYTHON))

format:
	@clang-format -i $(NATIVE_SOURCES)
	$(PYTHON) -m ruff format -q .

# Both problems of examples/, with a scripted model unless MODEL=SPEC (and BASE_URL=URL) names a real one.
demo: install
	@WINNOW='$(WINNOW)' MODEL='$(MODEL)' BASE_URL='$(BASE_URL)' scripts/demo.sh

# Against a real model server on loopback. It downloads llama.cpp and a small model, so CI leaves it out.
test-live: install
	WINNOW='$(WINNOW)' PYTHON='$(PYTHON)' scripts/test-live.sh
