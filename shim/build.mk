SHIM := $(BUILD)/libgpushim.so
SHIM_UNWINDER := $(BUILD)/gpushim-libs/libgpushim-unwind.so
PRODUCT += $(SHIM) $(SHIM_UNWINDER)

MACHINE := $(firstword $(subst -, ,$(shell $(CXX) -dumpmachine)))
SHIM_SOURCES := $(call sources_without,windows,shim)
UNWRAPPED_JUMPS := $(call objects,shim/platform/unwrapped_jumps.S)
SHIM_OBJECTS := $(call objects,$(SHIM_SOURCES) shim/platform/linux/$(MACHINE)/jumps.S) $(UNWRAPPED_JUMPS)

# Always optimised: the way in depends on tail calls. The TLS model spares a call at each access.
SHIM_FLAGS := -O2 -fPIC -fvisibility=hidden -ftls-model=initial-exec -fno-exceptions -fno-rtti \
	-fno-plt -fasynchronous-unwind-tables -Wno-deprecated-declarations -Ishim/platform/linux/$(MACHINE)
$(call compile_with,shim/,$(SHIM_FLAGS))
# A sanitizer calls into these before it is ready.
$(foreach part,tensorflo nex dlsy dlope signal variable relocatio,$(call compile_with,shim/platform/linux/$(part),-fno-sanitize=all))
# These read cells and records while other threads write them, and check afterwards what they read.
$(foreach part,hea collectio root,$(call compile_with,shim/trace/$(part),-fno-sanitize=thread))
$(call compile_with,tests/unit/shim/,-Ishim/platform/linux/$(MACHINE))
$(foreach part,hooks/wrapper hooks/trampoline linux/export,$(call compile_with,shim/$(part),-g1))

# With a tail call anywhere in it, GCC copies a wrapper's stack arguments before using them.
$(call compile_with,shim/hooks/wrapper,-fno-optimize-sibling-calls)

SHIM_GENERATED := $(addprefix $(BUILD)/generated/shim/,\
	entry_points.h entry_point_names.inc hooks.h wrappers.inc hot_wrappers.inc)
$(BUILD)/generated/shim/stamp: scripts/generate_entry_points.py shim/driver/cuda_headers.h \
		$(wildcard shim/hooks/*.cpp) shim/hooks/launch.h scripts/prototypes.py $(CUDA_HEADER)
	$(call announce,GEN )
	$(Q)$(CXX) -E -P -x c++ -w $(addprefix -isystem ,$(CUDA_INCLUDE)) shim/driver/cuda_headers.h | \
		$(PYTHON) -B $< $(@D) $(filter shim/hooks/%,$^) && touch $@
$(SHIM_GENERATED): $(BUILD)/generated/shim/stamp ;
$(filter-out $(BUILD)/obj/shim/common/%,$(SHIM_OBJECTS)) \
	$(patsubst %.cpp,$(BUILD)/tidy/%.ok,$(SHIM_SOURCES)): | $(SHIM_GENERATED)

$(BUILD)/obj/%.o: %.S
	$(call announce,AS  )
	$(Q)$(CXX) -I. -MMD -MP -c $< -o $@

# It needs only glibc: a preloaded libstdc++ would displace the newer one that conda's Python has.
$(SHIM): $(SHIM_OBJECTS) shim/platform/linux/exports.map | $(SHIM_UNWINDER)
	$(call announce,LINK)
	$(Q)$(CXX) -shared $(LDFLAGS) $(filter %.o,$^) -o $@ -static-libstdc++ -static-libgcc \
		-Wl,--as-needed -ldl -pthread -Wl,--version-script,shim/platform/linux/exports.map \
		-Wl,-soname,libgpushim.so,--build-id,-z,defs,-z,nodelete,-z,now,--gc-sections \
		-Wl,--enable-new-dtags,-rpath,'$$ORIGIN/gpushim-libs'

$(SHIM_UNWINDER): scripts/bundle-unwinder.sh
	$(call announce,COPY)
	$(Q)$< $(@D) $(CXX)

# For unit tests: the parts that work on plain values, and need little of a platform.
SHIM_UNIT_OBJECTS := $(call objects,$(addprefix shim/memory/,back_off budget) shim/common/owner_names \
	shim/base/arena $(addprefix shim/trace/,collection heap holdings))
