# Each folder describes its own part of the build in a build.mk, and adds to these lists:
#   TEST_PROGRAMS  GoogleTest programs that `make test` runs
#   TEST_INPUTS    everything else that those programs need
BUILD ?= build
PYTHON ?= python3
CXXFLAGS ?= -O2 -g
JOBS ?= $(shell nproc)
CUDA_INCLUDE ?= $(shell scripts/find-cuda-headers.sh)
CUDA_INCLUDE := $(CUDA_INCLUDE)
CUDA_HEADER := $(wildcard $(addsuffix /cuda.h,$(CUDA_INCLUDE)))

MAKEFLAGS += --no-builtin-rules --no-print-directory
.DELETE_ON_ERROR:
.SECONDARY:
.DEFAULT_GOAL := all

# A folder adds flags of its own with `$(call compile_with,FOLDER,FLAGS)`; clang-tidy sees them too.
# WERROR=1 is for CI, whose compilers are known: a newer one's warning must not stop a user's build.
SOURCE_FLAGS = -std=c++20 -Wall -Wextra -Wshadow $(if $(WERROR),-Werror) -I. -I$(BUILD)/generated \
	$(addprefix -isystem ,$(CUDA_INCLUDE))
compile_with = $(eval $(BUILD)/obj/$1%.o $(BUILD)/tidy/$1%.ok: SOURCE_FLAGS += $2)
sources_in = $(sort $(shell find $1 -name '*.cpp'))
# `$(call sources_without,SYSTEM,FOLDERS)` leaves out the folders that are named for that system.
sources_without = $(sort $(shell find $2 -name '*.cpp' -not -path '*/$1/*'))
objects = $(patsubst %,$(BUILD)/obj/%.o,$(basename $1))

# `make V=1` shows the commands.
Q := $(if $(V),,@)
announce = @mkdir -p $(@D) && echo '  $1 $(@:$(BUILD)/%=%)'

$(BUILD)/obj/%.o: %.cpp
	$(call announce,CXX )
	$(Q)$(CXX) $(CXXFLAGS) $(SOURCE_FLAGS) -MMD -MP -c $< -o $@

include $(wildcard shim/build.mk tools/build.mk tests/build.mk tests/*/build.mk scripts/ports.mk \
	scripts/packaging/build.mk scripts/lint.mk)
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)

## all: Build the shim and the reader
## test: Install what is lacking, build, and run the tests on the simulated driver
## clean: Remove the build folder
.PHONY: all test test-programs clean help
all: $(PRODUCT)

test-programs: $(PRODUCT) $(TEST_PROGRAMS) $(TEST_INPUTS)

# The second make finds the headers that the first has just installed.
test:
	@scripts/install-deps.sh build test
	@$(MAKE) -j$(JOBS) test-programs
	@$(PYTHON) scripts/run_tests.py $(TEST_PROGRAMS)

clean:
	rm -rf $(BUILD) compile_commands.json

## help: Print this list. V=1 shows any target's commands
help:
	@sed -n 's/^## //p' $(filter-out %.d,$(MAKEFILE_LIST)) | LC_ALL=C sort -t: -k1,1 | \
		awk -F': ' '{ printf "  make %-22s %s\n", $$1, $$2 }'
