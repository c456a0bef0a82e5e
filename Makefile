.PHONY: dev format

PYTHON ?= .venv/bin/python

# An unoptimised build in place, for a quick edit loop: PYTHONPATH=python $(PYTHON) -m winnow ...
dev: build/dev/build.ninja
	CCACHE_BASEDIR=$(CURDIR) cmake --build build/dev $(if $(JOBS),-j $(JOBS)) $(if $(TARGET),--target $(TARGET))

build/dev/build.ninja:
	cmake -S . -B build/dev -G Ninja -DWINNOW_TESTS=ON -DWINNOW_WERROR=ON -DPython_EXECUTABLE=$(abspath $(PYTHON))

format:
	git ls-files -co --exclude-standard '*.cpp' '*.hpp' '*.h' '*.cu' '*.cuh' | xargs clang-format -i
	$(PYTHON) -m ruff format -q .
