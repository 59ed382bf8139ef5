# `make test-arm`, under qemu-user. The end-to-end tests and the reader that they ask are this
# machine's; the shim, the simulator and the clients are aarch64's.
ARM_TESTS := $(patsubst %,tests/e2e/%_test.cpp,recording suspects native_stacks memory storage)
ARM_ENVS := libraries-arm64 python-2.7-arm64 python-3.12-arm64
QEMU := qemu-aarch64-static -cpu cortex-a57 -L /usr/aarch64-linux-gnu

## test-arm: Test the aarch64 port under qemu
.PHONY: arm-test-programs
test-arm:
	@scripts/install-deps.sh build test test-arm
	@$(MAKE) -j$(JOBS) TEST='$(ARM_TESTS)' $(READER) $(TEST_DIR)/e2e_chosen \
		$(call envs,pytest $(ARM_ENVS))
	@$(ARM_MAKE) TEST='$(ARM_TESTS)' arm-test-programs
	@E2E_BUILD=$(abspath $(BUILD)/arm) E2E_LAUNCHER='$(QEMU)' \
		$(PYTHON) scripts/run_tests.py $(TEST_DIR)/e2e_chosen
	@$(ENVS)/pytest/bin/pytest tests/arm --build=$(BUILD) -p no:cacheprovider -ra $(PYTEST_FLAGS)

ifeq ($(PORT),arm)
arm-test-programs: $(PRODUCT) sim $(CHOSEN_CLIENTS) $(TEST_DIR)/story.so
$(CLIENT_DIR)/random_stacks: CLIENT_LIBS += -Wl,--disable-new-dtags,-rpath,$(ARM_LIBRARIES)

$(call compile_with,tests/arm/,-O0 -g -fPIC)
$(TEST_DIR)/story.so: $(call objects,tests/arm/story.cpp) $(CLIENT_SUPPORT) | $(SIM_DRIVER)
	$(call announce,LINK)
	$(Q)$(CLIENT_LINK) -shared
endif
