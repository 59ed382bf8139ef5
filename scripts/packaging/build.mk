# `make install`, `make uninstall` and `make wheel`. docs/install.md describes them.
PREFIX ?= /usr/local
LIB := lib
INSTALLER = BUILD='$(BUILD)' CXX='$(CXX)' scripts/packaging/install.sh

## install: Install under PREFIX, by default /usr/local
## uninstall: Remove what was installed under PREFIX
## wheel: Build a manylinux wheel in build/dist
.PHONY: install uninstall wheel wheel-tree
install uninstall: export PREFIX := $(PREFIX)
install uninstall: export DESTDIR := $(DESTDIR)
install: $(PRODUCT)
install uninstall:
	@LIB=$(LIB) $(INSTALLER) $@

wheel:
	@scripts/install-deps.sh conda
	@scripts/make-env.sh manylinux packaging
	@rm -rf $(BUILD)/dist $(BUILD)/manylinux/dist
	@env -u MAKEFLAGS JOBS=$(JOBS) WHEEL_TOOLCHAIN=$(ENVS)/manylinux WHEEL_BUILD=$(BUILD)/manylinux \
		$(ENVS)/packaging/bin/hatchling build --target wheel --directory $(BUILD)/manylinux/dist
	@PATH=$(ENVS)/packaging/bin:$$PATH auditwheel repair --only-plat \
		--plat manylinux_2_28_$$(uname -m) --wheel-dir $(BUILD)/dist $(BUILD)/manylinux/dist/*.whl

# What hatch_build.py asks for. The libraries stay out of lib/, which `pip install --target` drops.
wheel-tree: $(PRODUCT)
	@rm -rf $(BUILD)/tree
	@DESTDIR=$(BUILD)/tree PREFIX=/ LIB=libexec/gpushim $(INSTALLER) install

ifeq ($(MAKECMDGOALS),wheel-tree)
# The shim is optimised whatever this says. The reader gains little from more, and compiles slowly.
override CXXFLAGS := -O1 -g0
override LDFLAGS := -Wl,--strip-debug

# Most of the reader's compile time goes on parsing these again for each file.
STANDARD_HEADERS := algorithm array filesystem functional map memory optional set sstream string \
	vector fmt/core.h
STANDARD_HEADER := $(BUILD)/generated/standard.h
TOOL_OBJECTS := $(filter-out %/main.o,$(call objects,$(call sources_in,tools)))
export CCACHE_SLOPPINESS := pch_defines,time_macros,include_file_mtime,include_file_ctime
$(STANDARD_HEADER).gch:
	$(call announce,CXX )
	$(Q)printf '#include <%s>\n' $(STANDARD_HEADERS) > $(STANDARD_HEADER)
	$(Q)$(CXX) $(CXXFLAGS) -std=c++20 -x c++-header -c $(STANDARD_HEADER) -o $@
$(TOOL_OBJECTS): private SOURCE_FLAGS += -include $(STANDARD_HEADER) -fpch-preprocess
$(TOOL_OBJECTS): $(STANDARD_HEADER).gch

ifneq ($(TOOLCHAIN),)
override CXXFLAGS += -isystem $(TOOLCHAIN)/include
# An old system has an old libstdc++, which conda's libfmt.so could not use either.
override LDFLAGS += -static-libstdc++ -static-libgcc -pthread -L$(BUILD)/static
$(READER): | $(BUILD)/static/libfmt.a
$(BUILD)/static/libfmt.a:
	$(call announce,CXX )
	$(Q)$(CXX) $(CXXFLAGS) -std=c++20 -DFMT_HEADER_ONLY -fkeep-inline-functions -x c++ \
		-c $(TOOLCHAIN)/include/fmt/format.h -o $(@:.a=.o) && $(AR) rcs $@ $(@:.a=.o)
endif
endif
