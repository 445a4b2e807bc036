# `make` builds the C library and needs no Python. `make help` lists the rest.

CFLAGS ?= -O2
BUILD ?= build/c
PREFIX ?= /usr/local
PYTHON ?= python3
VENV ?= .venv
RUN ?=
DIST ?= dist

REQUIRED := -std=c11 -Icsrc -Wall -Wextra -Wno-psabi -ffp-contract=fast -fno-math-errno -fvisibility=hidden -fPIC -pthread
LIBS := -lm -pthread
# The number in the library's name changes only if a program that was linked before would break.
ifeq ($(shell uname),Darwin)
SHARED := libsequenceprocessing.dylib
SONAME := libsequenceprocessing.1.dylib
SHARING := -Wl,-install_name,@rpath/$(SONAME)
else
SHARED := libsequenceprocessing.so
SONAME := $(SHARED).1
SHARING := -Wl,-soname,$(SONAME) -Wl,-Bsymbolic
endif
JOBS := -j$(shell getconf _NPROCESSORS_ONLN)
BIN := $(VENV)/bin
TOOLS := $(abspath $(BUILD)-tools)/bin
VERSION := $(shell sed -n 's/^__version__ = "\(.*\)"/\1/p' sequenceprocessing/_version.py)
# Older ThreadSanitizers cannot start under the address randomisation of newer kernels.
FIXED_LAYOUT = $(shell setarch -R true 2>/dev/null && echo setarch -R)

NATIVE := $(sort $(shell find csrc -type f))
OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(filter %.c,$(NATIVE)))
TESTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/c/*.c))
C_TEXT := $(NATIVE) $(wildcard sequenceprocessing/_bridge/*.c tests/c/* tests/namesakes/* tests/systems/*.c packaging/probe.c examples/*.c benchmarks/*.c)
HEADERS := sequenceprocessing.h Tensor/Public.h $(shell sed -n 's/.*include "\(.*\)"/\1/p' csrc/sequenceprocessing.h)
# Released include paths, each with the header that it leads to.
FORWARDED := Graph/Program.h:Runtime/Program.h Graph/Optimizer.h:Runtime/Optimizer.h Kernels/Method.h:Kernels/OptimizerSettings.h

# The wheels for other systems: each platform tag, with Zig's name for the oldest system that it promises.
TARGET.win_amd64 := x86_64-windows-gnu
TARGET.macosx_11_0_arm64 := aarch64-macos.11.0
TARGET.macosx_11_0_x86_64 := x86_64-macos.11.0
TARGET.manylinux_2_17_aarch64 := aarch64-linux-gnu.2.17
TARGET.musllinux_1_2_x86_64 := x86_64-linux-musl
TARGET.musllinux_1_2_aarch64 := aarch64-linux-musl
TAGS ?= $(sort $(patsubst TARGET.%,%,$(filter TARGET.%,$(.VARIABLES))))
CROSS := $(BUILD)-cross
wheel_for = $(DIST)/sequenceprocessing-$(VERSION)-cp39-abi3-$(1).whl
visit = $(BIN)/python tests/systems/visit.py $(1) $(CROSS)/$(1) $(call wheel_for,$(2)) $(CROSS)/$(2)/run_tests.exe $(ARGS)

.PHONY: library help install wheel wheels test-windows test-aarch64 test-musl lint-workflows FORCE example test test-c test-python sanitize sanitize-threads sanitize-python \
	test-wide test-emulated test-install test-package demo crosscheck bench lint format clean

library: $(BUILD)/$(SHARED) $(BUILD)/libsequenceprocessing.a ## the C library, shared and static

help: ## this list
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 18

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(REQUIRED) $(CFLAGS) -MMD -c $< -o $@

$(BUILD)/$(SONAME): $(OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -shared $(SHARING) $^ -o $@ $(LIBS)

$(BUILD)/$(SHARED): $(BUILD)/$(SONAME)
	ln -sf $(SONAME) $@

$(BUILD)/libsequenceprocessing.a: $(OBJECTS) packaging/seal_object.sh
	CC='$(CC)' sh packaging/seal_object.sh $(@:.a=.o) $(OBJECTS)
	$(RM) $@ && $(AR) rcs $@ $(@:.a=.o)

install: library ## the library, its headers and its pkg-config file, under DESTDIR and PREFIX
	mkdir -p $(DESTDIR)$(PREFIX)/lib/pkgconfig $(addprefix $(DESTDIR)$(PREFIX)/include/sequenceprocessing/,$(sort $(dir $(HEADERS))))
	install -m 755 $(BUILD)/$(SONAME) $(DESTDIR)$(PREFIX)/lib
	ln -sf $(SONAME) $(DESTDIR)$(PREFIX)/lib/$(SHARED)
	install -m 644 $(BUILD)/libsequenceprocessing.a $(DESTDIR)$(PREFIX)/lib
	for header in $(HEADERS); do cp csrc/$$header $(DESTDIR)$(PREFIX)/include/sequenceprocessing/$$header || exit; done
	for pair in $(FORWARDED); do echo "#include \"../$${pair#*:}\"" > $(DESTDIR)$(PREFIX)/include/sequenceprocessing/$${pair%:*} || exit; done
	sed 's|@PREFIX@|$(PREFIX)|; s|@VERSION@|$(VERSION)|' packaging/sequenceprocessing.pc.in > $(DESTDIR)$(PREFIX)/lib/pkgconfig/sequenceprocessing.pc

$(TOOLS)/auditwheel:
	$(PYTHON) -m venv $(dir $(TOOLS))
	$(TOOLS)/pip install --quiet build auditwheel patchelf

# The wheel is built from the sdist. Its own LDSHARED keeps out the search paths of this Python, and
# it asks for the library in which glibc kept threads before 2.34.
wheel: $(TOOLS)/auditwheel ## the sdist and a manylinux wheel, in DIST (Linux)
	$(RM) -r $(BUILD)-wheel
	SEQUENCEPROCESSING_CFLAGS='-include packaging/old_glibc.h' LDSHARED='$(CC) -shared -s' \
		LDFLAGS='-Wl,--no-as-needed -l:libpthread.so.0' $(TOOLS)/python -m build --quiet --outdir $(BUILD)-wheel
	PATH='$(TOOLS)':"$$PATH" auditwheel repair --plat manylinux_2_17_$(shell uname -m) --only-plat \
		--wheel-dir $(DIST) $(BUILD)-wheel/*.whl
	cp $(BUILD)-wheel/*.tar.gz $(DIST)

wheels: $(foreach tag,$(TAGS),$(call wheel_for,$(tag))) ## wheels for Windows, macOS, ARM and musl, checked; TAGS chooses (Linux)
	$(BIN)/python tests/systems/inspect_wheels.py $^

.PRECIOUS: $(call wheel_for,%)
$(call wheel_for,%): FORCE $(VENV)/.extra-wheels
	$(if $(TARGET.$*),,$(error $* is not a platform tag that the Makefile lists))
	$(BIN)/python packaging/cross.py $* $(TARGET.$*) $(CROSS)/$* $(DIST)

# The C tests, on the very objects that went into a wheel.
$(CROSS)/%/run_tests.exe: $(call wheel_for,%)
	$(BIN)/python -m ziglang cc -target $(TARGET.$*) $(REQUIRED) -O1 -Werror -s $(wildcard tests/c/*.c) \
		$$(find $(@D)/objects/csrc -name '*.o' ! -name Memory.c.o) -o $@ $(LIBS)

$(BUILD)/own_function: examples/own_function.c $(BUILD)/libsequenceprocessing.a
	$(CC) $(REQUIRED) $(CFLAGS) $(LDFLAGS) $^ -o $@ $(LIBS)

example: $(BUILD)/own_function ## build and run the C example
	$(RUN) $<

# The tests bring their own allocator.
$(BUILD)/run_tests: $(TESTS) $(filter-out %/Tensor/Memory.o,$(OBJECTS))
	$(CC) $(CFLAGS) $(LDFLAGS) $^ -o $@ $(LIBS)

test: $(VENV)/.built ## the C and Python tests
	$(MAKE) $(JOBS) test-c
	$(BIN)/python -m pytest

test-c: $(BUILD)/run_tests example ## the C tests, on each instruction set that this CPU has
	$(RUN) $<

test-python: $(VENV)/.built ## the Python tests
	$(BIN)/python -m pytest

sanitize: ## the C tests under AddressSanitizer, UBSan and leak detection
	$(MAKE) $(JOBS) test-c BUILD=$(BUILD)-asan CFLAGS='-O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all'

sanitize-threads: ## the C tests under ThreadSanitizer
	$(MAKE) $(JOBS) test-c BUILD=$(BUILD)-tsan CFLAGS='-O1 -g1 -fsanitize=thread' RUN='$(FIXED_LAYOUT)'

sanitize-python: $(VENV)/.built ## the Python tests against an AddressSanitizer build (Linux, gcc)
	$(BIN)/python tests/sanitized.py

test-wide: ## the text of the AVX-512 kernels, built from instructions that any CPU has
	$(MAKE) $(JOBS) test-c BUILD=$(BUILD)-wide CFLAGS='-O1 -DPORTABLE_VECTORS'

test-emulated: ## the C tests on aarch64 and on an x86-64 without AVX (needs qemu-user and a cross gcc)
	$(MAKE) $(JOBS) test-c RUN='qemu-x86_64 -cpu Nehalem'
	$(MAKE) $(JOBS) test-c BUILD=$(BUILD)-aarch64 CC=aarch64-linux-gnu-gcc AR=aarch64-linux-gnu-ar LDFLAGS=-static RUN=qemu-aarch64
	$(MAKE) $(BUILD)-neoverse/csrc/Gemm/Int8.o BUILD=$(BUILD)-neoverse CC=aarch64-linux-gnu-gcc CFLAGS='$(CFLAGS) -mcpu=neoverse-n1'

test-install: ## `make install`, its names, its include paths, and its headers as C++ (Linux)
	$(MAKE) $(JOBS) install PREFIX=$(abspath $(BUILD))/installed
	CC='$(CC)' tests/installed.sh $(abspath $(BUILD))/installed
	$(CC) examples/own_function.c -o $(BUILD)/installed/example \
		$$(PKG_CONFIG_PATH=$(BUILD)/installed/lib/pkgconfig pkg-config --cflags --libs 'sequenceprocessing = $(VERSION)')
	LD_LIBRARY_PATH=$(BUILD)/installed/lib $(BUILD)/installed/example

test-package: wheel ## the README's examples, from that wheel and from a git URL, with and without the extras
	$(PYTHON) tests/packaged.py $(DIST)/sequenceprocessing-$(VERSION)-*manylinux2014_$(shell uname -m)*.whl

test-windows: $(CROSS)/win_amd64/run_tests.exe $(VENV)/.extra-pretrained ## the Windows wheel, under Wine; ARGS=--quick for a part
	command -v wine || sh packaging/apt_install.sh wine wine64
	$(call visit,windows,win_amd64)

test-aarch64: $(CROSS)/manylinux_2_17_aarch64/run_tests.exe $(VENV)/.extra-pretrained ## the aarch64 wheel, under qemu; likewise
	$(call visit,aarch64,manylinux_2_17_aarch64)

test-musl: $(CROSS)/musllinux_1_2_x86_64/run_tests.exe $(CROSS)/musllinux_1_2_aarch64/run_tests.exe ## the C tests with musl (needs qemu-user)
	$<
	qemu-aarch64 $(lastword $^)

$(BUILD)-actionlint/bin/actionlint:
	micromamba create --yes --quiet --prefix $(abspath $(BUILD)-actionlint) --override-channels --channel conda-forge actionlint

lint-workflows: $(BUILD)-actionlint/bin/actionlint ## actionlint (needs micromamba)
	$< .github/workflows/*.yml

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --upgrade pip

$(VENV)/.built: $(NATIVE) $(wildcard sequenceprocessing/_bridge/*.c) build_ffi.py packaging/exports.map packaging/probe.c setup.py pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[test]'
	@touch $@

# An extra of pyproject.toml.
$(VENV)/.extra-%: pyproject.toml | $(VENV)/.built
	$(BIN)/python -m pip install --quiet 'sequenceprocessing[$*]'
	@touch $@

demo: $(VENV)/.built ## train a small tagger; CORPUS=file to use your own
	$(BIN)/sequenceprocessing demo $(CORPUS)

crosscheck: $(VENV)/.built ## compare each function with Java's recorded outputs
	$(BIN)/python tests/crosscheck.py

bench: $(VENV)/.built $(VENV)/.extra-bench ## time every workload beside its peer; ARGS='--help' for choices
	$(BIN)/python -m benchmarks $(ARGS)

lint: $(VENV)/.extra-lint ## ruff, strict mypy, clang-format and the compiler's warnings
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --platform win32 --cache-dir .mypy_cache/windows sequenceprocessing
	$(BIN)/clang-format --dry-run --Werror $(C_TEXT)
	$(MAKE) $(JOBS) library $(BUILD)/run_tests $(BUILD)/own_function CFLAGS='$(CFLAGS) -Werror'

format: $(VENV)/.extra-lint ## reformat the Python and the C
	$(BIN)/ruff check --fix-only --quiet .
	$(BIN)/ruff format --quiet .
	$(BIN)/clang-format -i $(C_TEXT)

clean: ## remove what the build made
	$(RM) -r build dist *.egg-info sequenceprocessing/*.so sequenceprocessing/*.pyd $(VENV)/.built

-include $(OBJECTS:.o=.d) $(TESTS:.o=.d)
