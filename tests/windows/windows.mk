# `make test-windows [DETOURS_PREFIX=DIR] [PYTEST_FLAGS='-k stack']`, under Wine.
WINDOWS_ENVS := python-3.12-windows

## test-windows: Test the Windows port under Wine
.PHONY: windows-test-programs
test-windows:
	@scripts/install-deps.sh build test-windows
	@$(MAKE) -j$(JOBS) $(READER) $(call envs,pytest $(WINDOWS_ENVS))
	@$(WINDOWS_MAKE) windows-product windows-test-programs
	@$(ENVS)/pytest/bin/pytest tests/windows --build=$(BUILD) -p no:cacheprovider -ra $(PYTEST_FLAGS)

$(call compile_with,tests/windows/driver_loade,-Wno-deprecated-declarations)
$(BUILD)/obj/tests/windows/driver_loader.o $(BUILD)/tidy/tests/windows/driver_loader.ok: | $(SHIM_GENERATED)

ifeq ($(PORT),windows)
NVCUDA := $(BUILD)/sim/nvcuda.dll
LOADER := $(BUILD)/tests/store/nvcuda.dll
CUDNN := $(BUILD)/tests/cudnn/cudnn64_8.dll
CUDNN_PART := $(BUILD)/tests/cudnn/cudnn_cnn_infer64_8.dll
ZLIB := $(BUILD)/tests/zlib/zlibwapi.dll
ZLIB_32 := $(BUILD)/tests/zlib32/zlibwapi.dll
LAST_WORDS := $(BUILD)/tests/last_words.dll
WINDOWS_CLIENTS := $(BUILD)/tests/linked_client.exe $(BUILD)/tests/loading_client.exe
windows-test-programs: $(NVCUDA) $(LOADER) $(CUDNN) $(CUDNN_PART) $(ZLIB_32) $(LAST_WORDS) \
	$(WINDOWS_CLIENTS)

$(NVCUDA): $(BUILD)/sim/entry_points.o \
	$(call objects,$(filter-out %_posix.cpp,$(SIM_SOURCES)) tests/windows/sim_platform.cpp)
$(LOADER): $(call objects,tests/windows/driver_loader.cpp)
$(CUDNN): $(call objects,tests/windows/cudnn.cpp) $(BUILD)/obj/tests/windows/cudnn_version.o
$(CUDNN_PART): $(call objects,tests/windows/cudnn_part.cpp) $(ZLIB)
$(ZLIB): $(call objects,tests/windows/zlib.cpp)
$(LAST_WORDS): $(call objects,tests/windows/last_words.cpp)
$(NVCUDA) $(LOADER) $(CUDNN) $(CUDNN_PART) $(ZLIB) $(LAST_WORDS):
	$(call announce,LINK)
	$(Q)$(WINDOWS_LINK) -shared $(filter %.dll,$^)

# The host's linker has the script for 32-bit DLLs, and that of the 64-bit toolchain does not.
$(ZLIB_32):
	$(call announce,LINK)
	$(Q)echo ret | $(MINGW)-as --32 -o $@.o && ld -m i386pe --shared -e 0 $@.o -o $@

# Wine's DbgHelp reads DWARF up to version 4.
$(BUILD)/tests/loading_client.exe: private SOURCE_FLAGS += -DLOADS_SHIM
$(WINDOWS_CLIENTS): tests/windows/client.cpp tests/sim/kernels.h | $(NVCUDA)
	$(call announce,CXX )
	$(Q)$(CXX) $(SOURCE_FLAGS) -O0 -gdwarf-4 -static $(abspath $<) $(NVCUDA) -o $@
endif
