# The simulated driver, in two ages. They share every object but the generated entry points.
SIM_DRIVER := $(BUILD)/sim/libcuda.so.1
SIM_OLD_DRIVER := $(BUILD)/sim/old/libcuda.so.1
SIM_SOURCES := $(wildcard tests/sim/driver/*.cpp)
SIM_FLAGS := -O2 -g1 -fno-semantic-interposition -fPIC -D__CUDA_API_VERSION_INTERNAL
SIM_OLD_VERSION := 10020
$(call compile_with,tests/sim/driver/,$(SIM_FLAGS))

$(BUILD)/sim/old/entry_points.cpp: SIM_AGE := --version $(SIM_OLD_VERSION)
$(BUILD)/sim/entry_points.cpp $(BUILD)/sim/old/entry_points.cpp: \
		tests/sim/generate_entry_points.py scripts/prototypes.py $(SIM_SOURCES) $(CUDA_HEADER)
	$(call announce,GEN )
	$(Q)$(CXX) -E -P -dD -x c++ -D__CUDA_API_VERSION_INTERNAL $(CUDA_INCLUDE)/cudaTypedefs.h \
		-I$(CUDA_INCLUDE) | PYTHONPATH=scripts $(PYTHON) -B $< $(SIM_AGE) $(SIM_SOURCES) > $@

$(BUILD)/sim/entry_points.o $(BUILD)/sim/old/entry_points.o: %.o: %.cpp tests/sim/driver/entry.h
	$(call announce,CXX )
	$(Q)$(CXX) $(SOURCE_FLAGS) $(SIM_FLAGS) -O0 -c $< -o $@

# -Bsymbolic: cuGetProcAddress must answer with this library's functions, whatever is preloaded.
$(SIM_DRIVER) $(SIM_OLD_DRIVER): %/libcuda.so.1: %/entry_points.o $(call objects,$(SIM_SOURCES)) \
		tests/sim/driver/exports.map
	$(call announce,LINK)
	$(Q)$(CXX) -shared -pthread -static-libstdc++ -static-libgcc $(filter %.o,$^) -o $@ \
		-Wl,-soname,libcuda.so.1,-Bsymbolic,-z,defs,-z,nodelete \
		-Wl,--version-script,tests/sim/driver/exports.map
	$(Q)ln -sf libcuda.so.1 $(@D)/libcuda.so

TEST_INPUTS += $(SIM_DRIVER) $(SIM_OLD_DRIVER)

## sim: Build the simulated driver
.PHONY: sim
sim: $(SIM_DRIVER) $(SIM_OLD_DRIVER)

# The conformance tests have a RUNPATH, which LD_LIBRARY_PATH overrides to select a real driver.
# The scripting tests need the simulator, so theirs is an RPATH, which it does not.
SIM_CONFORMANCE := $(BUILD)/sim/conformance_tests
SIM_SCRIPTING := $(BUILD)/sim/scripting_tests
$(call compile_with,tests/sim/conformance/,-O0 -g1)
$(call compile_with,tests/sim/scripting/,-O0 -g1)
$(call compile_with,tests/sim/fixture,-O0 -g1)

$(SIM_CONFORMANCE): SIM_PATH_KIND := --enable-new-dtags
$(SIM_CONFORMANCE): $(call objects,$(wildcard tests/sim/conformance/*.cpp))
$(SIM_SCRIPTING): SIM_PATH_KIND := --disable-new-dtags
$(SIM_SCRIPTING): $(call objects,$(wildcard tests/sim/scripting/*.cpp)) | $(SIM_OLD_DRIVER)
$(SIM_CONFORMANCE) $(SIM_SCRIPTING): $(call objects,tests/sim/fixture.cpp) | $(SIM_DRIVER)
	$(call announce,LINK)
	$(Q)$(CXX) -pthread -static-libstdc++ -static-libgcc $^ $(SIM_DRIVER) -lgtest_main -lgtest -ldl \
		-Wl,-rpath,'$$ORIGIN',$(SIM_PATH_KIND) -o $@

TEST_PROGRAMS += $(SIM_CONFORMANCE) $(SIM_SCRIPTING)
