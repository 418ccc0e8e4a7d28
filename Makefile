PYTHON ?= python3
STOCK_KERNEL ?= linux-image-amd64
# One more than the cores, as tests also wait.
TEST_WORKERS ?= $(shell echo $$(( $$(nproc) < 8 ? $$(nproc) + 1 : 8 )))
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)

PIP := $(BIN)/pip --quiet --disable-pip-version-check
PARTS := core tls netem analysis experiments
# cargo and Maven build in folders named target.
sources = $(shell find $(PARTS) -name target -prune -o \( $(1) \) -print)
C_FILES := $(call sources,-name '*.[ch]')
NATIVE_INPUTS := $(wildcard schema/src/lastbyte/schema/*.py) tls/dependencies/declared.py \
	pyproject.toml CMakeLists.txt $(C_FILES) \
	$(call sources,-name '*.S' -o -name CMakeLists.txt -o -name '*.cmake')
FASTEST_ENGINE := $(if $(filter x86_64,$(shell uname -m)),--engine virtual)
need = $(1) > /dev/null 2>&1 || { echo "lastbyte needs $(2). On Debian or Ubuntu: apt install $(3)" >&2; exit 1; }
CLANG_CORE := $(if $(shell command -v clang),build/clang/liblb25519.so)
ARM64_CORE := $(if $(shell command -v aarch64-linux-gnu-gcc),build/arm64/liblb25519.so)

.PHONY: all build paper results test test-stock-kernel bench crosscheck prove mutate lint format clean

all: build
	$(BIN)/lastbyte run paper --samples 100

build: .venv/built

paper: build
	$(BIN)/lastbyte run paper $(FASTEST_ENGINE)

# Runs the published sweeps again, and rewrites results/ and the tables that quote it. ONLY picks some.
results: build
	$(BIN)/python -m docs.generator.published_runs $(ONLY)

# Busy tests run side by side, then those that sleep on real-time links, then those that need the machine alone.
test: build .venv/developer build/sanitized/built $(ARM64_CORE)
	$(BIN)/ctest --test-dir build/sanitized --output-on-failure --no-tests=error
	$(BIN)/python .ci/prerequisites.py
	status=0; \
	$(BIN)/pytest -m 'not (real_time or alone)' -n $(TEST_WORKERS) --dist loadfile --no-loadscope-reorder || status=1; \
	$(BIN)/pytest -m 'real_time and not alone' -n 3 --dist worksteal || status=1; \
	$(BIN)/pytest -m alone && exit $$status

test-stock-kernel: build .venv/developer
	@$(call need,qemu-system-x86_64 --version,QEMU,qemu-system-x86)
	@$(call need,busybox true,a static BusyBox,busybox-static)
	STOCK_KERNEL=$(STOCK_KERNEL) $(BIN)/pytest netem/tests/test_link_model.py -k '[netem'

# These two rewrite the manual's measured tables. ONLY picks sections, and FLAGS go to their benchmarks.
bench: build .venv/developer
	$(BIN)/python -m docs.generator.measured $(if $(ONLY),--only $(ONLY)) --flags='$(FLAGS)'

crosscheck: build
	$(BIN)/python -m docs.generator.measured --only crosscheck --flags='$(FLAGS)'

prove: build .venv/developer $(CLANG_CORE) $(ARM64_CORE)
	$(BIN)/python -m core.proofs build/native/core/liblb25519.so $(CLANG_CORE) $(ARM64_CORE)

mutate: build .venv/developer $(ARM64_CORE)
	$(BIN)/python -m core.proofs.mutation build/native/core/liblb25519.so $(ARM64_CORE)

lint: build .venv/developer
	$(BIN)/ruff format --check --quiet
	$(BIN)/ruff check --quiet
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/clang-format --dry-run --Werror $(C_FILES)
	$(BIN)/run-clang-tidy.py -quiet -hide-progress -p build/native
	$(BIN)/python -m core.bindings.tools lint

format: build .venv/developer
	$(BIN)/ruff check --quiet --fix-only
	$(BIN)/ruff format --quiet
	$(BIN)/clang-format -i $(C_FILES)
	$(BIN)/python -m docs.generator.settings
	$(BIN)/python -m core.bindings.tools format

clean:
	rm -rf .venv build

.venv/installed: requirements.txt
	@$(call need,$(CC) --version,a C compiler,build-essential)
	@$(call need,$(PYTHON) -c 'import tomllib',Python 3.11 or newer (set PYTHON to choose one),python3)
	@$(call need,$(PYTHON) -c 'import ensurepip',the venv module of Python,python3-venv)
	$(PYTHON) -m venv .venv
	$(PIP) install -r $<
	@touch $@

.venv/developer: requirements-dev.txt .venv/installed
	$(PIP) install -r $<
	@touch $@

.venv/built: .venv/installed $(NATIVE_INPUTS)
	$(PIP) install --no-build-isolation --no-deps --editable . \
		--config-settings build-dir=build/native --config-settings cmake.define.CMAKE_COMPILE_WARNING_AS_ERROR=ON
	@touch $@

# Installs to build/sanitized/lastbyte/native, where tests find the instrumented programs.
build/sanitized/built: .venv/built
	$(BIN)/cmake --log-level=WARNING -G Ninja -B $(@D) -DCMAKE_BUILD_TYPE=RelWithDebInfo -DLASTBYTE_SANITIZE=ON \
		-DCMAKE_INSTALL_PREFIX=$(CURDIR)/$(@D) -DPython_EXECUTABLE=$(CURDIR)/$(BIN)/python
	$(BIN)/cmake --build $(@D) --target install
	@touch $@

build/arm64/liblb25519.so: CORE_OPTIONS := --toolchain cmake/arm64.cmake
build/clang/liblb25519.so: CORE_OPTIONS := -DCMAKE_C_COMPILER=clang
build/arm64/liblb25519.so build/clang/liblb25519.so: $(filter core/%,$(NATIVE_INPUTS)) | .venv/installed
	$(BIN)/cmake --log-level=WARNING -G Ninja -S core -B $(@D) $(CORE_OPTIONS)
	$(BIN)/cmake --build $(@D) --target lb25519
	@touch $@
