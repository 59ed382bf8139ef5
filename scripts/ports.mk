# Builds for other platforms. Each runs this Makefile again, with its own compiler and folder.
#   make arm                           build/arm: as `make` gives on an aarch64 machine
#   make windows [DETOURS_PREFIX=DIR]  build/windows: gpushim.dll and gpushim.exe
CCACHE := $(shell command -v ccache)

ARM_LIBRARIES := $(ENVS)/libraries-arm64/usr/lib/aarch64-linux-gnu
ARM_CXX := $(CCACHE) aarch64-linux-gnu-g++ -B$(ARM_LIBRARIES) \
	-isystem $(ENVS)/libraries-arm64/usr/include/aarch64-linux-gnu
ARM_MAKE = $(MAKE) -j$(JOBS) PORT=arm BUILD=$(BUILD)/arm CXX='$(ARM_CXX)' \
	LDFLAGS=-Wl,-rpath-link,$(ARM_LIBRARIES)

# __stdcall means nothing on x64, and would hide NVIDIA's prototypes from the generators.
MINGW := x86_64-w64-mingw32
WINDOWS_MAKE = $(MAKE) -j$(JOBS) PORT=windows BUILD=$(BUILD)/windows \
	CXX='$(CCACHE) $(MINGW)-g++-posix -U__stdcall -D__stdcall='

## arm: Cross-compile for aarch64, in build/arm
## windows: Cross-compile for Windows, in build/windows; DETOURS_PREFIX=DIR lets it inject
.PHONY: arm windows windows-product test-arm test-windows
arm:
	@scripts/install-deps.sh build arm
	@scripts/make-env.sh libraries-arm64
	@$(ARM_MAKE) all

windows:
	@scripts/install-deps.sh build windows
	@$(WINDOWS_MAKE) windows-product

# Windows' sources are linted with its headers, and the others' where they are not in its way.
LINT_GROUPS += windows
WINDOWS_FLAGS := -D_WIN32_WINNT=0x0A00 -DNOMINMAX -DWIN32_LEAN_AND_MEAN -DPSAPI_VERSION=2 \
	$(if $(DETOURS_PREFIX),$(addprefix -isystem $(DETOURS_PREFIX)/,include include/detours))
MINGW_HEADERS = $(wildcard /usr/lib/gcc/$(MINGW)/*-posix/include/c++)
$(addsuffix /windows/%.ok,$(addprefix $(BUILD)/tidy/,shim/platform shim/common/storage tools/platform \
		tests)): SOURCE_FLAGS += \
	--target=x86_64-w64-windows-gnu $(WINDOWS_FLAGS) -idirafter /usr/include -Wno-unused-command-line-argument \
	$(addprefix -isystem ,$(MINGW_HEADERS) $(MINGW_HEADERS)/$(MINGW) /usr/$(MINGW)/include)

ifdef PORT
# `$(call precompile_in,FOLDER,FLAGS,SOURCES THAT CANNOT USE IT)`
define precompile_in
$(BUILD)/generated/$1.h.gch: $1/precompiled.h
	$$(call announce,CXX )
	$(Q)cp $$< $$(basename $$@)
	$(Q)$$(CXX) $$(CXXFLAGS) $$(SOURCE_FLAGS) $2 -x c++-header $$(basename $$@) -o $$@
$(call objects,$(filter-out $3,$(call sources_in,$1))): private SOURCE_FLAGS += -include $(BUILD)/generated/$1.h
$(call objects,$(call sources_in,$1)): | $(BUILD)/generated/$1.h.gch
endef
$(eval $(call precompile_in,shim,$(SHIM_FLAGS)))
$(eval $(call precompile_in,tools,,%/fmt.cpp))
# Few calls reach a port's simulator, so optimising it would cost more time than it saves.
$(call compile_with,tests/sim/driver/,-O0)
endif

ifeq ($(PORT),windows)
SOURCE_FLAGS += $(WINDOWS_FLAGS) -isystem $(BUILD)/include
# GCC takes a read from the thread's block, at a small offset, for one through a null pointer.
$(call compile_with,shim/platform/windows/,-Wno-array-bounds)
WINDOWS_LINK = $(CXX) $(LDFLAGS) -static $(filter %.o %.def,$^) -o $@
DETOURS := $(if $(DETOURS_PREFIX),-L$(DETOURS_PREFIX)/lib -ldetours)

windows-product: $(BUILD)/gpushim.dll $(BUILD)/gpushim.exe
	@$(if $(DETOURS),:,echo 'Built without Detours, so `gpushim run` cannot inject: see docs/reference/windows.md')

$(BUILD)/gpushim.dll: $(call objects,$(call sources_without,linux,shim)) $(UNWRAPPED_JUMPS) \
		shim/platform/windows/exports.def
	$(call announce,LINK)
	$(Q)$(WINDOWS_LINK) -shared $(DETOURS) -lntdll -Wl,--wrap=getenv
$(call objects,$(wildcard shim/platform/windows/*.cpp)): | $(SHIM_GENERATED)

$(BUILD)/gpushim.exe: $(call objects,$(call sources_without,linux,tools shim/common) \
		tools/platform/windows/reader.rc)
	$(call announce,LINK)
	$(Q)$(WINDOWS_LINK) $(DETOURS) -lntdll -ldbghelp -lz \
		-Wl,--wrap=_ZNKSt7codecvtIwciE5do_inERiPKcS3_RS3_PwS5_RS5_

$(BUILD)/obj/%.o: %.rc
	$(call announce,RC  )
	$(Q)$(MINGW)-windres $< -o $@

# These are headers only. The rest of /usr/include is Linux's.
$(BUILD)/generated/tools.h.gch: | $(BUILD)/include
$(BUILD)/include:
	$(Q)mkdir -p $@ && ln -s $(addprefix /usr/include/,fmt CLI nlohmann) $@

$(call objects,shim/platform/windows/detours.cpp tools/platform/windows/detours.cpp): $(BUILD)/detours-prefix
$(BUILD)/detours-prefix: FORCE
	$(if $(DETOURS_PREFIX),$(if $(wildcard $(addprefix $(DETOURS_PREFIX)/include/,detours.h \
		detours/detours.h)),,$(error DETOURS_PREFIX has no include/detours.h: see docs/reference/windows.md)))
	$(Q)mkdir -p $(@D) && echo '$(DETOURS_PREFIX)' | cmp -s - $@ || echo '$(DETOURS_PREFIX)' >$@
endif

include tests/arm/arm.mk tests/windows/windows.mk
