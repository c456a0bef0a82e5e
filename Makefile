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

.PHONY: demo test-live
WINNOW ?= .venv/bin/winnow

# Both problems of examples/, with a scripted model unless MODEL=SPEC (and BASE_URL=URL) names a real one.
demo: install
	@WINNOW='$(WINNOW)' MODEL='$(MODEL)' BASE_URL='$(BASE_URL)' scripts/demo.sh

# Against a real model server on loopback. It downloads llama.cpp and a small model, so CI leaves it out.
test-live: install
	WINNOW='$(WINNOW)' PYTHON='$(PYTHON)' scripts/test-live.sh
