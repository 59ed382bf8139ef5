READER := $(BUILD)/gpushim
PRODUCT += $(READER)

# Everything but the command line, for tests and fuzzers to link.
READER_OBJECTS := $(call objects,$(filter-out tools/cli/%,$(call sources_without,windows,tools shim/common)))

# GCC's shared library does not export the demangler that tools/symbols/names.cpp calls.
READER_OBJECTS += $(BUILD)/obj/cp-demangle.o
$(BUILD)/obj/cp-demangle.o:
	$(call announce,COPY)
	$(Q)$(AR) p "$$($(CXX) -print-file-name=libsupc++.a)" $(@F) > $@

# Copies of the shared libraries travel with the build folder, for machines that lack them.
READER_BUNDLE := $(addprefix $(BUILD)/reader-libs/,libfmt libdw libelf)
READER_LIBS := -ldw -lelf -lfmt -lz -ldl -Wl,--disable-new-dtags \
	-Wl,-rpath,'$$ORIGIN/reader-libs:$$ORIGIN/../reader-libs'

$(READER): $(call objects,$(wildcard tools/cli/*.cpp)) $(READER_OBJECTS) | $(READER_BUNDLE)
	$(call announce,LINK)
	$(Q)$(CXX) $(CXXFLAGS) $(LDFLAGS) $^ $(READER_LIBS) -o $@

$(READER_BUNDLE):
	$(call announce,COPY)
	$(Q)library=$$($(CXX) -print-file-name=$(@F).so) && \
		cp -L $$library $(@D)/$$(objdump -p $$library | sed -n 's/^ *SONAME *//p') && touch $@

$(BUILD)/generated/cuda_errors.inc: tools/trace/cuda_errors.awk $(CUDA_INCLUDE)/cuda.h
	$(call announce,GEN )
	$(Q)awk -f $^ > $@

$(BUILD)/obj/tools/trace/cuda_errors.o $(BUILD)/tidy/tools/trace/cuda_errors.ok: \
	$(BUILD)/generated/cuda_errors.inc

READER_GENERATED := $(addprefix $(BUILD)/generated/,cuda_errors.inc html_assets.inc)

# CLI11 runs once, and takes a third of the time to compile without optimisation.
$(call compile_with,tools/cli/mai,-O0 -g1)

## manual: Rewrite the parts of the manual that come from the reader's tables
.PHONY: manual
manual: $(READER)
	$(Q)for page in causes errors; do \
		{ sed '/^<!-- `make manual`/q' docs/$$page.md && echo && $< explain --markdown $$page; } \
			> $(BUILD)/page.md && cp $(BUILD)/page.md docs/$$page.md || exit; \
	done

include tools/output/html/html.mk
