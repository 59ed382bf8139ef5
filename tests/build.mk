# The GoogleTest programs, each made of every *_test.cpp in its folder, and the clients that the
# end-to-end tests run. `make check TEST=FILE [FILTER=PATTERN]` builds and runs one file alone.
TEST_DIR := $(BUILD)/tests
TEST_FLAGS := -O0 -g1
TEST_LIBS := -pthread -static-libstdc++ -static-libgcc -lgmock_main -lgmock -lgtest

# Any other source file in a folder is shared by the tests there.
tests_in = $(wildcard $1/*_test.cpp)
support_in = $(call objects,$(filter-out %_test.cpp,$(wildcard $1/*.cpp)))

$(call compile_with,tests/unit/,$(TEST_FLAGS))
$(call compile_with,tests/e2e/,$(TEST_FLAGS))

TEST_HEADER := $(BUILD)/generated/precompiled.h
$(TEST_HEADER).gch: tests/precompiled.h
	$(call announce,CXX )
	$(Q)cp $< $(TEST_HEADER)
	$(Q)$(CXX) $(CXXFLAGS) -std=c++20 $(TEST_FLAGS) -x c++-header $(TEST_HEADER) -o $@

# `$(call precompile_for,OBJECTS)`: they must be compiled with TEST_FLAGS.
define precompile_for
$(eval $1: private SOURCE_FLAGS += -include $(TEST_HEADER))
$(eval $1: $(TEST_HEADER).gch)
endef

# `$(call test_program,NAME,FOLDER,OBJECTS,LIBRARIES,WHAT IT NEEDS TO RUN)`
define test_program
ifneq ($(call tests_in,$2),)
TEST_PROGRAMS += $(TEST_DIR)/$1_tests
$(call precompile_for,$(call objects,$(wildcard $2/*.cpp)))
$(TEST_DIR)/$1_tests: $(call objects,$(call tests_in,$2))
$(TEST_DIR)/$1_chosen: $(call objects,$(TEST)) FORCE
$(TEST_DIR)/$1_tests $(TEST_DIR)/$1_chosen: $(call support_in,$2) $3 | $5
	$$(call announce,LINK)
	$(Q)$(CXX) $$(LDFLAGS) $$(filter %.o,$$^) $$($4) $(TEST_LIBS) -o $$@
CHOSEN_PROGRAM += $(if $(filter $2/,$(dir $(TEST))),$(TEST_DIR)/$1_chosen)
endif
endef

UNIT_OBJECTS := $(READER_OBJECTS)
UNIT_LIBS = $(READER_LIBS) -lrapidcheck
$(eval $(call test_program,unit,tests/unit,$(UNIT_OBJECTS),UNIT_LIBS,$(READER_BUNDLE)))
$(eval $(call test_program,shim_unit,tests/unit/shim,$(SHIM_UNIT_OBJECTS),SHIM_UNIT_LIBS))

HARNESS_OBJECTS := $(call support_in,tests/e2e/harness)
$(call precompile_for,$(HARNESS_OBJECTS))
$(eval $(call test_program,e2e,tests/e2e,$(HARNESS_OBJECTS)))
# These look inside the traces of real processes, so they link the reader too.
$(eval $(call test_program,records,tests/e2e/records,$(HARNESS_OBJECTS) $(READER_OBJECTS),READER_LIBS,$(READER_BUNDLE)))

# tests/e2e/clients/NAME.cpp becomes a program, and libNAME.cpp a shared library. Each depends on
# the driver only if it calls it. A NAME.mk beside it can add to its CLIENT_LIBS and prerequisites.
CLIENT_DIR := $(TEST_DIR)/clients
CLIENT_NAMES := $(patsubst lib%,lib%.so,$(basename $(notdir $(wildcard tests/e2e/clients/*.cpp))))
CLIENT_SUPPORT := $(TEST_DIR)/client.a
CLIENT_LINK = $(CXX) $(LDFLAGS) $(filter %.o,$^) -pthread -Wl,--as-needed,-z,lazy \
	$(CLIENT_SUPPORT) $(CLIENT_LIBS) $(BUILD)/sim/libcuda.so.1 -ldl -Wl,-rpath,'$$ORIGIN' -o $@
$(call compile_with,tests/e2e/client,-g -fPIC -Wno-deprecated-declarations)

$(CLIENT_SUPPORT): $(call support_in,tests/e2e/client)
	$(call announce,AR  )
	$(Q)$(AR) rcs $@ $^

$(CLIENT_DIR)/lib%.so: $(BUILD)/obj/tests/e2e/clients/lib%.o $(CLIENT_SUPPORT) | $(BUILD)/sim/libcuda.so.1
	$(call announce,LINK)
	$(Q)$(CLIENT_LINK) -shared -Wl,-soname,$(@F)

$(CLIENT_DIR)/%: $(BUILD)/obj/tests/e2e/clients/%.o $(CLIENT_SUPPORT) | $(BUILD)/sim/libcuda.so.1
	$(call announce,LINK)
	$(Q)$(CLIENT_LINK)

include $(wildcard tests/e2e/clients/*.mk)
TEST_INPUTS += $(addprefix $(CLIENT_DIR)/,$(CLIENT_NAMES))

# Of the clients, only those whose names the chosen file has in quotes.
CHOSEN_TEXT := $(foreach test,$(TEST),$(file <$(test)))
CHOSEN_CLIENTS := $(foreach name,$(CLIENT_NAMES),\
	$(if $(findstring "$(name)",$(CHOSEN_TEXT)),$(CLIENT_DIR)/$(name)))

## check: Run one file of tests, given TEST=FILE and perhaps FILTER=PATTERN
.PHONY: check FORCE
check: $(CHOSEN_PROGRAM) $(if $(filter tests/e2e/%,$(TEST)),$(PRODUCT) sim $(CHOSEN_CLIENTS))
	$(if $(filter 1,$(words $(CHOSEN_PROGRAM))),,$(error Give TEST=FILE, from one folder of tests))
	@$(CHOSEN_PROGRAM) --gtest_brief=1 --gtest_filter='$(or $(FILTER),*)'
