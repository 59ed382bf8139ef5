# `make test-frameworks [PYTEST_FLAGS='-k torch']`. ENVS and NVIDIA_13 come from the stand-ins'
# build.mk, which is read after this one, so only recipes can use them.
FRAMEWORK_ENVS := torch compilers cuda-gdb torch-oldest transformers notebook tensorflow jax cuda-bindings pytest driver-575 driver-595 driver-stub \
	$(addprefix python-,3.8 3.9 3.10 3.11 3.12 3.13 3.14 3.14t)

$(BUILD)/tests/static-runtime: $(call objects,tests/frameworks/static_runtime.cpp) | standins
	$(call announce,LINK)
	$(Q)$(CXX) $< $(NVIDIA_13)/cu13/lib/libcudart_static.a -o $@

## test-frameworks: Test real PyTorch, TensorFlow and JAX on the simulator, and NVIDIA's libraries
.PHONY: test-frameworks environments
environments:
	@scripts/make-env.sh clang-tidy lint biome nvidia-13 nvidia-12 $(FRAMEWORK_ENVS) \
		browser manual perfetto manylinux packaging $(WINDOWS_ENVS) $(ARM_ENVS)

test-frameworks:
	@scripts/install-deps.sh build conda hosts
	@$(MAKE) -j$(JOBS) all $(SIM_DRIVER) standins $(BUILD)/tests/static-runtime \
		$(CLIENT_DIR)/ranks $(CLIENT_DIR)/libhost_active.so $(CLIENT_DIR)/libxla_cuda_plugin.so $(call envs,$(FRAMEWORK_ENVS))
	@$(ENVS)/pytest/bin/pytest tests/frameworks --build=$(BUILD) --cuda-include=$$(scripts/find-cuda-headers.sh) \
		-p no:cacheprovider -ra $(PYTEST_FLAGS)
