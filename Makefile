# `make demo` and `make test` do all of their own set-up. Everything they make is under build/.
PYTHON ?= python3
JOBS ?= $(shell nproc)
DEVICE ?= cpu
BUILD := build
MAKEFLAGS += --no-print-directory

# A Python that already has NumPy and pytest is used as it is, so that the tests need no network.
HAS_TEST_PACKAGES := $(shell $(PYTHON) -c "import numpy, pytest" 2>/dev/null && echo yes)
VENV := $(abspath $(BUILD))/venv
TEST_PYTHON := $(if $(HAS_TEST_PACKAGES),$(shell $(PYTHON) -c "import sys; print(sys.executable)"),$(VENV)/bin/python)
IN_PLACE := PYTHONPATH=$(abspath $(BUILD))/release/python
WORKERS = $(shell $(TEST_PYTHON) -c "import xdist" 2>/dev/null && echo --numprocesses $(JOBS) --maxprocesses 8)

.PHONY: demo build test test-gpu test-emulated test-clang test-aarch64 libraries sanitize races fuzz lint format builtins bench clean

demo:
	cmake -S . -B $(BUILD)/demo
	cmake --build $(BUILD)/demo -j $(JOBS) --target fountain
	$(BUILD)/demo/examples/fountain $(BUILD)/fountain.png

build: $(if $(HAS_TEST_PACKAGES),,$(VENV)/test-packages)
	cmake -S . -B $(BUILD)/release -DWEFT_PYTHON=ON -DPython_EXECUTABLE=$(TEST_PYTHON) $(CMAKE_OPTIONS)
	cmake --build $(BUILD)/release -j $(JOBS)

# These run again with a world in each SIMD lane wherever that is allowed, and without AVX-512.
OTHER_LANES := determinism narrow_lanes random_graphs random_tiles thread_order tile_algebra worlds

test: build
	cd $(BUILD)/release && ctest -j $(JOBS) --output-on-failure
	$(IN_PLACE) $(TEST_PYTHON) -m pytest -q $(WORKERS) $(PYTEST_OPTIONS)
	WEFT_CPU_WORLD_LANES=1 WEFT_CPU_AVX512=0 WEFT_ALSO_BUILD_FOR= $(IN_PLACE) $(TEST_PYTHON) -m pytest -q $(WORKERS) \
		-k "not cuda" $(OTHER_LANES:%=tests/python/test_%.py)

# The same tests, but it is a failure if there is no GPU to run them on.
test-gpu:
	WEFT_TESTS_NEED_GPU=1 $(MAKE) test

# What only a GPU does, on the emulator of the driver's double.
test-emulated: build
	LD_LIBRARY_PATH=$(abspath $(BUILD))/release/tests/double WEFT_NVRTC= WEFT_DOUBLE_EMULATES=1 \
		WEFT_DOUBLE_CACHE=$(abspath $(BUILD))/release/double-cache $(IN_PLACE) $(TEST_PYTHON) -m pytest -q $(WORKERS) \
		tests/python/test_graph_order.py tests/python/test_gpu_determinism.py

# MuJoCo Warp and Newton on Weft, and Weft inside JAX.
libraries: build $(VENV)/libraries-packages
	$(VENV)/bin/pip install -q --no-deps -r tests/libraries/requirements.txt
	$(IN_PLACE) $(VENV)/bin/python -m weft -m pytest -q tests/libraries
	$(IN_PLACE) $(VENV)/bin/python -m pytest -q tests/python/test_jax.py tests/python/test_jax_calls.py

sanitize:
	cmake -S . -B $(BUILD)/sanitize -DCMAKE_BUILD_TYPE=Debug -DWEFT_SANITIZE=address,undefined $(CMAKE_OPTIONS)
	cmake --build $(BUILD)/sanitize -j $(JOBS)
	cd $(BUILD)/sanitize && ctest -j $(JOBS) --output-on-failure

# Without address randomization, of which some kernels have more than ThreadSanitizer can take.
FIXED_ADDRESSES = $(shell setarch -R true 2>/dev/null && echo setarch -R)

races:
	cmake -S . -B $(BUILD)/races -DCMAKE_BUILD_TYPE=Debug -DWEFT_SANITIZE=thread $(CMAKE_OPTIONS)
	cmake --build $(BUILD)/races -j $(JOBS) --target test_runtime test_random_steps
	cd $(BUILD)/races && $(FIXED_ADDRESSES) ctest -j $(JOBS) --output-on-failure -R _on_double

# The C tests with other compilers, for the library and for its kernels. TESTS picks some by a pattern.
CLANG ?= clang
TESTS ?= .

test-clang:
	cmake -S . -B $(BUILD)/clang -DCMAKE_C_COMPILER=$(CLANG) $(CMAKE_OPTIONS)
	cmake --build $(BUILD)/clang -j $(JOBS)
	cd $(BUILD)/clang && WEFT_CC=$(CLANG) ctest -j $(JOBS) --output-on-failure -R '$(TESTS)'

test-aarch64:
	cmake -S . -B $(BUILD)/aarch64 -DCMAKE_TOOLCHAIN_FILE=cmake/aarch64.cmake $(CMAKE_OPTIONS)
	cmake --build $(BUILD)/aarch64 -j $(JOBS)
	cd $(BUILD)/aarch64 && WEFT_CC=aarch64-linux-gnu-gcc ctest -j $(JOBS) --output-on-failure -R '$(TESTS)'

# Each fuzzer in turn. What one finds is left in build/fuzz, and its corpus is kept for the next run.
FUZZERS ?= kernels surfaces volumes saved_graphs bundles
FUZZ_SECONDS ?= 60

fuzz: build
	cmake -S . -B $(BUILD)/fuzz -DCMAKE_C_COMPILER=clang -DCMAKE_BUILD_TYPE=Debug \
		-DCMAKE_C_FLAGS_DEBUG="-O1 -gline-tables-only" -DWEFT_SANITIZE=address,undefined -DWEFT_FUZZ=ON
	cmake --build $(BUILD)/fuzz -j $(JOBS) --target $(FUZZERS:%=fuzz_%)
	$(IN_PLACE) $(TEST_PYTHON) tests/fuzz/seeds.py $(BUILD)/fuzz/corpus
	cd $(BUILD)/fuzz && for name in $(FUZZERS); do \
		ASAN_OPTIONS=allocator_may_return_null=1 tests/fuzz/fuzz_$$name -max_total_time=$(FUZZ_SECONDS) \
			-timeout=30 -close_fd_mask=3 -artifact_prefix=$$name- corpus/$$name || exit 1; \
	done

bench: build
	$(IN_PLACE) $(TEST_PYTHON) bench/run.py --device $(DEVICE) --out $(BUILD)/bench/$(DEVICE) $(BENCH_OPTIONS)
	$(IN_PLACE) $(TEST_PYTHON) bench/long_gradients.py --device $(DEVICE)
	$(IN_PLACE) $(TEST_PYTHON) bench/in_place.py --device $(DEVICE)
	$(IN_PLACE) $(TEST_PYTHON) bench/jets.py --device $(DEVICE)

C_FILES = $(shell find cli include src python tests examples -name '*.[ch]' -o -name '*.cu' -o -name '*.cuh' -o -name '*.[ch]pp')
# Without MPI, clang-tidy lacks that example's header.
UNBUILT = $(shell test -e $(BUILD)/release/examples/reaction_mpi || echo examples/reaction_mpi.c)
TOOLS := $(VENV)/bin

lint: build $(VENV)/lint-packages
	@$(TOOLS)/clang-format --dry-run -Werror $(C_FILES)
	$(TOOLS)/ruff check
	$(TOOLS)/ruff format --check
	$(TOOLS)/mypy
	$(TEST_PYTHON) tools/check_layers.py $(BUILD)/release
	@printf '%s\n' $(filter-out $(UNBUILT),$(filter %.c,$(C_FILES))) | xargs -P $(JOBS) -n 1 $(TOOLS)/clang-tidy --quiet -p $(BUILD)/release

format: $(VENV)/lint-packages
	@$(TOOLS)/clang-format -i $(C_FILES)
	$(TOOLS)/ruff format

# The stubs and the reference page of the builtins.
builtins: build
	$(IN_PLACE) $(TEST_PYTHON) tools/describe_builtins.py

$(VENV)/%-packages: tests/%-requirements.txt
	test -x $(VENV)/bin/pip || $(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install -q -r $<
	touch $@

clean:
	rm -rf $(BUILD)
