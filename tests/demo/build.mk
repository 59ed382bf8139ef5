## demo: Run a small training script that fails, and report it
.PHONY: demo
demo:
	@scripts/install-deps.sh build
	@$(MAKE) -j$(JOBS) all $(FIND_GPU)
	@$(FIND_GPU) >/dev/null || $(MAKE) -j$(JOBS) $(SIM_DRIVER)
	@tests/demo/demo.sh $(BUILD) $(PYTHON)
